import type { Budget } from '../../core/budget.ts';
import { KeelsonError } from '../../core/errors.ts';
import { actOn } from '../carry-on.ts';
import { parseJson } from '../input/json.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & { readonly budget?: readonly string[] };

export function retry(terminal: Terminal, id: string, options: Options): Promise<number> {
  // The engine checks every name and value.
  const budget: Budget | undefined = options.budget && Object.assign({}, ...options.budget.map(limitsIn));
  return actOn(terminal, id, options, (engine, run) => engine.retry(run.id, { budget, by: actor(options) }));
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
