import { isoTime } from '../../core/clock.ts';
import { digest } from '../../core/digest.ts';
import type { Delivery } from '../../core/engine.ts';
import { type ErrorCode, isKeelsonError, KeelsonError } from '../../core/errors.ts';
import type { StoredDelivery } from '../../core/store.ts';
import type { StoredSummary } from '../../core/stored.ts';
import { matchesEvent } from '../../core/workflow.ts';
import type { RunState } from '../../kernel/state.ts';
import { labelsOf, listed, view } from '../../kernel/view.ts';
import { diff, patch } from '../../patch/index.ts';
import { type DeliveryRequest, isAddressee, onlyMatch } from '../delivery.ts';
import { newId } from '../ids.ts';
import type { Stored } from './document.ts';
import type { Host } from './host.ts';
import type { Writer } from './writer.ts';

/** What is stored of a delivered event. Once it is taken only `fingerprint` stays, by which a repeat is known. */
type Body = { readonly fingerprint: string; readonly request?: DeliveryRequest };

const SWEEP_MS = 10_000;
const NAMED_MATCHES = 5;
/** The refusals after which an event may yet be taken. */
const NOT_NOW: readonly ErrorCode[] = ['run_not_found', 'event_not_accepted', 'needs_migration'];

/** Whether a held event could be for this run now. */
export function awaitsEvents({ accepts, labels, computedLabels }: RunState): boolean {
  return accepts.length > 0 && (labels !== undefined || computedLabels !== undefined);
}

/**
 * Sends events to runs by their labels, and holds those that come early. Whoever stores an event then looks for its run,
 * and whoever changes a run then looks for its events, so one of them finds the other. A sweep covers a crash between.
 */
export class Deliveries {
  readonly #host: Host;
  readonly #writer: Writer;
  readonly #follow: (runId: string) => void;

  constructor(host: Host, writer: Writer, follow: (runId: string) => void) {
    this.#host = host;
    this.#writer = writer;
    this.#follow = follow;
  }

