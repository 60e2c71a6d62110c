import type { Engine } from '../../core/engine.ts';
import { isKeelsonError } from '../../core/errors.ts';
import { checkTenant } from '../../core/labels.ts';
import { keyedId, type Run } from '../../core/run.ts';
import { parse } from '../../core/schema.ts';
import type { Workflow } from '../../core/workflow.ts';
import { carryOn } from '../carry-on.ts';
import { readValue } from '../input/read.ts';
import { loadOne } from '../load/workflows.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & {
  readonly input?: string;
  readonly field?: readonly string[];
  readonly key?: string;
  readonly tenant?: string;
  readonly label?: readonly string[];
  readonly offline?: boolean;
  readonly batch?: boolean;
};

export async function run(terminal: Terminal, target: string, options: Options): Promise<number> {
  const { key, tenant, label: labels, offline, batch } = options;
  checkTenant(tenant);
  const { workflow, file } = await loadOne(target, options.machines);
  const given = { flag: '--input', json: options.input, fields: options.field, schema: workflow.input };
  const input = await readValue(terminal, given);

  return carryOn(terminal, workflow, { ...options, machines: file }, async (engine) => {
    const known =
      key === undefined ? undefined : await find(engine, keyedId({ workflow: workflow.name, tenant, key }));
    const seen = known?.seq ?? 0;
    if (known && input === undefined) return { id: known.id, seen };
    const start = { key, tenant, labels, offline: offline ?? known?.offline, batch, by: actor(options) };
    const { id } = await engine.start(workflow, input === undefined ? noInput(workflow) : input, start);
    return { id, seen };
  });
}

async function find(engine: Engine, id: string): Promise<Run | undefined> {
  try {
    return await engine.get(id);
  } catch (error) {
    if (isKeelsonError(error) && error.code === 'run_not_found') return undefined;
    throw error;
  }
}

/** An empty object passes a schema whose fields are optional, and makes any other name the fields it lacks. */
function noInput(workflow: Workflow): unknown {
  return parse(workflow.input, undefined).ok ? undefined : {};
}
