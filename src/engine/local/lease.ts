import type { Host } from './host.ts';

/** This worker's one lease, which covers all the runs that it owns. */
export class Lease {
  /** Incremented after each lapse. Ownership seen in an earlier epoch may have been lost since. */
  epoch = 0;
  readonly #host: Host;
  readonly #onReacquired: () => void;
  /** The expiry by both clocks: `now` may be set back, and `elapsed` may stop while the machine sleeps. */
  #until: { readonly now: number; readonly elapsed: number } | undefined;
  #graceUntil = 0;
  #renewing: Promise<void> | undefined;

  constructor(host: Host, onReacquired: () => void) {
    this.#host = host;
    this.#onReacquired = onReacquired;
  }

  isHeld(): boolean {
    const until = this.#until;
    return until !== undefined && this.#host.now() < until.now && this.#host.elapsed() < until.elapsed;
  }

  /** After a lapse no run is taken over for a while: the same outage may have kept other workers from renewing. */
  get inGracePeriod(): boolean {
    return this.#host.now() < this.#graceUntil;
  }

  async start(): Promise<void> {
    await this.renew();
    this.#scheduleRenewal();
  }

  renew(): Promise<void> {
    return (this.#renewing ??= this.#renew().finally(() => (this.#renewing = undefined)));
  }

  /** Call it once the host has stopped, so that no renewal follows. */
  async release(): Promise<void> {
    await this.#renewing?.catch(() => {});
    await this.#host.store.lease(this.#host.workerId, 0, this.#host.now());
  }

  async #renew(): Promise<void> {
    const host = this.#host;
    const asked = host.now();
    const until = { now: asked + host.leaseMs, elapsed: host.elapsed() + host.leaseMs };
    await host.store.lease(host.workerId, host.leaseMs, asked);
    const lapsed = this.#until !== undefined && !this.isHeld();
    this.#until = until;
    if (!lapsed) return;
    this.epoch++;
    this.#graceUntil = host.now() + host.leaseMs / 2;
    this.#onReacquired();
  }

  #scheduleRenewal(): void {
    const renew = (): void => {
      this.#host.background('The lease could not be renewed', () => this.renew());
      this.#scheduleRenewal();
    };
    this.#host.after(this.#host.leaseMs / 4, renew, true);
  }
}
