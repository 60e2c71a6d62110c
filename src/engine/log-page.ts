import type { LogOptions } from '../core/engine.ts';
import type { Entry } from '../core/log.ts';
import { jsonBytes } from '../core/size.ts';
import { checkCount } from './requests.ts';

/** Collects the entries that one call of `Engine.log` gives. */
export class LogPage {
  readonly entries: Entry[] = [];
  readonly after: number;
  readonly #limit: number;
  #room: number;

  constructor({ after = 0, limit = 1000, maxBytes }: LogOptions) {
    this.after = checkCount('after', after, 0);
    this.#limit = checkCount('limit', limit, 1);
    this.#room = maxBytes === undefined ? Infinity : checkCount('maxBytes', maxBytes, 1);
  }

  get isFull(): boolean {
    return this.entries.length >= this.#limit || this.#room < 0;
  }

  /** Takes what it needs of one revision's entries. */
  add(log: readonly Entry[]): void {
    for (const entry of log) {
      if (this.isFull) return;
      if (entry.seq <= this.after) continue;
      this.entries.push(entry);
      if (this.#room < Infinity) this.#room -= jsonBytes(entry, this.#room);
    }
  }
}
