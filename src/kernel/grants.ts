import { type Data, equal, isList, isRecord, own } from '../core/data.ts';
import type { Failure } from '../core/failure.ts';
import type { Grant, Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';

/** An approval allows each effect that it covers to run once. */
export function addGrants(tx: Transaction, frame: number, names: readonly string[], value: Data): void {
  const grants = [...new Set(names)].map((covers) => ({ frame, covers, value, usedBelow: 0, used: [] }));
  if (grants.length > 0) tx.run.grants = [...tx.run.grants, ...grants];
}

/** Consumes a grant for an irreversible effect, or says why there is none. */
export function useGrant(tx: Transaction, effect: Invocation): Failure | undefined {
  const { lineage } = tx.frames.get(effect.frame);
  const around = invocationsAround(tx, effect);
  let mismatch: string | undefined;

  for (const grant of tx.run.grants.toReversed()) {
    const named = around.some(({ step, frame }) => step === grant.covers && frame >= grant.frame);
    if (!named || !lineage.includes(grant.frame)) continue;

    const item = around.findLast(({ parent, frame }) => parent && frame >= grant.frame)?.parent;
    const values = item && isList(grant.value) ? elements(grant.value, effect.input) : [grant.value];
    const fits = (index: number): boolean =>
      index >= grant.usedBelow &&
      index < values.length &&
      difference(values[index], effect.input) === undefined &&
      !grant.used.includes(index);
    // Items nearly always come in the approved order.
    const index =
      item && fits(Number(item.slot)) ? Number(item.slot) : values.findIndex((_, each) => fits(each));
    if (index >= 0) return consume(tx, grant, index, values.length);

    mismatch ??=
      values.length === 1
        ? difference(values[0], effect.input)
        : 'no unused element of the approved list equals this one';
  }
  const why = mismatch ?? `no approval that covers "${effect.step}" was given, or it is used up`;
  return { code: 'not_approved', message: `"${effect.step}" is irreversible and did not run: ${why}.` };
}

function consume(tx: Transaction, grant: Grant, index: number, count: number): undefined {
  const spent = new Set([...grant.used, index]);
  let { usedBelow } = grant;
  while (spent.delete(usedBelow)) usedBelow++;
  tx.run.grants = tx.run.grants.flatMap((each) =>
    each !== grant ? each : usedBelow < count ? { ...grant, usedBelow, used: [...spent] } : [],
  );
  return undefined;
}

/** The effect itself, then each fan-out and child around it. */
function invocationsAround(tx: Transaction, invocation: Invocation): Invocation[] {
  const outer = tx.invocations.find(invocation.parent?.id ?? invocation.frame);
  return outer ? [invocation, ...invocationsAround(tx, outer)] : [invocation];
}

// So that each item of a fan-out does not read the whole approved list.
const flattened = new WeakMap<readonly Data[], readonly Data[]>();

/** Nested fan-outs are approved as nested arrays. */
function elements(approved: readonly Data[], input: Data): readonly Data[] {
  if (isList(input)) return approved;
  const flat =
    flattened.get(approved) ??
    approved.flatMap((element) => (isList(element) ? elements(element, input) : [element]));
  flattened.set(approved, flat);
  return flat;
}

/** Why `input` is not what was approved, if it is not. */
function difference(approved: Data, input: Data): string | undefined {
  if (!isRecord(approved) || !isRecord(input)) {
    return equal(approved, input) ? undefined : 'its input is not the approved value';
  }
  const shared = Object.keys(input).filter(
    (field) => input[field] !== undefined && own(approved, field) !== undefined,
  );
  if (shared.length === 0) return 'its input shares no field with the approved value';
  const changed = shared.filter((field) => !equal(approved[field], input[field]));
  return changed.length === 0 ? undefined : `${changed.join(', ')} differs from the approved value`;
}
