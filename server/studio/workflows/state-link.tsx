import type { ComponentChildren, VNode } from 'preact';
import { childrenAround } from '../../../src/core/chart-states.ts';
import { hrefWith, useRoute } from '../route.ts';

/** Picks a state on the chart, and opens the children that it lies in. */
export function StateLink({
  state,
  children,
  look,
}: {
  state: string;
  children?: ComponentChildren;
  look?: string;
}): VNode {
  const opened = useRoute().query.getAll('open');
  const open = opened.includes('*') ? opened : [...new Set([...opened, ...childrenAround(state)])];
  return (
    <a class={look} href={hrefWith({ state, open })}>
      {children ?? state}
    </a>
  );
}
