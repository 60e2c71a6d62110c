import type { LiveText } from '../../core/log.ts';
import type { BufferedText } from '../subscription.ts';

type Call = { readonly place: Omit<LiveText, 'text'>; readonly after: number; text: string };

/** What the calls in flight have written so far. A watcher that joins midway cannot read JSON without its start. */
export class Written {
  readonly #byRun = new Map<string, Set<Call>>();

  /** `after` is the `seq` of the log entry that the call follows. */
  open(runId: string, place: Call['place'], after: number): { add(text: string): void; close(): void } {
    const call = { place, after, text: '' };
    const calls = this.#byRun.get(runId) ?? new Set();
    this.#byRun.set(runId, calls.add(call));
    return {
      add: (text) => void (call.text += text),
      close: () => {
        if (calls.delete(call) && calls.size === 0) this.#byRun.delete(runId);
      },
    };
  }

  of(runId: string): BufferedText[] {
    return [...(this.#byRun.get(runId) ?? [])].flatMap(({ place, after, text }) =>
      text === '' ? [] : { text: { ...place, text }, after },
    );
  }
}
