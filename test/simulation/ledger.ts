import { createHash } from 'node:crypto';
import { isDeepStrictEqual as same } from 'node:util';
import { wordsIn } from './model-values.ts';

const isRepeat = (a, b) => a.key === b.key || (a.visit && a.visit === b.visit && same(a.input, b.input));

/** `bound` are the fields of the approval's schema, which hold even if they were absent. */
function agrees(approved, input, bound = []) {
  const shared = [...bound, ...Object.keys(input).filter((field) => field in approved)];
  return shared.length > 0 && shared.every((field) => same(approved[field], input[field]));
}

/**
 * What really happened, as the steps, the model, the people and the database saw it. No engine can write to it.
 * The promises that can be judged at once are judged here, and the rest in audit.ts.
 */
export class Ledger {
  trace = [];
  violations = [];
  /** How often each kind of thing happened, to show that a set of seeds reaches it. */
  counts = {};
  /** Every start of a function or a model call. Its place in the list is its receipt. */
  executions = [];
  /** What people asked of the engines, with the answers. */
  requests = [];
  hooks = new Set();
  /** By run: the last commit that the database applied. */
  durable = new Map();
  /** Set forwards, the clock ends a lease early. Set back again, it can revive that lease. */
  clockWentForwards = false;
  clockWentBack = false;
  #approved = [];
  #seen = new Set();
  #time;

  constructor(time) {
    this.#time = time;
  }

  count(...kinds) {
    for (const kind of kinds) if (kind) this.counts[kind] = (this.counts[kind] ?? 0) + 1;
  }

  note(what, ...details) {
    this.count(what);
    this.trace.push(`${this.#time.elapsed} ${what} ${details.join(' ')}`);
  }

  broken(promise, message) {
    this.violations.push(`${promise}: ${message}`);
    this.note('VIOLATION', promise, message);
  }

  digest() {
    return createHash('sha256').update(this.trace.join('\n')).digest('hex');
  }

  /** The runs, as a list would show them. */
  get runs() {
    return [...this.durable.values()].map(({ summary }) => summary);
  }

  sent(runId, type) {
    return this.requests.filter((request) => request.runId === runId && request.type === type);
  }

  /** A person, or an approval's own rule, said yes to this value. */
  approve(runId, values) {
    for (const value of [values].flat()) this.#approved.push({ runId, value });
  }

  /** A check that passed read this value, or a judge or a person was shown it and said yes. */
  see(runId, value) {
    for (const word of wordsIn(value)) this.#seen.add(`${runId} ${word}`);
  }

  /** The fields of a value that hold a model's word which no gate has seen so far. */
  unseenFields(runId, value) {
    const isUnseen = (word) => !this.#seen.has(`${runId} ${word}`);
    return Object.keys(value ?? {}).filter((field) => wordsIn(value[field]).some(isUnseen));
  }

  committed(process, { summary, revision, seq, owner, patch }) {
    const { id, state, status } = summary;
    const before = this.durable.get(id);
    this.note('commit', process.name, id, `r${revision} seq ${seq} owner ${owner} ${status} ${state}`);
    if (revision !== (before?.revision ?? 0) + 1) {
      this.broken('stale', `${process.name} wrote revision ${revision} of ${id} over ${before?.revision}`);
    }
    this.durable.set(id, { revision, seq, owner, summary });
    // A worker that only reads that it has let the run go leaves such an effect to finish, as after a takeover.
    if (before?.owner && owner === null)
      for (const each of this.executions) if (each.runId === id && each.kind === 'once') each.released = true;
    if (before?.owner && before.owner !== process.name && before.owner !== owner) {
      this.note('takeover', id);
      for (const each of this.executions) {
        if (each.runId === id && each.process.name === before.owner && !each.recorded) each.stale = true;
      }
    }
    for (const [, number] of patch.matchAll(/receipt-(\d+)/g)) {
      const execution = this.executions[number];
      execution.recorded = true;
      // The late result of an effect is news about the world, whoever brings it.
      if (execution.stale && !execution.effect) this.broken('stale', `${execution.receipt} was written`);
    }
  }

  /** Records the start of a function or a call, and judges whether it was allowed. */
  begin(fields) {
    const { process, runId, key, kind, visit } = fields;
    const durable = this.durable.get(runId);
    const effect = kind === 'once' || kind === 'idempotent';
    const receipt = `receipt-${this.executions.length}`;
    const execution = { ...fields, effect, receipt, seq: durable?.seq ?? 0 };
    this.note(`begin ${kind}`, process.name, key, visit, receipt);

    if (!durable) this.broken('commit first', `${key} began before its run was stored`);
    else if (durable.owner !== process.name) {
      execution.revived = this.clockWentForwards && this.clockWentBack;
      if (!execution.revived)
        this.broken('stale', `${process.name} began ${key}, and the run's owner is ${durable.owner}`);
    }
    if (effect) execution.unseen = this.unseenFields(runId, fields.input);
    if (effect) this.#judgeEffect(execution);
    else if (
      !execution.revived &&
      this.executions.some((each) => each.recorded && isRepeat(each, execution))
    ) {
      this.broken('recorded', `${key} ran again after its result was stored`);
    }
    this.executions.push(execution);
    return execution;
  }

  #judgeEffect({ runId, key, visit, kind, input, irreversible, bound }) {
    const sameVisit = this.executions.filter((each) => each.effect && each.visit === visit);
    const earlier = sameVisit.filter((each) => each.input.nth === input.nth);
    // One that threw was not applied, so it begins afresh if a migration has changed its input.
    const wasMigrated = (each) => kind === 'once' && each.threw && each.input.amount !== input.amount;
    const lastUnder = (other) => earlier.findLast((each) => each.key === other);
    if (earlier.some((each) => each.key !== key && !wasMigrated(lastUnder(each.key)))) {
      this.broken('once', `${visit} began again under the new key ${key}`);
    }
    if (kind === 'once') {
      const settled = this.sent(runId, 'settle').filter((each) => each.key === key && !each.applied);
      // An effect that threw has said that it was not applied, and a person may retry its run.
      // A retry has no key, so one that the network repeats counts each time.
      const retries = this.sent(runId, 'retry').reduce((sum, { arrivals }) => sum + arrivals, 0);
      const retried = Math.min(earlier.filter(({ threw }) => threw).length, retries);
      if (earlier.length > settled.length + retried) this.broken('once', `${key} began twice`);
    }
    if (!irreversible) return;
    if (!this.#approved.some((each) => each.runId === runId && agrees(each.value, input, bound))) {
      this.broken('approval', `nobody approved ${JSON.stringify(input)}`);
    }
    if (sameVisit.length > earlier.length) this.broken('approval', `${visit} was approved once, paid twice`);
  }

  apply(execution) {
    const { key, kind, runId } = execution;
    const twice = kind === 'once' && this.executions.some((each) => each.key === key && each.applied);
    const misled = this.sent(runId, 'settle').some((each) => each.key === key && each.guessed);
    if (twice && !misled) this.broken('once', `${key} was applied twice`);
    execution.applied = true;
    this.note('applied', key);
  }
}
