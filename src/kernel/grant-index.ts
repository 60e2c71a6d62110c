import { type Data, isList, isRecord, own } from '../core/data.ts';
import type { Grant } from './state.ts';
import type { Transaction } from './transaction.ts';

/*
 * Finds the grants that may concern one invocation, so that each item of a long fan-out does not read them all.
 * It only narrows: what it gives is always a superset, and the rules in grants.ts and use-grant.ts decide.
 * It is never stored, and is built again from a run's grants when that run is read.
 */

/** The grants of a group to look at. */
export type Narrow = (group: GrantGroup) => ReadonlySet<Grant>;

export const NO_GRANTS: ReadonlySet<Grant> = new Set();

/** A key reads no more of a value than this. Values that differ only further in are told apart by the rules. */
const KEY_DEPTH = 4;
const KEY_ITEMS = 8;
const KEY_CHARACTERS = 200;
/** Sorting most of a long list costs more than walking it, which often stops at the first grant. */
const MANY = 64;

/** Grants that differ only in their item and in the values of their fields. */
class GrantGroup {
  /** Stands for all of them in whatever they have in common. */
  readonly sample: Grant;
  readonly all = new Set<Grant>();
  readonly #byTerm = new Map<string, Set<Grant>>();

  constructor(sample: Grant) {
    this.sample = sample;
  }

  ofItem(item: readonly number[] | undefined): ReadonlySet<Grant> {
    return this.#byTerm.get(itemTerm(item)) ?? NO_GRANTS;
  }

  /** Includes each grant that has no field which differs from this value's. */
  agreeingWith(value: Data): ReadonlySet<Grant> {
    let fewest: ReadonlySet<Grant> = this.all;
    for (const [field] of partsOf(this.sample.value)) {
      const found = this.#withSame(value, field);
      if (found && found.size < fewest.size) fewest = found;
    }
    return fewest;
  }

  /** Includes each grant that is equal to this value in one of these fields. */
  sharing(value: Data, fields: readonly string[]): ReadonlySet<Grant> {
    if (!isRecord(this.sample.value)) return this.all;
    const found = fields.map((field) => this.#withSame(value, field) ?? NO_GRANTS);
    return found.length === 1 && found[0] ? found[0] : new Set(found.flatMap((grants) => [...grants]));
  }

  #withSame(value: Data, field: string): ReadonlySet<Grant> | undefined {
    const part = isRecord(value) ? own(value, field) : field === '' ? value : undefined;
    return part === undefined ? undefined : (this.#byTerm.get(fieldTerm(field, part)) ?? NO_GRANTS);
  }

  add(grant: Grant): void {
    this.all.add(grant);
    for (const term of termsOf(grant))
      this.#byTerm.set(term, (this.#byTerm.get(term) ?? new Set()).add(grant));
  }

  delete(grant: Grant): void {
    this.all.delete(grant);
    for (const term of termsOf(grant)) this.#byTerm.get(term)?.delete(grant);
  }
}

/** A value's present fields, or under an empty name the value. A list has none, as it may be used by the element. */
function partsOf(value: Data): (readonly [field: string, part: Data])[] {
  if (isList(value)) return [];
  const parts = isRecord(value) ? Object.entries(value) : [['', value] as const];
  return parts.filter(([, part]) => part !== undefined);
}

function termsOf({ by, value }: Grant): string[] {
  return [itemTerm(by?.item), ...partsOf(value).map(([field, part]) => fieldTerm(field, part))];
}

function itemTerm(item: readonly number[] | undefined): string {
  return `#${item?.join() ?? ''}`;
}

function fieldTerm(field: string, part: Data): string {
  return `.${field}=${keyOf(part, KEY_DEPTH)}`;
}

/** Values that are `equal` have the same key. */
function keyOf(value: Data, depth: number): string {
  if (typeof value === 'string') return value.length + value.slice(0, KEY_CHARACTERS);
  if (typeof value !== 'object' || value === null) return String(value);
  if (value instanceof Date) return String(value.getTime());
  if (depth === 0) return '';
  if (isList(value))
    return [value.length, ...value.slice(0, KEY_ITEMS).map((item) => keyOf(item, depth - 1))].join();
  return partsOf(value)
    .map(([field, part]) => `${field}:${keyOf(part, depth - 1)}`)
    .sort()
    .join();
}

function shapeOf({ covers, by, fields, asked, value }: Grant): string {
  const keys = isRecord(value) ? Object.keys(value) : isList(value);
  const present = partsOf(value).map(([field]) => field);
  return JSON.stringify([covers, by?.route, by?.within, fields, asked !== undefined, keys, present]);
}

class GrantIndex {
  /** By frame, and then by shape. */
  readonly #groups = new Map<number, Map<string, GrantGroup>>();
  /** Rises with a grant's place in the run's list. */
  readonly #ranks = new Map<Grant, number>();
  #count = 0;

  add(grant: Grant, rank = this.#count++): void {
    this.#ranks.set(grant, rank);
    this.#groupOf(grant).add(grant);
  }

  replace(grant: Grant, other: Grant | undefined): void {
    const rank = this.#ranks.get(grant);
    this.#ranks.delete(grant);
    this.#groupOf(grant).delete(grant);
    if (other) this.add(other, rank);
  }

  /** Oldest first. Undefined if it would be most of them. */
  select(frames: readonly number[], narrow: Narrow): Grant[] | undefined {
    const groups = frames.flatMap((frame) => [...(this.#groups.get(frame)?.values() ?? [])]);
    const found = groups.filter(({ all }) => all.size > 0).map(narrow);
    const count = found.reduce((sum, { size }) => sum + size, 0);
    if (count > MANY && count > this.#ranks.size / 4) return undefined;
    const rankOf = (grant: Grant): number => this.#ranks.get(grant) ?? 0;
    return found.flatMap((grants) => [...grants]).sort((a, b) => rankOf(a) - rankOf(b));
  }

  #groupOf(grant: Grant): GrantGroup {
    const groups = this.#groups.get(grant.frame) ?? new Map<string, GrantGroup>();
    const shape = shapeOf(grant);
    const group = groups.get(shape) ?? new GrantGroup(grant);
    this.#groups.set(grant.frame, groups.set(shape, group));
    return group;
  }
}

// An index moves on with the list, so a list whose change was discarded has none, and gets a new one.
const indexes = new WeakMap<readonly Grant[], GrantIndex>();

/** Those of the run's grants in these frames that `narrow` picks, and maybe others, oldest first. */
export function selectGrants(
  { run: { grants } }: Transaction,
  frames: readonly number[],
  narrow: Narrow,
): readonly Grant[] {
  if (grants.length === 0) return grants;
  let index = indexes.get(grants);
  if (!index) {
    indexes.set(grants, (index = new GrantIndex()));
    for (const grant of grants) index.add(grant);
  }
  return index.select(frames, narrow) ?? grants;
}

export function appendGrants(tx: Transaction, added: readonly Grant[]): void {
  const index = setGrants(tx, tx.run.grants.concat(added));
  for (const grant of added) index?.add(grant);
}

/** Without `other`, the grant is removed. */
export function replaceGrant(tx: Transaction, grant: Grant, other?: Grant): void {
  const { grants } = tx.run;
  const place = grants.indexOf(grant);
  setGrants(tx, other ? grants.with(place, other) : grants.toSpliced(place, 1))?.replace(grant, other);
}

function setGrants({ run }: Transaction, grants: readonly Grant[]): GrantIndex | undefined {
  const index = indexes.get(run.grants);
  indexes.delete(run.grants);
  if (index) indexes.set(grants, index);
  run.grants = grants;
  return index;
}
