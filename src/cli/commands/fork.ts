import { stepsAtPlace } from '../../core/invokes.ts';
import { carryOn } from '../carry-on.ts';
import { readValue } from '../input/read.ts';
import { loadNamed } from '../load/workflows.ts';
import { withRunReader } from '../open-engine.ts';
import { type ActOptions, actor } from '../options.ts';
import { styled } from '../print/text.ts';
import type { Terminal } from '../terminal.ts';
import { placeLabel } from '../../core/run.ts';
import { logOf } from '../read-run.ts';

type Options = ActOptions & {
  readonly visit?: number;
  readonly output?: string;
  readonly field?: readonly string[];
  readonly key?: string;
  readonly repeatEffects?: boolean;
};

export async function fork(terminal: Terminal, id: string, at: string, options: Options): Promise<number> {
  const source = await withRunReader(options.db, (reader) => reader.get(id));
  const { workflow } = await loadNamed(options.machines, source.workflow);
  const [step] = stepsAtPlace(workflow, at);
  const given = {
    flag: '--output',
    json: options.output,
    fields: options.field,
    schema: step?.traits.output,
    refusesAmbiguous: true,
  };
  const output = await readValue(terminal, given);
  const { visit, key, repeatEffects } = options;
  return carryOn(terminal, workflow, options, async (engine) => {
    const run = await engine.fork(source.id, { at, visit, output, key, repeatEffects, by: actor(options) });
    const begins = run.forkedFrom && placeLabel(run.forkedFrom);
    if (begins !== at && run.forkedFrom?.state !== at)
      terminal.note([styled('yellow', `The fork begins at ${begins}, because approvals are not inherited.`)]);
    const forked = (await logOf(engine, run)).findLast(({ type }) => type === 'run.forked');
    return { id: run.id, seen: forked?.seq ?? 0 };
  });
}
