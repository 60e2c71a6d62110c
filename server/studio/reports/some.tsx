import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { figure } from '../ui/format.ts';

type Props<Item> = { items: readonly Item[]; first: number; row: (item: Item) => VNode };

/** The first of a list that may have thousands, and more when they are asked for. */
export function Some<Item>({ items, first, row }: Props<Item>): VNode {
  const [limit, setLimit] = useState(first);
  return (
    <>
      <ul class="report-rows">
        {items.slice(0, limit).map((item) => (
          <li>{row(item)}</li>
        ))}
      </ul>
      {items.length > limit && (
        <button type="button" class="link" onClick={() => setLimit(limit * 5)}>
          Show more of {figure(items.length)}
        </button>
      )}
    </>
  );
}
