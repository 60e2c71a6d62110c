import { type Data, equal, isList } from '../../core/data.ts';
import { ELEMENTS, leafPaths } from '../../core/leaves.ts';
import type { Ended } from '../../core/step.ts';
import type { Invocation } from '../state.ts';
import type { Transaction } from '../transaction.ts';
import { markCopiesSeen } from './seen.ts';
import { authorsOf, partsOf, type Taint, union, unseenLeaves, type OriginPart } from './taint.ts';

const MAX_PATHS = 200;
const RESULT = `.results${ELEMENTS}`;
const FAILURE = `.failures${ELEMENTS}`;

/** An element has an origin of its own, so that a gate that sees one item does not vouch for the others. */
export function elementTaint(list: Taint, index: number | string): OriginPart | undefined {
  if (!list || !('origin' in list)) return undefined;
  if (list.origin.label) return list;
  const { id, from, models, seen } = list.origin;
  return { origin: { id: `${id}${list.path}[${index}]`, from, models, seen }, path: list.path + ELEMENTS };
}

/** Adds an item that has ended to its fan-out's summary. */
export function addItem(tx: Transaction, item: Invocation, ended: Ended, taint: Taint): void {
  const fanOut = tx.invocations.get(item.parent?.id ?? 0);
  if (!fanOut.taint && !taint) return;
  const index = Number(item.parent?.slot);
  const element = elementTaint(fanOut.taint, index);
  // Gates inside the item have marked its own copy of the element.
  const marked = partsOf(item.input, item.taint).find(({ origin }) => origin.id === element?.origin.id);
  const given = isList(fanOut.input) ? fanOut.input[index] : undefined;
  const [row, key, value] =
    ended.type === 'value' ? [RESULT, '.output', ended.value] : [FAILURE, '.error', ended.failure];
  const parts = [
    ...partsOf(given, element && { ...element, origin: marked?.origin ?? element.origin }, `${row}.item`),
    ...partsOf(value, taint, row + key),
  ].map((part) => ({ ...part.origin, paths: unseenLeaves(part).map((leaf) => part.at + leaf) }));
  const unseen = parts.filter(({ paths }) => paths.length > 0);
  if (unseen.length === 0) return;

  const before = fanOut.items ?? { from: [], models: [], unseen: [] };
  const paths =
    before.unseen[0] === '' ? before.unseen : union(before.unseen, ...unseen.map((each) => each.paths));
  const items = { ...authorsOf([before, ...unseen]), unseen: paths.length > MAX_PATHS ? [''] : paths };
  if (!equal(items, fanOut.items)) tx.invocations.update(fanOut.id, { items });
}

/** The taint of a fan-out's output. What a gate saw in every item has now been seen in the list too. */
export function fanOutTaint(tx: Transaction, fanOut: Invocation, output: Data): Taint {
  const { items, taint, input } = fanOut;
  const isSeen = (path: string): boolean => !items?.unseen.some((each) => each === '' || each === path);
  if (taint && 'origin' in taint && isList(input)) {
    const inEvery = leafPaths(input).filter((path) =>
      [RESULT, FAILURE].every((row) => isSeen(`${row}.item${path.slice(ELEMENTS.length)}`)),
    );
    if (input.length > 0)
      markCopiesSeen(tx, fanOut, new Map([[taint.origin.id, inEvery.map((path) => taint.path + path)]]));
  }
  if (!items) return undefined;
  return {
    origin: { id: tx.newOrigin(), ...authorsOf([items]), seen: leafPaths(output).filter(isSeen) },
    path: '',
  };
}
