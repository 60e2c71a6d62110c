import { type Data, type DataRecord, equal, isList, isRecord, own, put } from '../../core/data.ts';
import { append, copiedByName, fieldsIn, rearranged, type Tainted } from './copies.ts';
import { ownKeys } from './keys.ts';
import { type Call, type Read, watchReads } from './reads.ts';
import type { Source } from './source.ts';
import { deriver, fieldTaint, type NewId, type Part, recordTaint, type Taint } from './taint.ts';

/*
 * Taints the result of one of a chart's functions, such as an `assign` or an `input`. They are pure, so it
 * is run again to observe it, and its real result is never touched:
 *
 * 1. on proxies, to learn what it reads;
 * 2. on a probe, in which those values are changed, to tell a copy from a value that happens to be equal.
 *    Only a function that is sure to end on other values gets this.
 *
 * A copy keeps its taint. Anything else is computed from all the unseen values that were read.
 */

export function traceCall(call: Call, source: Source, newId: NewId): Taint {
  const { args, result, run } = call;
  if (!args.taint || result === undefined) return undefined;
  const whole = typeof result === 'object' && result !== null && findObject(args, result, 3);
  if (whole) return whole.taint;

  const { reads, embedded } = watchReads(call);
  const used = [...reads, ...embedded];
  const [only] = used;
  if (only?.path && used.length === 1 && equal(only.value, result)) return only.taint;
  const unseen = unseenIn(reads);
  const given = used.filter(({ path }) => path);
  if (unseen.length === 0 && ![...given, ...embedded].some(({ taint }) => taint)) return undefined;

  const probe = source.isBounded ? makeProbe(args.value, given, result) : undefined;
  const probed = probe && attempt(run, probe.args);
  const all = unseenIn(used);
  // The function is not safe to probe, or could not cope, as when it parses a value. Names and values must do.
  if (!probe || probed === undefined || isRecord(probed) !== isRecord(result)) {
    const fields = given.flatMap((each) => fieldsIn(each, each.path?.at(-1)));
    const moved = isRecord(result) && used.every(({ path }) => path) ? rearranged(fields, result) : null;
    return moved === null ? copiedByName(fields, all, result, newId, ownKeys(source, args), source) : moved;
  }

  const derive = deriver(unseen, newId);
  const deriveFromAll = deriver(all, newId);
  const passedOn = new Set(embedded.map(({ value }) => value));
  const keysRead = new Set(given.flatMap(({ path = [] }) => path));
  // The probe shows most keys that are made of a value, but not one such as `iban.slice(0, 2)`.
  const isDoubtfulKey = (key: string): boolean =>
    unseen.length > 0 && !source.hasKey(key) && !keysRead.has(key);
  // A comparison may flip in the probe just as a boolean does, so the source must confirm a boolean's new name.
  const isNamed = ({ path = [] }: Read, name = ''): boolean =>
    [path.at(-1), ...source.renames(path.at(-1) ?? '')].includes(name);
  const visit = (value: Data, changed: Data, name?: string): Taint => {
    const copy = probe.originalOf(value, changed, name ?? '');
    if (name !== undefined && copy?.path?.at(-1) !== name && isDoubtfulKey(name)) return deriveFromAll();
    if (copy && (typeof value !== 'boolean' || isNamed(copy, name))) return copy.taint;
    if (passedOn.has(value)) return deriveFromAll();
    if (isRecord(value) && Object.keys(value).length > 0)
      return recordTaint(value, (key) =>
        visit(value[key], isRecord(changed) ? own(changed, key) : undefined, key),
      );
    if (source.isConstant(name ?? '', value) && equal(value, changed)) return undefined;
    // A list may hold records that were passed on unread.
    return isList(value) ? deriveFromAll() : derive();
  };
  return visit(result, probed);
}

function unseenIn(reads: readonly Read[]): Part[] {
  const parts: Part[] = [];
  for (const { unseen } of reads) for (const part of unseen) parts.push(part);
  return parts;
}

/** Most functions hand on `context`, `event.output` or `event.output.value` as it is. */
function findObject({ value, taint }: Tainted, object: Data, depth: number): Tainted | undefined {
  if (value === object) return { value, taint };
  if (depth === 0 || !isRecord(value)) return undefined;
  for (const key of WRAPPERS) {
    const inner = own(value, key);
    const found = inner && findObject({ value: inner, taint: fieldTaint(taint, key) }, object, depth - 1);
    if (found) return found;
  }
  return undefined;
}

const WRAPPERS = ['context', 'event', 'input', 'output', 'value'];

function attempt(run: Call['run'], args: DataRecord): Data {
  try {
    // It is only compared, and `equal` takes anything.
    return run(args) as Data;
  } catch {
    return undefined;
  }
}

type Probe = {
  readonly args: DataRecord;
  /** The argument that a part of the result is a copy of, given what stands there in the probe's result. */
  readonly originalOf: (value: Data, changed: Data, name: string) => Read | undefined;
};

/** Changes each unseen value that was read, and each other one that the result may be a copy of. */
function makeProbe(original: DataRecord, sources: readonly Read[], result: Data): Probe {
  const inResult = new Set<Data>();
  const collect = (value: Data): void => {
    if (isRecord(value)) for (const key of Object.keys(value)) collect(value[key]);
    else inResult.add(value);
  };
  collect(result);

  const args = { ...original };
  const copies = new Set<Data>([args]);
  const byProbe = new Map<Data, Read[]>();
  const byName = new Map<string, { readonly source: Read; readonly probe: Data }[]>();
  for (const [index, source] of sources.entries()) {
    const { value, path = [], unseen } = source;
    if (value === undefined || (typeof value !== 'object' && unseen.length === 0 && !inResult.has(value)))
      continue;
    const name = path.at(-1) ?? '';
    const holder = path.slice(0, -1).reduce(writable, args);
    const probe = isRecord(value)
      ? writable(holder, name)
      : changedValue(value, index + 1, unseen.length > 0);
    if (!isRecord(value)) put(holder, name, probe);
    append(byProbe, probe, source);
    append(byName, name, { source, probe });
  }

  function writable(holder: Record<string, Data>, key: string): Record<string, Data> {
    const inner = holder[key];
    if (!isRecord(inner) || copies.has(inner)) return isRecord(inner) ? inner : {};
    const copy = { ...inner };
    copies.add(copy);
    put(holder, key, copy);
    return copy;
  }

  const originalOf: Probe['originalOf'] = (value, changed, name) => {
    const [only, other] = byProbe.get(changed) ?? [];
    if (only && !other) return equal(only.value, value) ? only : undefined;
    // Flipped booleans are alike, and a cloned list or Date is another object, so these go by name.
    if (isRecord(value) || (isList(value) && value.length === 0)) return undefined;
    const [namesake, second] = (byName.get(name) ?? []).filter(
      ({ source, probe }) => equal(probe, changed) && equal(source.value, value),
    );
    return second ? undefined : namesake?.source;
  };
  return { args, originalOf };
}

/** Another value that can be recognised. It has the same type where it can, so that the function still works. */
function changedValue(value: Data, n: number, unseen: boolean): Data {
  if (typeof value === 'string') return `${value}~${n}`;
  // An odd step, or `value % 2` would not show it.
  if (typeof value === 'number') return value + 1_000_003 * (2 * n - 1);
  if (value instanceof Date) return new Date(value.getTime() + 1_000_003 * n);
  if (isList(value)) return [...value];
  // With an object for one side of `trusted && unseen`, and the other flipped, neither passes for a copy.
  return unseen && typeof value === 'boolean' ? !value : { probe: n };
}
