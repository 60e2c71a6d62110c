/** Answers after which a request may or may not have been applied. */
const UNKNOWN = ['store_unavailable', 'engine_closed'];
const REFUSALS = [
  'event_not_accepted',
  'approval_closed',
  'nothing_to_settle',
  'not_retryable',
  'run_done',
  'needs_migration',
];
// By then no worker that was told to begin an effect can still hold its lease.
const CAREFUL_MS = 20_000;

/** Those who start runs and answer them, over a network that delays, reorders and repeats their requests. */
export class People {
  #simulation;
  /** When each uncertain effect was first seen. */
  #noticed = new Map();
  #cancels;

  constructor(simulation) {
    this.#simulation = simulation;
    this.#cancels = simulation.dice.pick(simulation.gentle ? [0, 0, 0.06] : [0, 0.06, 0.3]);
  }

  start(key) {
    const { workflow, edition, input, starting } = this.#simulation;
    const { name } = workflow(edition);
    this.#send({ type: 'start', key }, (engine, by) =>
      engine.start(name, input(key), { ...starting, key, by }),
    );
  }

  /** Does something to a run, whether or not it is waiting for that. */
  meddle(run) {
    const { chance, pick } = this.#simulation.dice;
    const runId = run.id;
    if (run.status === 'done' && !chance(run.error ? 0.4 : 0.1)) return;
    if (chance(this.#cancels)) {
      const force = chance(0.3);
      this.#send({ type: 'cancel', runId }, (engine, by) => engine.cancel(runId, { force, by }));
    } else if (run.error && chance(0.8)) {
      const budget = chance(0.6) ? { usd: 0.65, modelCalls: 8, steps: 12, tokens: 12_000, time: 9000 } : {};
      this.#send({ type: 'retry', runId, budget }, (engine, by) => engine.retry(runId, { budget, by }));
    } else if (chance(0.5)) this.#event(runId, pick(['NOTE', 'NOTE', 'GO', 'SKIP', 'AGAIN']));
  }

  /** Gives a run something that it says it is waiting for. */
  async answer(run, wait) {
    if (wait.type === 'event' && !['NOTE', 'AGAIN', 'SKIP'].includes(wait.event))
      this.#event(run.id, wait.event);
    if (wait.type === 'settlement') this.#settle(run.id, wait);
    if (wait.type !== 'approval') return;
    const { store, ledger } = this.#simulation;
    const asked = (await store.approvals({ runId: run.id })).items.find(({ id }) => id === wait.id);
    if (asked) this.#decide(asked);
    else ledger.broken('progress', `${run.id} waits for ${wait.id}, which is in nobody's inbox`);
  }

  #event(runId, event) {
    this.#send({ type: 'event', runId, event }, (engine, by) =>
      engine.send(runId, { type: event, note: by }, { key: by, by }),
    );
  }

  #decide({ id, runId, input, editable, expiresAt }) {
    const { dice, ledger } = this.#simulation;
    const decision = dice.chance(0.85) ? 'approve' : 'reject';
    const value = editable.includes('amount') && dice.chance(0.3) ? { amount: dice.below(5) } : undefined;
    const approved = value ? { ...input, ...value } : input;
    if (decision === 'approve') {
      ledger.approve(runId, approved);
      ledger.see(runId, input);
    }
    this.#send({ type: 'decision', runId, id, decision, approved, expiresAt }, (engine, by) =>
      engine.decide(id, { decision, value, by }),
    );
  }

  /** Looks in the other system, as an operator would. Now and then one does not wait to be sure. */
  #settle(runId, { id, idempotencyKey: key }) {
    const { time, dice, ledger } = this.#simulation;
    if (!this.#noticed.has(id)) this.#noticed.set(id, time.elapsed);
    const attempts = ledger.executions.filter((each) => each.key === key);
    const done = attempts.find(({ applied }) => applied);
    const settling = time.elapsed - this.#noticed.get(id) < CAREFUL_MS;
    const guessed = !done && (settling || attempts.some((each) => each.mayApply?.()));
    if (guessed && !dice.chance(0.15)) return;
    const [applied, output] = [done !== undefined, done?.output];
    this.#send({ type: 'settle', runId, id, key, applied, guessed }, (engine, by) =>
      engine.settle(runId, { id, applied, output, by }),
    );
  }

  #send(fields, call) {
    const { time, dice, ledger, faults, cluster } = this.#simulation;
    const request = {
      ...fields,
      by: `person${ledger.requests.length}`,
      arrivals: 0,
      unanswered: 0,
      acknowledged: [],
    };
    ledger.requests.push(request);

    const arrive = async (process) => {
      request.arrivedAt = Math.min(request.arrivedAt ?? Infinity, time.now());
      request.arrivals++;
      request.unanswered++;
      ledger.note(
        `ask ${request.type}`,
        request.by,
        process.name,
        request.id ?? request.runId,
        request.event,
      );
      try {
        const run = await call(process.engine, request.by);
        if (process.dead) return;
        request.acknowledged.push(run);
        request.unanswered--;
        ledger.note(`ack ${request.type}`, request.by, run.id, run.seq);
      } catch (error) {
        ledger.note('refused', request.by, error.code);
        if (REFUSALS.includes(error.code) || /would stop again/.test(error.message)) request.unanswered--;
        else if (!UNKNOWN.includes(error.code))
          ledger.broken('no surprises', `${request.by}: ${error.stack}`);
        else if (dice.chance(0.7)) post();
      }
    };
    const post = () =>
      time.after(dice.chance(faults['slow request'] ?? 0) ? dice.below(8000) : dice.below(30), () => {
        const process = dice.pick(cluster.serving);
        if (process) time.after(0, () => void arrive(process), process);
        else time.after(1000, post);
      });
    post();
    if (dice.chance(faults['repeated request'] ?? 0)) post();
  }
}
