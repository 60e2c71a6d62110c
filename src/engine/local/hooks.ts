import { messageOf } from '../../core/errors.ts';
import { view } from '../../kernel/view.ts';
import { Activity } from './activity.ts';
import type { Notice } from './document.ts';
import type { Edit, Owed } from './edit.ts';
import { backoff, type Host } from './host.ts';
import type { Slot } from './slot.ts';
import type { Writer } from './writer.ts';

const HOOKS = ['onApproval', 'onEnd'] as const;
const TIMEOUT_MS = 60_000;
const LONGEST_PAUSE = 3_600_000;

/** Calls `onApproval` and `onEnd` at least once: each call is stored with its cause, and removed after it. */
export class Hooks {
  readonly calls = new Activity();
  readonly #host: Host;
  readonly #writer: Writer;
  readonly #owed = new Set<Notice['hook']>();

  constructor(host: Host, writer: Writer) {
    this.#host = host;
    this.#writer = writer;
  }

  readonly owed: Owed = (hook) => this.#owed.has(hook);

  /** A process without a hook, such as the command line, still records calls for a worker that has it. */
  async start(): Promise<void> {
    const { mode, options, store } = this.#host;
    for (const hook of HOOKS) {
      const name = `hook:${hook}`;
      if (options[hook] || mode === 'none' || (mode === 'own' && (await store.item(name))))
        this.#owed.add(hook);
      if (options[hook] && mode === 'all') await store.putItem(name, { revision: 1, body: '' });
    }
  }

  /** Chooses the calls to make after this edit. Says whether any is being made. */
  plan(edit: Edit, takes: boolean): boolean {
    if (edit.notices.length === 0) return false;
    const { mode, options } = this.#host;
    const { delivering } = edit.slot;
    if (mode === 'all' && edit.notices.some(({ hook }) => !options[hook])) {
      edit.notices = edit.notices.filter(({ hook }) => options[hook]);
    }
    const now = this.#host.now();
    edit.deliveries = edit.notices.filter(
      ({ id, hook, at }) => takes && options[hook] && at <= now && !delivering.has(id),
    );
    return edit.deliveries.length > 0 || edit.notices.some(({ id }) => delivering.has(id));
  }

  call(slot: Slot, notices: readonly Notice[]): void {
    for (const notice of notices) {
      slot.delivering.add(notice.id);
      void this.#host.work.track(this.calls.track(this.#deliver(slot, notice)));
    }
  }

  async #deliver(slot: Slot, notice: Notice): Promise<void> {
    const { id, hook } = notice;
    let again: Notice[] = [];
    try {
      await this.#callHook(slot, notice);
    } catch (error) {
      const failures = notice.failures + 1;
      const pause = backoff(failures, 1000, LONGEST_PAUSE);
      again = [{ ...notice, failures, at: this.#host.now() + pause }];
      const fields = { runId: slot.id, error: messageOf(error), failures, retryInMs: pause };
      this.#host.options.logger.warn(fields, `${hook} failed, and will be called again`);
    }
    this.#writer.submit(slot.id, {
      kept: true,
      apply(edit) {
        slot.delivering.delete(id);
        edit.notices = edit.notices.flatMap((each) =>
          each.id === id ? again.map(({ failures, at }) => ({ ...each, failures, at })) : each,
        );
        return undefined;
      },
    });
  }

  #callHook({ stored }: Slot, notice: Notice): Promise<unknown> {
    const { onApproval, onEnd } = this.#host.options;
    const call = async (): Promise<unknown> => {
      if (notice.hook === 'onApproval') return onApproval?.(notice.approval);
      return stored && onEnd?.(notice.run ?? view(stored.doc.run));
    };
    return new Promise((resolve, reject) => {
      const cancel = this.#host.after(TIMEOUT_MS, () =>
        reject(new Error('It did not return within a minute.')),
      );
      void call().then(resolve, reject).finally(cancel);
    });
  }
}
