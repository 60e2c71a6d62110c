import { type Data, editedFields } from '../core/data.ts';
import type { Entry } from '../core/log.ts';
import { memoize } from '../core/memoize.ts';
import { type InvocationEntry, isAutomatic } from './invocations.ts';

/*
 * Counts of what a part of a log holds. They add up, so a worker stores them for the revisions that it has committed,
 * and `stats` need not read logs. The keys and the order of the counters are part of the storage format:
 *
 *   s<depth> <state>       the counters of `STEP`, for the steps that lie in that many fan-outs
 *   t <transition>         how often it was taken, with a child's prefix
 *   i <prefix>             how often that chart began
 *   e <state>\n<field>     how often people approved it with this field edited
 *
 * As text, each chart has two lines of JSON: its hash and the keys, and then the counters of each key.
 */

export const STEP = {
  started: 0,
  ended: 1,
  ms: 2,
  failed: 3,
  usd: 4,
  repairs: 5,
  automatic: 6,
  approved: 7,
  rejected: 8,
  expired: 9,
  edited: 10,
} as const;

/** Counters by key. Those at the end that are 0 are left out. */
export type Counts = Map<string, number[]>;

export class Tally {
  /** By the hash of the chart that the run was under. */
  readonly charts = new Map<string, Counts>();
  /** For each first line of text that was added, the counters that its keys stand for. */
  #shapes: Map<string, number[][]> | undefined;

  constructor(copied?: Tally) {
    for (const [chart, counts] of copied?.charts ?? [])
      for (const [key, row] of counts) this.#of(chart).set(key, [...row]);
  }

  /** Counts entries. `chart` is the one that the run is under after them. */
  count(entries: readonly Entry[], chart: string): this {
    if (entries.length === 0) return this;
    const upgrade = entries.find((entry) => entry.type === 'run.upgraded');
    let counts = this.#of(upgrade?.from ?? chart);
    /** The first release did not log what a person edited. */
    const asked = new Map<number, Data>();
    const own = entries.findLastIndex(({ type }) => type === 'run.forked');
    for (const entry of own < 0 ? entries : entries.slice(own)) {
      if (entry.type === 'run.upgraded') counts = this.#of(entry.to);
      else if (entry.type === 'transition') {
        if (entry.event === 'xstate.init') add(counts, `i ${entry.scope}`);
        for (const id of entry.taken) add(counts, `t ${entry.scope}${id}`);
      } else if ('invocation' in entry) countStep(counts, entry, asked);
    }
    return this;
  }

  /** Adds what `toString` wrote, or several of those with a line break between. */
  addText(text: string): this {
    const lines = text === '' ? [] : text.split('\n');
    for (let line = 0; line + 1 < lines.length; line += 2) {
      // Most runs of a workflow have the same keys, so those are parsed once.
      if ((this.#shapes ??= new Map()).size > 10_000) this.#shapes.clear();
      const totals = memoize(this.#shapes, lines[line] ?? '', () => {
        const [chart = '', ...keys]: string[] = JSON.parse(lines[line] ?? '');
        return keys.map((key) => memoize(this.#of(chart), key, () => []));
      });
      const rows: number[][] = JSON.parse(lines[line + 1] ?? '');
      rows.forEach((row, key) => row.forEach((amount, counter) => addTo(totals[key] ?? [], counter, amount)));
    }
    return this;
  }

  toString(): string {
    const lines = [...this.charts].flatMap(([chart, counts]) =>
      counts.size > 0
        ? [JSON.stringify([chart, ...counts.keys()]), JSON.stringify([...counts.values()])]
        : [],
    );
    return lines.join('\n');
  }

  #of(chart: string): Counts {
    return memoize(this.charts, chart, () => new Map());
  }
}

function add(counts: Counts, key: string): void {
  addTo(memoize(counts, key, noCounters), 0, 1);
}

function noCounters(): number[] {
  return [];
}

function addTo(row: number[], counter: number, amount: number): void {
  while (row.length <= counter) row.push(0);
  row[counter] = (row[counter] ?? 0) + amount;
}

function countStep(counts: Counts, entry: InvocationEntry, asked: Map<number, Data>): void {
  let row: number[] | undefined;
  const count = (counter: keyof typeof STEP, amount = 1): void => {
    row ??= memoize(counts, `s${entry.item?.length ?? 0} ${entry.state}`, noCounters);
    addTo(row, STEP[counter], amount);
  };
  switch (entry.type) {
    case 'step.started':
      return count('started');
    case 'step.finished':
    case 'step.failed':
      count('ended');
      if (entry.ms > 0) count('ms', entry.ms);
      if (entry.type === 'step.failed') count('failed');
      if (entry.type === 'step.failed' && entry.error.code === 'approval_expired') count('expired');
      // Other steps may give this too. `stats` reads the counter only where the chart has an approval.
      if (entry.type === 'step.finished' && isAutomatic(entry.output)) count('automatic');
      return;
    case 'model.answered':
    case 'model.failed':
      return count('usd', entry.usd);
    case 'step.note':
      return entry.note === 'repair' ? count('repairs') : undefined;
    case 'approval.requested':
      return void memoize(asked, entry.invocation, () => entry.input);
    case 'approval.decided': {
      if (entry.decision === 'reject') return count('rejected');
      count('approved');
      const fields = entry.edited ?? editedFields(asked.get(entry.invocation), entry.value);
      if (fields.length > 0) count('edited');
      for (const field of fields) add(counts, `e ${entry.state}\n${field}`);
      return;
    }
    default:
  }
}
