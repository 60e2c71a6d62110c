import { stepAt } from '../../core/invokes.ts';
import { KeelsonError } from '../../core/errors.ts';
import { parseWaitId } from '../../core/run.ts';
import { actOn } from '../carry-on.ts';
import { readValue } from '../input/read.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & {
  readonly applied?: boolean;
  readonly notApplied?: boolean;
  readonly output?: string;
  readonly field?: readonly string[];
};

/** `id` is a settlement's, or that of a run with one uncertain effect. */
export function settle(terminal: Terminal, id: string, options: Options): Promise<number> {
  if (!options.applied && !options.notApplied) {
    throw new KeelsonError(
      'invalid_request',
      'Say what became of the effect: --applied, with its output, or --not-applied, which runs it again.',
    );
  }
  const named = parseWaitId(id);
  return actOn(terminal, named?.runId ?? id, options, async (engine, run, workflow) => {
    const wait = run.waitingFor
      .filter((each) => each.type === 'settlement')
      .find((each) => !named || each.id === id);
    const output = await readValue(terminal, {
      flag: '--output',
      json: options.output,
      fields: options.field,
      schema: wait && stepAt(workflow, wait)?.traits.output,
    });
    return engine.settle(run.id, {
      applied: options.applied === true,
      output,
      id: named && id,
      by: actor(options),
    });
  });
}
