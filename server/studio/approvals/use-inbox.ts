import { useRef } from 'preact/hooks';
import { type Data, isList, isRecord } from '../../../src/core/data.ts';
import { omittedBytes } from '../../../src/core/omitted.ts';
import type { Approval } from '../../../src/core/run.ts';
import type { ApiError } from '../api/client.ts';
import { usePages } from '../api/use-pages.ts';
import { exact } from '../ui/format.ts';

const PAGE = 250;

/** As they are in the address. An empty one filters nothing. */
export type InboxFilter = { readonly [name in 'search' | 'workflow' | 'order' | 'all']: string };

type InboxList = {
  readonly approvals?: readonly Approval[];
  readonly error?: ApiError;
  /** How many are open, whatever the search and the workflow. */
  readonly total?: number;
  readonly workflows: readonly string[];
  readonly more?: () => void;
};

/** Values may be encrypted in the store, so the server searches keys and labels, and the values are searched here. */
export function useInbox({ search, workflow, order, all }: InboxFilter): InboxList {
  const text = search.trim();
  const common = { omit: 'true', all: all && 'true' };
  const needsAll = text !== '' || workflow !== '' || order === 'newest';
  const query = { ...common, count: 'true', order: order === 'deadline' ? order : undefined };
  const { data, error, total, more } = usePages<Approval>('approvals', query, needsAll ? Infinity : PAGE);
  const found = usePages<Approval>(text ? 'approvals' : undefined, { ...common, search: text }, Infinity);
  const ids = new Set(found.isCurrent ? found.data?.map(({ id }) => id) : []);
  const matching = data?.filter(
    (approval) =>
      (workflow === '' || approval.workflow === workflow) &&
      (text === '' || ids.has(approval.id) || holds(approval.input, text.toLowerCase())),
  );
  const isSearching = text !== '' && matching?.length === 0 && !(found.isCurrent && found.data);
  return {
    approvals: isSearching ? undefined : order === 'newest' ? matching?.toReversed() : matching,
    error: error ?? found.error,
    total,
    workflows: [...new Set([...(data ?? []).map((approval) => approval.workflow), workflow])]
      .filter(Boolean)
      .sort(),
    more,
  };
}

function holds(value: Data, text: string): boolean {
  if (typeof value === 'number')
    return [exact(value, 2), exact(value, 2).replaceAll(',', '')].some((each) => each.includes(text));
  // A short word is found by chance in any file's base64.
  if (typeof value === 'string') return !/^[\w+/=]{200}/.test(value) && value.toLowerCase().includes(text);
  const parts = isList(value) || (isRecord(value) && !omittedBytes(value)) ? Object.values(value) : [];
  return parts.some((part) => holds(part, text));
}

/**
 * The person's place in the list: the request that they last had open or, once that has left the list, the nearest one
 * after it. `next` is the same, but never the open one.
 */
export function usePlace(
  approvals: readonly Approval[] = [],
  id?: string,
): { place?: string; next?: string } {
  const onward = useRef<readonly string[]>([]);
  const ids = approvals.map((approval) => approval.id);
  if (id !== undefined && ids.includes(id)) onward.current = ids.slice(ids.indexOf(id));
  const listed = new Set(ids);
  const left = onward.current.filter((each) => listed.has(each));
  return { place: left[0], next: [...left, ...ids].find((each) => each !== id) };
}
