import { setTimeout } from 'node:timers/promises';
import { messageOf } from '../../core/errors.ts';
import { toCurrentApproval } from '../../core/stored.ts';
import { view } from '../../kernel/view.ts';
import { diff } from '../../patch/index.ts';
import { advanceRun } from './advance.ts';
import { applyPatches, type Document } from './document.ts';
import { currentExecution, withHeartbeat } from './heartbeats.ts';
import type { Host } from './host.ts';
import { bytesOf, compress } from './payloads.ts';
import { type Activities, type Address, MAX_PAYLOAD, type Notice, type StateRef } from './protocol.ts';
import type { Schedules } from './schedules.ts';

const CACHE_MISS = { type: 'miss' } as const;
const COMMIT_MS = 60_000;

/** Defers side effects until a revision is in the history, because its workflow task may still fail. */
export class AfterCommit {
  readonly #host: Host;
  /** The tail of each run's promise chain, which keeps its actions in order. */
  readonly #tails = new Map<string, Promise<void>>();
  #closed = false;

  constructor(host: Host) {
    this.#host = host;
  }

  add(workflowId: string, address: Address, then: () => void): void {
    const tail = Promise.resolve(this.#tails.get(workflowId))
      .then(() => this.#committed(workflowId, address))
      .then((committed) => (committed ? then() : undefined))
      .finally(() => this.#tails.get(workflowId) === tail && this.#tails.delete(workflowId));
    this.#tails.set(workflowId, tail);
  }

  /** Call it after the worker has stopped, when nothing more can be committed from here. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#tails.values());
  }

  async #committed(workflowId: string, address: Address): Promise<boolean> {
    const host = this.#host;
    for (let pause = 10, waited = 0; waited < COMMIT_MS; waited += pause, pause = Math.min(2 * pause, 1000)) {
      await setTimeout(pause);
      const last = this.#closed;
      const committed = await host.history.isCommitted(workflowId, address).catch(() => undefined);
      if (committed !== undefined || last) return committed ?? false;
    }
    return false;
  }
}

export function activitiesOf(host: Host, schedules: Schedules, afterCommit: AfterCommit): Activities {
  function documentOf({ head, size, patches }: StateRef): Document | undefined {
    const cached = host.cache.get(head.mark);
    return cached ?? (patches && host.cache.put({ ...head, size }, applyPatches(undefined, patches)));
  }

  return {
    async advance(call) {
      const doc = documentOf(call);
      if (!doc) return CACHE_MISS;
      const base = { doc, revision: call.head.revision, size: call.size };
      const { reply, builder, built } = advanceRun(host, base, call.news, call.idle);
      if (!built) return reply;
      host.cache.put(built.commit, built.doc);
      const traced = builder.ended && doc.trace !== undefined;
      if (builder.actions.length === 0 && !traced) return reply;

      const { workflowId, execution } = currentExecution();
      const { revision, mark } = built.commit;
      afterCommit.add(workflowId, { execution, revision, mark }, () => {
        host.runActions(doc.run.id, builder.actions);
        const span = traced ? host.telemetry.open(doc.run, doc.trace) : undefined;
        span?.record(builder.log.filter(({ type }) => type === 'run.ended'));
        span?.close();
      });
      return reply;
    },

    async checkpoint(call) {
      const doc = documentOf(call);
      if (!doc) return CACHE_MISS;
      const patch = compress(diff(undefined, doc)).text;
      return { type: 'checkpoint', patch: bytesOf(patch) > MAX_PAYLOAD ? null : patch };
    },

    hook: (notice) => withHeartbeat(() => untilStopped(host, callHook(host, notice))),
    tick: (workflow) => withHeartbeat(() => schedules.catchUp(workflow)),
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
    await (approval ? onApproval?.(toCurrentApproval(approval)) : onEnd?.(view(doc.run)));
  } catch (error) {
    const hook = approval ? 'onApproval' : 'onEnd';
    logger.warn({ runId: doc.run.id, error: messageOf(error) }, `${hook} failed, and will be called again`);
    // A failure's text passes no codec.
    // oxlint-disable-next-line preserve-caught-error
    if (host.options.encryption) throw new Error(`${hook} failed. The worker's log has the error.`);
    // A user's error could tell Temporal not to retry.
    throw new Error(messageOf(error), { cause: error });
  }
}

/** A hook that hangs must not keep the worker from closing. */
function untilStopped(host: Host, work: Promise<void>): Promise<void> {
  const { signal } = host.graceOver;
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(new Error('The worker closed first.'));
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}
