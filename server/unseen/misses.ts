import { modelFamily } from '../../src/core/model-name.ts';
import { type Data, isRecord, own } from '../../src/core/data.ts';
import { eachLeaf, ELEMENTS } from '../../src/core/leaves.ts';
import type { Entry } from '../../src/core/log.ts';
import { memoize } from '../../src/core/memoize.ts';
import type { Run, Unseen } from '../../src/core/run.ts';
import { type Invocation, isAutomatic, LogReader } from '../../src/history/invocations.ts';

/*
 * Finds the gates that had an unseen value and did not count. The log does not say which of a gate's fields became
 * which of an effect's, so they are matched by value. Each remark is a fact from the log, and a value that cannot be
 * matched, such as one that was computed on the way, gets none.
 */

const MAX_MISSES = 3;

/** A leaf of a value. `key` is equal for two leaves that are taken to be the same. */
type Leaf = { readonly path: string; readonly key: string };

/** A short value, such as `true` or 1, recurs by chance, so it must also go by the same name. */
const DISTINCTIVE_LENGTH = 4;

function leavesOf(value: Data): Leaf[] {
  const leaves: Leaf[] = [];
  eachLeaf(value, (path, leaf) => {
    const text = JSON.stringify(leaf);
    const isDistinctive =
      leaf !== null && typeof leaf !== 'boolean' && text.replaceAll('"', '').length >= DISTINCTIVE_LENGTH;
    const name = isDistinctive ? '' : path.slice(path.lastIndexOf('.') + 1);
    leaves.push({ path: path.replace(/^\./, ''), key: `${name} ${text}` });
  });
  return leaves;
}

type Passed = Extract<Entry, { type: 'evidence' }>;

/** Where and how a gate had a leaf without seeing it. `seq` is that of the first time. */
type Miss = { readonly seq: number; readonly state: string; readonly judge?: string; readonly text: string };

/** What a log says of who wrote each leaf, which gates had it, and where it left. */
export class Misses {
  /** By state, what its effects were given. The output is under null. */
  readonly #exits = new Map<string | null, { readonly seq: number; readonly value: Data }[]>();
  /** By state, the leaves that its steps gave, and the models that they used. */
  readonly #written = new Map<string, Set<string>>();
  readonly #models = new Map<string, Set<string>>();
  /** By leaf, the first gate that saw it, and the gates that did not. */
  readonly #seen = new Map<string, Passed>();
  readonly #missed = new Map<string, Map<string, Miss>>();

