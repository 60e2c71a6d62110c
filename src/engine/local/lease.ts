import type { Host } from './host.ts';

/** This worker's one lease, which covers all the runs that it owns. */
export class Lease {
  /** Rises whenever the lease had lapsed: what was learned under an earlier term may no longer hold. */
  term = 0;
  readonly #host: Host;
  readonly #regained: () => void;
  /** By both clocks: `now` may be set back, and `elapsed` may stand still while the machine sleeps. */
  #until: { readonly now: number; readonly elapsed: number } | undefined;
  #patientUntil = 0;
  #renewing: Promise<void> | undefined;

  constructor(host: Host, regained: () => void) {
    this.#host = host;
    this.#regained = regained;
  }

  holds(): boolean {
    const until = this.#until;
    return until !== undefined && this.#host.now() < until.now && this.#elapsed() < until.elapsed;
  }

  /** What made this lease lapse, such as a database outage, may have hit the others. They get time to renew. */
  get patient(): boolean {
    return this.#host.now() < this.#patientUntil;
  }

  async start(): Promise<void> {
    await this.renew();
    this.#keep();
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
    const until = { now: asked + host.leaseMs, elapsed: this.#elapsed() + host.leaseMs };
    await host.store.lease(host.workerId, host.leaseMs, asked);
    const lapsed = this.#until !== undefined && !this.holds();
    this.#until = until;
    if (!lapsed) return;
    this.term++;
    this.#patientUntil = host.now() + host.leaseMs / 2;
    this.#regained();
  }

  #elapsed(): number {
    return this.#host.options.clock.elapsed?.() ?? this.#host.now();
  }

  #keep(): void {
    const renew = (): void => {
      this.#host.background('The lease could not be renewed', () => this.renew());
      this.#keep();
    };
    this.#host.after(this.#host.leaseMs / 4, renew, true);
  }
}
