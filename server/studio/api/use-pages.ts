import { useState } from 'preact/hooks';
import type { Page } from '../../../src/core/engine.ts';
import type { Query } from '../route.ts';
import { api, get } from './client.ts';
import { type Resource, useLoaded } from './use-resource.ts';

const PAGE = 50;
const LARGEST_PAGE = 1000;
const REFRESH_MS = 3000;

/** A list that stays current. `more` lengthens it, and is absent at its end. */
export function usePages<Item>(
  name: string,
  query: Query = {},
): Resource<readonly Item[]> & { readonly more?: () => void } {
  const list = api([name], query);
  const [asked, setAsked] = useState({ list, count: PAGE });
  const count = asked.list === list ? asked.count : PAGE;
  const { data, error } = useLoaded(
    `${count} ${list}`,
    async (_, signal): Promise<Page<Item>> => {
      const items: Item[] = [];
      let next: string | null = null;
      do {
        const paging = { limit: Math.min(count - items.length, LARGEST_PAGE), cursor: next ?? undefined };
        const page: Page<Item> = await get(api([name], { ...query, ...paging }), signal);
        items.push(...page.items);
        next = page.next;
      } while (next && items.length < count);
      return { items, next };
    },
    { everyMs: REFRESH_MS, keep: true },
  );
  const more = (): void => setAsked({ list, count: count + PAGE });
  return { data: data?.items, error, more: data?.next ? more : undefined };
}
