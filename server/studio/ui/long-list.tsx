import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useSize } from './use-size.ts';

const SPARE_ROWS = 12;

type Props<Item> = {
  label: string;
  items: readonly Item[];
  rowHeight: number;
  /** The index of the row to keep in view. */
  current?: number;
  row: (item: Item) => VNode;
};

/** Renders only the rows in and near view, so that ten thousand cost no more than fifty. */
export function LongList<Item>({ label, items, rowHeight, current, row }: Props<Item>): VNode {
  const box = useRef<HTMLDivElement>(null);
  const { height } = useSize(box);
  const [top, setTop] = useState(0);
  useLayoutEffect(() => {
    if (current === undefined || current < 0 || !box.current) return;
    const { scrollTop, clientHeight } = box.current;
    const y = current * rowHeight;
    box.current.scrollTop = Math.min(y, Math.max(scrollTop, y + rowHeight - clientHeight));
    setTop(box.current.scrollTop);
  }, [current, rowHeight]);

  const first = Math.max(0, Math.floor(top / rowHeight) - SPARE_ROWS);
  const last = Math.ceil((top + height) / rowHeight) + SPARE_ROWS;
  return (
    <div class="long-list" ref={box} onScroll={({ currentTarget }) => setTop(currentTarget.scrollTop)}>
      <ol aria-label={label} style={{ height: `${items.length * rowHeight}px` }}>
        {items.slice(first, last).map((item, offset) => (
          <li
            key={first + offset}
            aria-posinset={first + offset + 1}
            aria-setsize={items.length}
            style={{ top: `${(first + offset) * rowHeight}px`, height: `${rowHeight}px` }}
          >
            {row(item)}
          </li>
        ))}
      </ol>
    </div>
  );
}