  async deliver(request: DeliveryRequest): Promise<Delivery> {
    const { workflow, tenant, labels, key, hold } = request;
    const shared = this.#host.shared('deliver');
    const id = digest([workflow, tenant, key ?? [newId(this.#host.now())]]);
    const known = async (): Promise<StoredDelivery | undefined> => {
      const stored = key === undefined ? undefined : await shared.delivery(id);
      return stored && (stored.runId !== null || stored.until > this.#host.now()) ? stored : undefined;
    };
    while (!(await known())) {
      try {
        const target = await this.#target(request);
        // Earlier events go first. The store gives only those that have a run, so it is asked once there is one.
        const early = await this.#offer([workflow], labels);
        const run = await this.#send(target.id, request, key === undefined ? undefined : id, early);
        if (run) return { run: view(run), heldUntil: null };
      } catch (error) {
        if (!isKeelsonError(error) || !NOT_NOW.includes(error.code)) throw error;
        // The run may have moved on because it has just taken this very event.
        if (await known()) break;
        if (!hold) throw error;
        const now = this.#host.now();
        const body = diff(undefined, { fingerprint: fingerprintOf(request), request } satisfies Body);
        await shared.hold({ id, workflow, labels, until: now + hold, body }, now);
        break;
      }
    }
    // Its run may have become ready before the event was stored.
    await this.#offer([workflow], labels);
    return this.#standing(id, request);
  }

  /** Gives a run the held events that it can take now. */
  async offerTo(run: RunState): Promise<void> {
    await this.#offer([run.workflow], labelsOf(run));
  }

  /** Offers every held event that has a run, now and from time to time. */
  startSweeps(): void {
    const host = this.#host;
    const takers = host.catalog.workflows.filter(({ chart }) =>
      chart.transitions.some(({ trigger }) => trigger.type === 'event'),
    );
    if (!host.store.shared || takers.length === 0 || host.phase !== 'open') return;
    host.background('Delivering held events failed', async () => {
      try {
        await this.#offer(takers.map(({ name }) => name));
      } finally {
        host.after(SWEEP_MS, () => this.startSweeps(), true);
      }
    });
  }

  /** Offers held events, oldest first. Gives those whose run is not ready for them. */
  async #offer(workflows: readonly string[], labels?: readonly string[]): Promise<DeliveryRequest[]> {
    const host = this.#host;
    if (labels?.length === 0 || !workflows.every((name) => host.catalog.find(name))) return [];
    const ids = (await host.store.shared?.held({ workflows, labels, now: host.now() })) ?? [];
    const early: DeliveryRequest[] = [];
    for (const id of ids) {
      if (host.phase === 'stopped') break;
      if ((await this.#release(id, early)) === 'raced') return this.#offer(workflows, labels);
    }
    return early;
  }

  /** Gives a held event to its run. If that is not ready, adds the event to `early`. */
  async #release(id: string, early: DeliveryRequest[]): Promise<'raced' | undefined> {
    const host = this.#host;
    let request: DeliveryRequest | undefined;
    try {
      const stored = await host.shared('deliver').delivery(id);
      request = stored && stored.until > host.now() ? bodyOf(stored).request : undefined;
      if (!request) return undefined;
      const target = await this.#target(request);
      // A held event is offered often, so this spares reading a run that is not ready.
      if (waitsFor(target, request))
        return (await this.#send(target.id, request, id, early)) ? undefined : 'raced';
      early.push(request);
    } catch (error) {
      if (!isKeelsonError(error) || error.code === 'store_unavailable') throw error;
      if (request && error.code === 'run_not_found') early.push(request);
      else if (!NOT_NOW.includes(error.code)) host.report('A held event cannot be delivered', error);
    }
    return undefined;
  }

  /** What has become of a stored event. Throws if its key came with another. */
  async #standing(id: string, request: DeliveryRequest): Promise<Delivery> {
    const stored = await this.#host.shared('deliver').delivery(id);
    if (!stored) throw new KeelsonError('store_unavailable', 'The event is being pruned. Deliver it again.');
    if (bodyOf(stored).fingerprint !== fingerprintOf(request)) {
      const message = `The key ${JSON.stringify(request.key)} came with another event, or other labels. Use a new key for each event.`;
      throw new KeelsonError('key_reused', message);
    }
    if (stored.runId === null) return { run: null, heldUntil: isoTime(stored.until) };
    return { run: view((await this.#host.loader.load(stored.runId)).doc.run), heldUntil: null };
  }

  async #target(request: DeliveryRequest): Promise<StoredSummary> {
    const { workflow, tenant, labels } = request;
    const filter = { workflow, tenant, labels, computed: tenant === undefined, unfinished: true };
    return onlyMatch((await this.#host.store.runs({ ...filter, limit: NAMED_MATCHES })).items, request);
  }

  /**
   * The commit that takes the event records its `id`. Undefined after a race: another may have won with the same event,
   * or the run has become ready for one of the `early` events, which goes first.
   */
  async #send(
    runId: string,
    request: DeliveryRequest,
    id: string | undefined,
    early: readonly DeliveryRequest[],
  ): Promise<RunState | undefined> {
    const { event, by } = request;
    const raced = new KeelsonError('stale_result', 'The run or the event has changed.');
    let applied = false;
    this.#follow(runId);
    const outcome = await new Promise<Stored | KeelsonError>((done) =>
      this.#writer.submit(runId, {
        done,
        apply(builder, at) {
          const { run, delivered } = builder;
          if (applied || delivered.some((each) => each.id === id)) return raced;
          if (run && early.some((each) => isReadyFor(run, each))) return raced;
          if (run && (run.ended || !isAddressee(run, request)))
            return new KeelsonError('run_not_found', `Run ${run.id} has ended, or lost these labels.`);
          const refusal = builder.apply({ type: 'event', event, by }, at);
          applied = !refusal;
          if (applied && id)
            delivered.push({
              id,
              body: diff(undefined, { fingerprint: fingerprintOf(request) } satisfies Body),
            });
          return refusal;
        },
      }),
    );
    if (outcome === raced) return undefined;
    if (isKeelsonError(outcome)) throw outcome;
    return outcome.doc.run;
  }
}

function isReadyFor(run: RunState, request: DeliveryRequest): boolean {
  return isAddressee(run, request) && waitsFor(listed(run), request);
}

function waitsFor({ waitingFor }: StoredSummary, { event }: DeliveryRequest): boolean {
  return waitingFor.some((wait) => wait.type === 'event' && matchesEvent(wait.event, event.type));
}

function fingerprintOf({ event, labels }: DeliveryRequest): string {
  return digest([event, labels]);
}

function bodyOf({ body }: StoredDelivery): Body {
  // Only this file writes it.
  return patch(undefined, body) as Body;
}
