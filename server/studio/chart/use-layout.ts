import type { Layout } from '../../../src/diagram/geometry.ts';
import { api, get } from '../api/client.ts';
import { type Resource, useLoaded } from '../api/use-resource.ts';
import { useRoute } from '../route.ts';

/** The layout of a workflow or a run, with the children opened that the address names. */
export function useLayout(owner: readonly string[] | undefined, hash?: string): Resource<Layout> {
  const open = useRoute().query.getAll('open');
  const { data, error } = useLoaded(
    owner && api([...owner, 'diagram'], { format: 'layout', open, hash }),
    async (url, signal) => ({ hash, layout: await get<Layout>(url, signal) }),
    { keep: true },
  );
  // It is kept while a child opens. Another chart's would get this one's path drawn on it.
  return { data: data?.hash === hash ? data?.layout : undefined, error };
}
