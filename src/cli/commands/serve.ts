import { serve as listen } from '../../../server/serve.ts';
import { EXIT } from '../exit-status.ts';
import { count } from '../print/text.ts';
import { aborted, listenOptions, openWorker, type ServerOptions } from '../service.ts';
import type { Terminal } from '../terminal.ts';

export async function serve(terminal: Terminal, path: string, options: ServerOptions): Promise<number> {
  const listening = listenOptions(options);
  const stopping = terminal.host.interruption();
  const { engine, logger } = await openWorker(terminal, path, options);
  const stop = (): Promise<void> => engine.close({ grace: options.grace });
  const server = await listen({ ...listening, engine, logger }).catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  const { url } = server;
  const { offline } = engine;
  const workflows = engine.workflows.map(({ name }) => name);
  terminal.result({ url, workflows, offline }, () => [
    `Serving ${count(workflows.length, 'workflow')}${offline ? ', offline,' : ''} at ${url}`,
  ]);

  await aborted(stopping);
  logger.info({}, 'Shutting down: no new work is taken, and effects in flight may finish');
  await server.close();
  await stop();
  return EXIT.ok;
}
