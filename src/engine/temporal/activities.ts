import { setTimeout } from 'node:timers/promises';
import { messageOf } from '../../core/errors.ts';
import { view } from '../../kernel/view.ts';
import { diff } from '../../patch/index.ts';
import { advanceRun } from './advance.ts';
import type { Host } from './host.ts';
import { bytesOf, pack } from './packing.ts';
import { type Activities, type Address, type Known, MAX_PAYLOAD, type Notice } from './protocol.ts';
import { type Document, patched } from './revisions.ts';
import type { Schedules } from './schedules.ts';
import { beating, currentExecution } from './tasks.ts';

const MISS = { type: 'miss' } as const;
const COMMIT_MS = 60_000;

/** Does what must not happen unless a revision is committed: a workflow task can still fail after its activities. */
export class AfterCommit {
  readonly #host: Host;
  /** The last in line for each run, so that its actions keep their order. */
  readonly #lines = new Map<string, Promise<void>>();
  #closed = false;

  constructor(host: Host) {
    this.#host = host;
  }

  add(workflowId: string, address: Address, then: () => void): void {
    const line = Promise.resolve(this.#lines.get(workflowId))
      .then(() => this.#committed(workflowId, address))
      .then((committed) => (committed ? then() : undefined))
      .finally(() => this.#lines.get(workflowId) === line && this.#lines.delete(workflowId));
    this.#lines.set(workflowId, line);
  }

  /** For when the worker has stopped, so that no more can be committed from here. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#lines.values());
  }

  async #committed(workflowId: string, address: Address): Promise<boolean> {
    const host = this.#host;
    for (let pause = 10, waited = 0; waited < COMMIT_MS; waited += pause, pause = Math.min(2 * pause, 1000)) {
      await setTimeout(pause);
      const last = this.#closed;
      const holds = await host.history.holds(workflowId, address).catch(() => undefined);
      if (holds !== undefined || last) return holds ?? false;
    }
    return false;
  }
}

export function activitiesOf(host: Host, schedules: Schedules, afterCommit: AfterCommit): Activities {
  function documentOf({ head, size, patches }: Known): Document | undefined {
    const held = host.revisions.get(head.mark);
    return held ?? (patches && host.revisions.put({ ...head, size }, patched(undefined, patches)));
  }

  return {
    async advance(call) {
      const doc = documentOf(call);
      if (!doc) return MISS;
      const base = { doc, revision: call.head.revision, size: call.size };
      const { reply, edit, sealed } = advanceRun(host, base, call.news, call.idle);
      if (!sealed) return reply;
      host.revisions.put(sealed.commit, sealed.doc);
      const traced = edit.ended && doc.trace !== undefined;
      if (edit.actions.length === 0 && !traced) return reply;

      const { workflowId, execution } = currentExecution();
      const { revision, mark } = sealed.commit;
      afterCommit.add(workflowId, { execution, revision, mark }, () => {
        host.act(doc.run.id, edit.actions);
        const span = traced ? host.telemetry.open(doc.run, doc.trace) : undefined;
        span?.record(edit.log.filter(({ type }) => type === 'run.ended'));
        span?.close();
      });
      return reply;
    },

    async checkpoint(call) {
      const doc = documentOf(call);
      if (!doc) return MISS;
      const patch = pack(diff(undefined, doc)).text;
      return { type: 'checkpoint', patch: bytesOf(patch) > MAX_PAYLOAD ? null : patch };
    },

    hook: (notice) => beating(() => untilStopped(host, callHook(host, notice))),
    tick: (workflow) => beating(() => schedules.catchUp(workflow)),
  };
}

async function callHook(host: Host, { approval: id, address }: Notice): Promise<void> {
  const { onApproval, onEnd, logger } = host.options;
  if (!address || !(id === undefined ? onEnd : onApproval)) return;
  const doc = await host.history.at(currentExecution().workflowId, address);
  if (!doc)
    return logger.error({ ...currentExecution() }, 'A hook failed until its history was past retention');
  const approval = doc.approvals.find((each) => each.id === id);
  try {
    await (approval ? onApproval?.(approval) : onEnd?.(view(doc.run)));
  } catch (error) {
    const hook = approval ? 'onApproval' : 'onEnd';
    logger.warn({ runId: doc.run.id, error: messageOf(error) }, `${hook} failed, and will be called again`);
    // A user's error could tell Temporal not to retry.
    throw new Error(messageOf(error), { cause: error });
  }
}

/** A hook that hangs must not keep the worker from closing. */
function untilStopped(host: Host, work: Promise<void>): Promise<void> {
  const { signal } = host.overdue;
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(new Error('The worker closed first.'));
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}
