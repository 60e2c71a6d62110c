import type { Budget } from '../../core/budget.ts';
import { KeelsonError } from '../../core/errors.ts';
import { actOnAll, type BulkOptions, checkTarget } from '../bulk.ts';
import { actOn } from '../carry-on.ts';
import { parseJson } from '../input/json.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & BulkOptions & { readonly budget?: readonly string[] };

export function retry(terminal: Terminal, id: string | undefined, options: Options): Promise<number> {
  checkTarget(id, options);
  // The engine checks every name and value.
  const budget: Budget | undefined = options.budget && Object.assign({}, ...options.budget.map(limitsIn));
  const how = { budget, by: actor(options) };
  if (id !== undefined) return actOn(terminal, id, options, (engine, run) => engine.retry(run.id, how));
  return actOnAll(terminal, options, {
    verb: 'retry',
    act: (engine, runId) => engine.retry(runId, how),
  });
}

function limitsIn(given: string): unknown {
  if (given.trimStart().startsWith('{')) return parseJson(given, '--budget');
  const [, name, value] = /^(\w+)=(\S+)$/.exec(given) ?? [];
  if (name && value && Number.isNaN(Number(value))) return { [name]: value };
  // time=30 must not mean 30 milliseconds.
  if (name && (name !== 'time' || value === 'Infinity')) return { [name]: Number(value) };
  throw new KeelsonError(
    'invalid_request',
    `--budget ${given}: write a limit as usd=2, steps=500 or time=1h.`,
  );
}
