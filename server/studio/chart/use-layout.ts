import type { Layout } from '../../../src/diagram/geometry.ts';
import { api } from '../api/client.ts';
import { type Resource, useResource } from '../api/use-resource.ts';
import { useRoute } from '../route.ts';

/** The layout of a workflow or a run, with the children opened that the address names. */
export function useLayout(owner: readonly string[], hash?: string): Resource<Layout> {
  const open = useRoute().query.getAll('open');
  return useResource(api([...owner, 'diagram'], { format: 'layout', open, hash }), { keep: true });
}
