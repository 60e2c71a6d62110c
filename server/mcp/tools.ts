import { own } from '../../src/core/data.ts';
import { KeelsonError } from '../../src/core/errors.ts';
import { memoize } from '../../src/core/memoize.ts';
import { shapeFor } from '../../src/core/shape-for.ts';
import { refuseStrays, straysIn } from '../../src/core/strays.ts';
import type { Workflow } from '../../src/core/workflow.ts';
import { startRun, withEventDates } from '../actions.ts';
import { check, checkScope } from '../operation.ts';
import { toProblem } from '../problem.ts';
import type { Call } from '../service.ts';
import type { Scope } from '../tokens.ts';
import { actAndWait, type ShownRun } from '../wait.ts';
import { loadedWorkflow } from '../workflows.ts';
import { problemResult, resultSchema, runResult, type ToolResult } from './result.ts';
import * as schemas from './schemas.ts';

type Arguments = Readonly<Record<string, unknown>>;

type Listing = {
  readonly name: string;
  readonly title?: string;
  readonly description: string;
  readonly inputSchema: schemas.ObjectSchema;
  readonly outputSchema: schemas.ObjectSchema;
  readonly annotations?: { readonly readOnlyHint: boolean };
};

type Tool = {
  readonly listing: Listing;
  readonly scope: Scope;
  run(call: Call, args: Arguments): Promise<ShownRun>;
};

const ARGUMENTS = 'The call';
const ARGUMENTS_AT = 'The call, at';
const UNTIL_REST = { wait: schemas.WAIT_SECONDS };

const RUN_TOOLS: readonly Tool[] = [
  {
    listing: {
      name: 'get_run',
      description: 'Says where a run stands, and gives its output once it has ended.',
      inputSchema: schemas.objectSchema(schemas.GetRun),
      outputSchema: resultSchema(),
      annotations: { readOnlyHint: true },
    },
    scope: 'read',
    run(call, args) {
      const { runId, waitSeconds } = check(ARGUMENTS, schemas.GetRun, args);
      const waiting = waitSeconds === undefined ? UNTIL_REST : { wait: waitSeconds, until: 'done' as const };
      return actAndWait(call, waiting, () => call.service.engineFor(call.caller).get(runId));
    },
  },
  {
    listing: {
      name: 'send_event',
      description: 'Sends a run one of the events in its waitingFor. It cannot decide an approval.',
      inputSchema: schemas.objectSchema(schemas.SendEvent),
      outputSchema: resultSchema(),
    },
    scope: 'run',
    async run(call, args) {
      const { runId, event, idempotencyKey } = check(ARGUMENTS, schemas.SendEvent, args);
      const { type, ...payload } = event;
      const engine = call.service.engineFor(call.caller);
      const workflow = loadedWorkflow(engine, (await engine.get(runId)).workflow);
      refuseStrays(straysIn(payload, shapeFor(own(workflow?.events ?? {}, type)), ['event']), ARGUMENTS_AT);
      const options = { key: idempotencyKey, by: call.caller.name };
      return actAndWait(call, UNTIL_REST, () => engine.send(runId, withEventDates(workflow, event), options));
    },
  },
];

const workflowTools = new WeakMap<Workflow, Tool>();

function workflowTool(workflow: Workflow): Tool {
  const { name, description = `Runs the workflow ${name}.` } = workflow;
  const { schema, isWrapped } = schemas.argumentsOf(workflow);
  const shape = shapeFor(workflow.input);
  return {
    listing: {
      name: schemas.toolName(name),
      title: name,
      description: `${description}\n\nStarts a run, which may not have finished when this returns: read the result's summary.`,
      inputSchema: schema,
      outputSchema: resultSchema(workflow),
    },
    scope: 'run',
    run(call, args) {
      const { idempotencyKey: _, ...fields } = args;
      const { idempotencyKey: key } = check(ARGUMENTS, isWrapped ? schemas.Wrapped : schemas.Keyed, args);
      const input = isWrapped ? args.input : fields;
      if (!isWrapped) refuseStrays(schemas.misspeltKeys(fields, shape), ARGUMENTS_AT);
      refuseStrays(straysIn(input, shape), ARGUMENTS_AT);
      return actAndWait(call, UNTIL_REST, () => startRun(call, name, input, { key }));
    },
  };
}

/** Read for each request, because `keelson dev` swaps the engine. */
function toolsOf({ service, caller }: Omit<Call, 'signal'>): Tool[] {
  const { workflows } = service.engineFor(caller);
  return [...workflows.map((each) => memoize(workflowTools, each, () => workflowTool(each))), ...RUN_TOOLS];
}

/** The tools that the caller's scopes allow. */
export function listTools(call: Omit<Call, 'signal'>): Listing[] {
  return toolsOf(call).flatMap(({ scope, listing }) => (call.caller.scopes.includes(scope) ? listing : []));
}

/** Never rejects: a refusal is a result, so that the model can read it and correct its call. */
export async function callTool(
  call: Call,
  name: string,
  args: Arguments,
  secrets: readonly string[],
): Promise<ToolResult> {
  const { service, caller } = call;
  try {
    const tool = toolsOf(call).find(({ listing }) => listing.name === name);
    if (!tool) throw new KeelsonError('not_found', `There is no tool "${name}". List the tools again.`);
    checkScope(caller, [tool.scope]);
    const run = await tool.run(call, args);
    return runResult(run, loadedWorkflow(service.engineFor(caller), run.workflow));
  } catch (error) {
    return problemResult(toProblem(error, service.logger, secrets));
  }
}
