import { Readable, Writable } from 'node:stream';
import { loadSdk, serveMcp } from '../../../server/mcp/server.ts';
import { Service } from '../../../server/service.ts';
import { type Caller, problemWithAccess } from '../../../server/tokens.ts';
import { KeelsonError } from '../../core/errors.ts';
import { EXIT } from '../exit-status.ts';
import { openWorker, type WorkerOptions } from '../service.ts';
import type { Terminal } from '../terminal.ts';

type Options = WorkerOptions & { readonly by?: string; readonly tenant?: string };

export async function mcp(terminal: Terminal, path: string, options: Options): Promise<number> {
  const { host } = terminal;
  const { by: name = 'mcp', tenant, grace } = options;
  const caller: Caller = { name, scopes: ['read', 'run'], ...(tenant !== undefined && { tenant }) };
  const problem = problemWithAccess(caller);
  if (problem) throw new KeelsonError('invalid_request', `--tenant is not valid. ${problem}`);
  // Without the package, no run should be taken up.
  await loadSdk();
  const signal = AbortSignal.any([host.interruption(), host.unread]);
  const { engine, logger } = await openWorker(terminal, path, options);
  const output = new Writable({
    decodeStrings: false,
    write(text: string, _encoding, done) {
      host.stdout.write(text);
      done();
    },
  });
  try {
    logger.info({ workflows: engine.workflows.map((each) => each.name) }, 'Serving MCP on standard input');
    const service = new Service(engine, { logger });
    await serveMcp({ service, caller, signal }, Readable.from(host.stdin()), output);
  } finally {
    await engine.close({ grace });
  }
  return EXIT.ok;
}
