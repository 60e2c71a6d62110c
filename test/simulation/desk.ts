import { approval, effect, llm, workflow } from 'keelson';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { MAX_TOKENS, MODEL, PRICES } from './charts.ts';
import { simulate } from './simulate.ts';

const TOKENS = { input: 0, output: MAX_TOKENS, cacheRead: 0, cacheWrite: 0 };
const USD = (MAX_TOKENS * PRICES[MODEL].output) / 1e6;
/** Room for about half of a tenant's calls. */
const SPEND = 4.5 * USD;
const TENANTS = ['acme', 'acme', 'acme', 'other'];
const STAFF = [
  ['ann', 'finance'],
  ['bob', 'finance'],
  ['cy', 'finance'],
  ['sam', 'finance'],
  ['eve', 'sales'],
];
const ELIGIBLE = ['ann', 'bob', 'cy'];
const EXPECTED =
  /store_unavailable|engine_closed|not_eligible|approval_closed|nothing_to_settle|not_retryable|run_done|would stop again/;
// By then no worker that was told to begin an effect can still hold its lease.
const CAREFUL_MS = 20_000;

const Invoice = z.object({ vendor: z.string(), invoice: z.string(), amount: z.number() });
const countOf = ({ amount }) => (amount > 5 ? 2 : 1);

function deskWorkflow(limit, idempotent) {
  const actors = {
    read: llm({
      input: Invoice,
      output: z.object({}),
      model: MODEL,
      maxTokens: MAX_TOKENS,
      prompt: (_, { tenant }) => tenant,
    }),
    review: approval({
      input: Invoice,
      covers: ['pay'],
      editable: ['amount'],
      count: countOf,
      eligible: ({ name, roles }, _, { startedBy }) => roles.includes('finance') && name !== startedBy,
    }),
    pay: effect({
      input: Invoice,
      output: z.void(),
      irreversible: true,
      idempotent,
      timeout: '5s',
      once: ({ invoice }) => invoice,
      run: (input, ctx) => ctx.deps.pay(input, ctx),
    }),
  };
  const step = (src, onDone) => ({ invoke: { src, input: ({ context }) => context, onDone } });
  return workflow({
    name: 'desk',
    input: Invoice.extend({ payment: z.string() }),
    concurrency: { key: ({ vendor }) => vendor, limit },
    labels: ({ vendor, payment }) => [vendor, payment],
    machine: setup({ actors }).createMachine({
      context: ({ input }) => input,
      initial: 'reading',
      states: {
        reading: step('read', 'reviewing'),
        reviewing: step('review', { target: 'paying', actions: assign(({ event }) => event.output.value) }),
        paying: step('pay', 'settling'),
        settling: { on: { SETTLED: 'confirming' } },
        confirming: { on: { SETTLED: 'end' }, after: { '2s': 'end' } },
        end: { type: 'final' },
      },
    }),
  });
}

const flows = [1, 2].flatMap((limit) => [true, false].map((idempotent) => deskWorkflow(limit, idempotent)));

/** The usual storm, on runs that share turns, `once` keys and spend, need two signatures, and get events by a label. */
export async function simulateDesk(seed, options = {}) {
  const flow = flows[seed % flows.length];
  const world = { billed: {}, signatures: [], payments: [] };

  function models(process, { time, dice, ledger }) {
    async function call({ messages }) {
      const tenant = messages[0].content[0].text;
      world.billed[tenant] = (world.billed[tenant] ?? 0) + USD;
      // A clock that jumps may begin another period.
      if (world.billed[tenant] > SPEND && !ledger.clockWentForwards)
        ledger.broken('spend', `${tenant} has been billed $${world.billed[tenant]} of $${SPEND}`);
      await time.sleep(dice.below(2500), process);
      return {
        type: 'answer',
        model: MODEL,
        content: [{ type: 'text', text: '{}' }],
        stop: 'end',
        tokens: TOKENS,
      };
    }
    async function pay({ invoice, amount }, { tenant, runId, idempotencyKey: key }) {
      const signers = world.signatures.filter((each) => each.runId === runId && each.amount === amount);
      if (new Set(signers.map(({ by }) => by)).size < countOf({ amount }))
        ledger.broken(
          'signatures',
          `${runId} pays ${amount} on the word of ${signers.map(({ by }) => by).join()}`,
        );
      const throws = dice.chance(0.2);
      const other = world.payments.find(
        (each) => each.invoice === invoice && each.tenant === tenant && each.key !== key,
      );
      if (other && !throws) ledger.broken('once', `${invoice} was paid under ${other.key} and under ${key}`);
      if (!throws) world.payments.push({ tenant, invoice, key });
      ledger.note('pay', key, throws);
      await time.sleep(dice.below(dice.chance(0.2) ? 9000 : 1500), process);
      if (throws) throw new Error('Declined.');
    }
    return {
      model: { call },
      deps: { pay },
      spend: [{ usd: SPEND, per: 'month', by: 'tenant', timezone: 'Asia/Tokyo' }],
    };
  }

  function afterCommit(ledger) {
    const inLine = ({ waitingFor }) => waitingFor.some((wait) => wait.type === 'turn' && !wait.for);
    const keys = ledger.runs
      .filter((run) => run.status !== 'done' && !inLine(run))
      .map(({ tenant, labels }) => tenant + labels[0]);
    if (keys.some((key) => keys.filter((other) => other === key).length > flow.concurrency.limit))
      ledger.broken('turns', `these are at work together: ${keys.join()}`);
    for (const { waitingFor } of ledger.runs)
      for (const wait of waitingFor)
        if (wait.type === 'turn') ledger.count(`waits for ${wait.for ?? 'turn'}`);
  }

  async function audit({ ledger, store }) {
    for (const { run, log } of ledger.stored) {
      ledger.count(run.error?.code, ...log.map(({ type }) => type));
      if ((await store.shared.claims(run.id)).length > 0)
        ledger.broken('leak', `${run.id} has ended with a claim`);
      if (log.filter(({ type }) => type === 'event.received').length > 1)
        ledger.broken('taken once', `${run.id} took its event twice`);
    }
  }

  const People = class extends Staff {
    world = world;
  };
  const subject = { workflow: () => flow, gentle: true, shares: true, models, People, afterCommit, audit };
  return simulate(seed, { subject, ...options });
}

