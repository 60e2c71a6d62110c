import { randomUUID } from 'node:crypto';
import { type ErrorCode, KeelsonError, runNotFound } from '../../core/errors.ts';
import { keyedId } from '../../core/run.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Input } from '../../kernel/input.ts';
import type { RunState } from '../../kernel/state.ts';
import { patch } from '../../patch/index.ts';
import type { Creation } from '../creation.ts';
import { checkSameInput } from '../requests.ts';
import type { Document } from './document.ts';
import type { Host } from './host.ts';
import { newRunId, type Target } from './ids.ts';
import { encodeInput, STATE_TOO_LARGE } from './payloads.ts';
import { attributesOf, INPUT_UPDATE, type InputRequest, type Reply, type WorkflowArgs } from './protocol.ts';
import { RevisionBuilder } from './revision-builder.ts';
import { CALL_MS, STATUS, statusOf } from './server.ts';

// A worker refuses a request this close to its caller's deadline.
const MARGIN_MS = 5000;
const FIRST_PAUSE_MS = 25;
const LAST_PAUSE_MS = 1600;

/** The first revision is made here and is the workflow's argument, so a start needs no worker. */
export async function createRun(host: Host, workflow: Workflow, creation: Creation): Promise<RunState> {
  const { key, tenant, batch, offline, request: input } = creation;
  const { taskQueue, lease } = host.settings;
  const caller = host.telemetry.caller();
  const keyed = key === undefined ? undefined : { workflow: workflow.name, tenant, key };
  const findByKey = async (): Promise<RunState | undefined> => {
    if (!keyed) return undefined;
    const run = (await host.history.find(host.target(keyedId(keyed))))?.doc.run;
    if (run) checkSameInput(run, input);
    return run;
  };
  const existing = await findByKey();
  if (existing) return existing;

  if (!offline) host.catalog.checkModels(workflow, batch);
  const now = host.now();
  const id = newRunId(now, taskQueue, keyed);
  const builder = new RevisionBuilder(host, workflow);
  const refused = builder.apply(await creation.first(id), now);
  if (refused || !builder.run) throw refused;
  const span = host.telemetry.open(builder.run, caller);
  builder.trace = span?.parent;
  const built = builder.build();
  if (!built?.fits) throw new KeelsonError(STATE_TOO_LARGE.code, STATE_TOO_LARGE.message);

  const { commit, doc } = built;
  const started = await host.server.unless(STATUS.exists, (client) =>
    client.workflow.start(`keelson.${workflow.name}`, {
      workflowId: host.target(id).workflowId,
      taskQueue,
      args: [{ commit, lease } satisfies WorkflowArgs],
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      staticSummary: key && `key: ${JSON.stringify(key.slice(0, 60))}`,
      memo: { keelson: commit.listing.summary ?? '' },
      // The filter drops the one attribute that can be null.
      typedSearchAttributes: attributesOf(commit.listing).filter(({ value }) => value !== null) as [],
    }),
  );
  if (!started) {
    const winner = await findByKey();
    if (winner) return winner;
    const message = `The run with the key ${JSON.stringify(key)} is being removed. Try again.`;
    throw new KeelsonError('store_unavailable', message);
  }
  host.cache.put(commit, doc);
  host.runActions(id, builder.actions);
  span?.close();
  return doc.run;
}

/** Sends an input as a Temporal update, so that a refusal comes back. */
export async function applyInput(host: Host, target: Target, input: Input): Promise<Document> {
  const text = encodeInput(input);
  // An update goes to its workflow id, whichever task queue that is on.
  if (target.runId !== undefined) await host.history.execution(target);
  const runId = target.runId ?? (await host.history.latest(target)).doc.run.id;
  const expires = Date.now() + CALL_MS - MARGIN_MS;
  const request: InputRequest = { type: 'request', runId, input: text, expires };
  let answer: Reply | undefined;
  try {
    answer = await sendUpdate(host, target, request);
  } catch (cause) {
    const status = statusOf(cause);
    if (status === STATUS.deadline) {
      const message = `No worker answered for run ${runId} on the task queue "${host.settings.taskQueue}". Start one with: keelson worker --temporal ${host.settings.address}`;
      throw new KeelsonError('store_unavailable', message, { cause });
    }
    // An update that was under way when its workflow closed fails, but has no status.
    if (status !== undefined || !(await host.history.latest(target)).doc.run.ended) throw cause;
  }
  if (!answer) return applyToClosed(host, target, input);
  if ('refused' in answer) {
    const { code, message, details } = answer.refused;
    // The worker took it from a `KeelsonError`.
    throw new KeelsonError(code as ErrorCode, message, { details: patch(undefined, details) });
  }
  const doc = await host.history.at(target.workflowId, answer.address);
  if (!doc) throw runNotFound(target.given);
  return doc;
}

/**
 * Undefined if the workflow has closed. Temporal drops an update whose workflow task it rejects, as it does when a
 * message arrives while that task closes the workflow. So it is sent again, under an id that cannot apply twice.
 */
async function sendUpdate(host: Host, target: Target, request: InputRequest): Promise<Reply | undefined> {
  const options = { args: [request] satisfies [InputRequest], updateId: randomUUID() };
  for (let pause = FIRST_PAUSE_MS; ; pause *= 2) {
    try {
      return await host.server.unless(STATUS.notFound, ({ workflow }) =>
        workflow.getHandle(target.workflowId).executeUpdate<Reply, [InputRequest]>(INPUT_UPDATE, options),
      );
    } catch (error) {
      if (statusOf(error) !== STATUS.notReady || pause > LAST_PAUSE_MS) throw error;
    }
    await host.sleep(pause);
  }
}

/** A workflow closes only when nothing can change its run. The kernel still tells a repeat from a refusal. */
async function applyToClosed(host: Host, target: Target, input: Input): Promise<Document> {
  const { doc, revision } = await host.history.latest(target);
  const builder = new RevisionBuilder(host, host.catalog.get(doc.run.workflow), { doc, revision, size: 0 });
  const refused = builder.apply(input);
  if (refused) throw refused;
  // A closed history takes no more entries, so a repeated decision succeeds without being logged.
  if (builder.run === doc.run || builder.log[0]?.type === 'approval.repeated') return doc;
  throw new KeelsonError('run_done', `Run ${doc.run.id} was terminated in Temporal, and takes nothing more.`);
}
