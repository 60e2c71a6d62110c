import { EXIT } from '../exit-status.ts';
import { aborted, openWorker, type WorkerOptions } from '../service.ts';
import type { Terminal } from '../terminal.ts';

export async function worker(terminal: Terminal, path: string, options: WorkerOptions): Promise<number> {
  const stopping = terminal.host.interruption();
  const { engine, logger } = await openWorker(terminal, path, options);
  const { offline } = engine;
  const workflows = engine.workflows.map(({ name }) => name);
  terminal.result({ workflows, offline }, () => [
    `Working${offline ? ' offline' : ''} on ${workflows.join(', ')}`,
  ]);

  await aborted(stopping);
  logger.info({}, 'Shutting down: no new work is taken, and effects in flight may finish');
  await engine.close({ grace: options.grace });
  return EXIT.ok;
}