/** Those who submit, sign and settle, and the bank. Each tries until it has an answer. */
class Staff {
  #simulation;
  #noticed = new Map();
  #delivered = new Set();

  constructor(simulation) {
    this.#simulation = simulation;
  }

  start(order) {
    const { dice } = this.#simulation;
    for (const key of [`${order}a`, `${order}b`, `${order}c`]) {
      const input = {
        vendor: dice.pick(['v1', 'v2', 'v3']),
        invoice: dice.pick(['i1', 'i2', 'i3']),
        amount: 10,
        payment: `payment:${key}`,
      };
      const tenant = dice.pick(TENANTS);
      this.#send((engine) => engine.start('desk', input, { key, tenant, by: 'sam' }));
      if (dice.chance(0.5)) this.#deliver(input.payment);
    }
  }

  meddle({ id, error }) {
    const { chance } = this.#simulation.dice;
    if (error && chance(0.5)) this.#send((engine) => engine.retry(id));
    else if (chance(0.1)) this.#send((engine) => engine.cancel(id));
  }

  async answer(run, wait) {
    const { dice, store, time, ledger } = this.#simulation;
    // Unless the clock has jumped past its hold, an event that came early must arrive without being sent again.
    if (wait.type === 'event' && (!this.#delivered.has(run.labels[1]) || ledger.clockWentForwards))
      this.#deliver(run.labels[1]);
    if (wait.type === 'settlement') {
      if (!this.#noticed.has(wait.id)) this.#noticed.set(wait.id, time.elapsed);
      const applied = this.world.payments.some(({ key }) => key === wait.idempotencyKey);
      if (applied || time.elapsed - this.#noticed.get(wait.id) > CAREFUL_MS)
        this.#send((engine) => engine.settle(run.id, { id: wait.id, applied }));
    }
    const [asked] = wait.type === 'approval' ? (await store.approvals({ runId: run.id })).items : [];
    if (!asked) return;
    const [by, role] = dice.pick(STAFF);
    const value = dice.chance(0.15) ? { amount: dice.pick([3, 20]) } : undefined;
    const decision = dice.chance(0.97) ? 'approve' : 'reject';
    if (decision === 'approve' && ELIGIBLE.includes(by))
      this.world.signatures.push({ runId: run.id, by, amount: (value ?? asked.input).amount });
    this.#send((engine) => engine.decide(asked.id, { decision, value, by, roles: [role] }));
  }

  #deliver(label) {
    this.#delivered.add(label);
    this.#send((engine) =>
      engine.deliver('desk', { type: 'SETTLED' }, { labels: [label], key: label, hold: '1d' }),
    );
  }

  #send(call) {
    const { time, dice, ledger, faults, cluster } = this.#simulation;
    let answered = false;
    const arrive = (process) =>
      call(process.engine).then(
        () => (answered ||= !process.dead),
        (error) => {
          if (!EXPECTED.test(`${error.code} ${error.message}`)) ledger.broken('no surprises', error.stack);
          answered ||= !/store_unavailable|engine_closed/.test(error.code);
        },
      );
    const post = () => {
      if (answered) return;
      const process = dice.pick(cluster.serving);
      if (process)
        time.after(
          dice.below(dice.chance(faults['slow request'] ?? 0) ? 8000 : 30),
          () => void arrive(process),
          process,
        );
      time.after(dice.chance(faults['repeated request'] ?? 0) ? dice.below(30) : 2000, post);
    };
    post();
  }
}
