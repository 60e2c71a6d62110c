import { useState } from 'preact/hooks';
import type { Page } from '../../../src/core/engine.ts';
import type { Query } from '../route.ts';
import { api, get } from './client.ts';
import { type Resource, useLoaded } from './use-resource.ts';

const PAGE = 50;
const LARGEST_PAGE = 1000;
const REFRESH_MS = 3000;

/** `total` comes with the query `count`. */
type Counted<Item> = Page<Item> & { readonly total?: number };

type Pages<Item> = Resource<readonly Item[]> & {
  /** False while `data` is still that of the query before. */
  readonly isCurrent: boolean;
  readonly total?: number;
  /** Lengthens the list. Absent at its end. */
  readonly more?: () => void;
};

/** The first `size` items of a list, read again every few seconds. Without a `name` nothing is read. */
export function usePages<Item>(name: string | undefined, query: Query = {}, size = PAGE): Pages<Item> {
  const list = api([name ?? ''], query);
  const [asked, setAsked] = useState({ list, pages: 1 });
  const pages = asked.list === list ? asked.pages : 1;
  const count = pages * size;
  const { data, error } = useLoaded(
    name && `${count} ${list}`,
    async (_, signal): Promise<Counted<Item> & { list: string }> => {
      const items: Item[] = [];
      let next: string | null = null;
      let total: number | undefined;
      do {
        const paging = { limit: Math.min(count - items.length, LARGEST_PAGE), cursor: next ?? undefined };
        const page: Counted<Item> = await get(api([name ?? ''], { ...query, ...paging }), signal);
        items.push(...page.items);
        next = page.next;
        total = page.total;
      } while (next && items.length < count);
      return { items, next, total, list };
    },
    { everyMs: REFRESH_MS, keep: true },
  );
  const more = (): void => setAsked({ list, pages: pages + 1 });
  return {
    data: data?.items,
    isCurrent: data?.list === list,
    total: data?.total,
    error,
    more: data?.next ? more : undefined,
  };
}