  /** `authors` are the states of the model steps that will be asked about. */
  constructor(run: Run, log: readonly Entry[], authors: ReadonlySet<string>) {
    const reader = new LogReader();
    const approved = new Map<number, Data>();
    this.#exits.set(null, [{ seq: Infinity, value: run.output }]);
    for (const entry of log) {
      if (!('invocation' in entry)) continue;
      const { seq, state, invocation } = entry;
      const start = reader.read(entry);
      const { gate, effect } = start.traits;
      if (entry.type === 'step.started') {
        if (effect) memoize(this.#exits, state, () => []).push({ seq, value: entry.input });
      } else if (entry.type === 'model.called' || entry.type === 'model.answered') {
        memoize(this.#models, state, () => new Set()).add(modelFamily(entry.model));
      } else if (entry.type === 'approval.decided') {
        approved.set(invocation, entry.value);
      } else if (entry.type === 'evidence') {
        if (entry.kind === 'approval') this.#addApproval(entry, approved.get(invocation));
        else this.#addEvidence(entry, start);
      } else if (entry.type === 'step.failed' && entry.error.code === 'check_failed') {
        if (gate === 'check' || gate === 'judge')
          this.#missAll(start, seq, `The ${gate} in ${state} failed, and only one that passes counts.`);
      } else if (entry.type === 'step.finished') {
        if (authors.has(state))
          for (const { key } of leavesOf(entry.output))
            memoize(this.#written, state, () => new Set()).add(key);
        if (gate === 'approval' && isAutomatic(entry.output))
          this.#missAll(start, seq, `The approval in ${state} was automatic, and that sees nothing.`);
        if (gate === 'judge' && run.offline)
          this.#missAll(start, seq, `The judge in ${state} ran offline, and that sees nothing.`);
      }
    }
  }

  /** A person vouches for all but what they changed. */
  #addApproval(entry: Passed, approved: Data): void {
    const { seq, state, input } = entry;
    const kept = new Set(leavesOf(approved).map(({ key }) => key));
    for (const { path, key } of leavesOf(input)) {
      if (kept.has(key)) memoize(this.#seen, key, () => entry);
      else
        this.#miss(key, {
          seq,
          state,
          text: `The person in ${state} changed ${path}, but the old value went on.`,
        });
    }
  }

  #addEvidence(entry: Passed, start: Invocation): void {
    const { seq, state, kind, by, input, unseen } = entry;
    const unread = new Set(unseen);
    // A judge's entry holds only what its prompt showed.
    const had = leavesOf(input);
    for (const { path, key } of had) if (!unread.has(path)) memoize(this.#seen, key, () => entry);
    if (unread.size === 0) return;
    const shown = new Set(had.map(({ path }) => path));
    for (const { path, key } of leavesOf(start.input)) {
      if (!unread.has(path)) continue;
      const name = path || 'its input';
      const where = path.includes(ELEMENTS) ? ' in every item' : '';
      if (kind !== 'judge')
        this.#miss(key, {
          seq,
          state,
          text: `The check in ${state} was given ${name}, and did not read it${where}.`,
        });
      else {
        const text = shown.has(path)
          ? ownWork(state)
          : `The judge in ${state} was given ${name}, and its prompt did not show it${where}.`;
        this.#miss(key, { seq, state, judge: by && modelFamily(by), text });
      }
    }
  }

  #missAll({ state, input }: Invocation, seq: number, text: string): void {
    for (const { key } of leavesOf(input)) this.#miss(key, { seq, state, text });
  }

  #miss(key: string, miss: Miss): void {
    const misses = memoize(this.#missed, key, () => new Map<string, Miss>());
    memoize(misses, miss.text, () => miss);
  }

  of({ state, field, from }: Unseen): string[] {
    const texts = new Set<string>();
    const isWritten = ({ key }: Leaf): boolean => from.some((author) => this.#written.get(author)?.has(key));
    const isAuthor = (model: string): boolean => from.some((author) => this.#models.get(author)?.has(model));
    let lookalike: Passed | undefined;
    let hasUnseenLeaf = false;
    for (const { seq, value } of this.#exits.get(state) ?? []) {
      const leaves = leavesOf(field !== '' && isRecord(value) ? { [field]: own(value, field) } : value);
      const unseen = leaves.filter(({ key }) => (this.#seen.get(key)?.seq ?? Infinity) >= seq);
      if (unseen.length > 0) hasUnseenLeaf = true;
      else lookalike ??= leaves[0] && this.#seen.get(leaves[0].key);
      // Beside a model's own words, the other leaves may well be trusted ones.
      for (const { key } of leaves.some(isWritten) ? unseen.filter(isWritten) : unseen) {
        for (const miss of this.#missed.get(key)?.values() ?? []) {
          if (miss.seq > seq) continue;
          texts.add(miss.text);
          if (miss.judge && isAuthor(miss.judge)) texts.add(ownWork(miss.state));
        }
        const later = this.#seen.get(key);
        if (later && later.kind !== 'until')
          texts.add(`The ${later.kind} in ${later.state} came only afterwards.`);
      }
    }
    if (lookalike && !hasUnseenLeaf)
      return [
        `The gate in ${lookalike.state} saw the same contents, but this value was computed or written anew, and cannot be traced to it.`,
      ];
    return [...texts].slice(0, MAX_MISSES);
  }
}

function ownWork(state: string): string {
  return `The judge in ${state} is on the model that wrote it, and cannot vouch for its own work.`;
}
