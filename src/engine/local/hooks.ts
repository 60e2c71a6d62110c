import { messageOf } from '../../core/errors.ts';
import { toCurrentApproval, toCurrentSummary } from '../../core/stored.ts';
import { view } from '../../kernel/view.ts';
import { callWithinAMinute } from '../callback.ts';
import type { CachedRun } from './cached-run.ts';
import type { Notice } from './document.ts';
import { backoff, type Host } from './host.ts';
import type { RevisionBuilder, WantsHook } from './revision-builder.ts';
import { WaitGroup } from './wait-group.ts';
import type { Writer } from './writer.ts';

const HOOKS = ['onApproval', 'onEnd'] as const;
const MAX_BACKOFF_MS = 3_600_000;

/** Calls `onApproval` and `onEnd` at least once, by an outbox: a notice is committed with its cause. */
export class Hooks {
  readonly calls = new WaitGroup();
  readonly #host: Host;
  readonly #writer: Writer;
  readonly #wanted = new Set<Notice['hook']>();

  constructor(host: Host, writer: Writer) {
    this.#host = host;
    this.#writer = writer;
  }

  readonly wants: WantsHook = (hook) => this.#wanted.has(hook);

  /** A process without a hook, such as the CLI, still writes notices for a worker that has it. */
  async start(): Promise<void> {
    const { mode, options, store } = this.#host;
    for (const hook of HOOKS) {
      const name = `hook:${hook}`;
      if (options[hook] || mode === 'none' || (mode === 'own' && (await store.item(name))))
        this.#wanted.add(hook);
      if (options[hook] && mode === 'all') await store.putItem(name, { revision: 1, body: '' });
    }
  }

  /** Picks the hooks to call after this commit. Returns whether any call is due or in flight. */
  plan(builder: RevisionBuilder, accepting: boolean): boolean {
    if (builder.notices.length === 0) return false;
    const { mode, options } = this.#host;
    const { calling } = builder.cached;
    if (mode === 'all' && builder.notices.some(({ hook }) => !options[hook])) {
      builder.notices = builder.notices.filter(({ hook }) => options[hook]);
    }
    const now = this.#host.now();
    builder.toCall = builder.notices.filter(
      ({ id, hook, at }) => accepting && options[hook] && at <= now && !calling.has(id),
    );
    return builder.toCall.length > 0 || builder.notices.some(({ id }) => calling.has(id));
  }

  call(cached: CachedRun, notices: readonly Notice[]): void {
    for (const notice of notices) {
      cached.calling.add(notice.id);
      void this.#host.userCode.track(this.calls.track(this.#notify(cached, notice)));
    }
  }

  async #notify(cached: CachedRun, notice: Notice): Promise<void> {
    const { id, hook } = notice;
    let again: Notice[] = [];
    try {
      await this.#callHook(cached, notice);
    } catch (error) {
      const failures = notice.failures + 1;
      const pause = backoff(failures, 1000, MAX_BACKOFF_MS);
      again = [{ ...notice, failures, at: this.#host.now() + pause }];
      const fields = { runId: cached.id, error: messageOf(error), failures, retryInMs: pause };
      this.#host.options.logger.warn(fields, `${hook} failed, and will be called again`);
    }
    this.#writer.submit(cached.id, {
      retryOnOutage: true,
      apply(builder) {
        cached.calling.delete(id);
        builder.notices = builder.notices.flatMap((each) =>
          each.id === id ? again.map(({ failures, at }) => ({ ...each, failures, at })) : each,
        );
        return undefined;
      },
    });
  }

  #callHook({ stored }: CachedRun, notice: Notice): Promise<unknown> {
    const { onApproval, onEnd } = this.#host.options;
    const call = (): unknown => {
      if (notice.hook === 'onApproval') return onApproval?.(toCurrentApproval(notice.approval));
      const { run } = notice;
      // A run that an earlier release stored in its notice lacks these.
      if (run)
        return onEnd?.({
          ...toCurrentSummary(run),
          unseen: run.unseen ?? null,
          startedBy: run.startedBy ?? null,
          forkedFrom: run.forkedFrom ?? null,
          forkedBy: run.forkedBy ?? null,
        });
      return stored && onEnd?.(view(stored.doc.run));
    };
    return callWithinAMinute('It', call, this.#host);
  }
}
