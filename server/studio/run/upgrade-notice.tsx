import type { VNode } from 'preact';
import type { Chart } from '../../../src/core/chart.ts';
import { field } from '../../../src/core/data.ts';
import type { Entry } from '../../../src/core/log.ts';
import { hrefWith } from '../route.ts';
import { Notice } from '../ui/states.tsx';

type Props = { readonly past: readonly Entry[]; readonly charts: ReadonlyMap<string, Chart> };

/** Says that a run has been under more than one chart, and no more than the charts show. */
export function UpgradeNotice({ past, charts }: Props): VNode | null {
  const upgrades = past.filter((each) => each.type === 'run.upgraded');
  const last = upgrades.at(-1);
  if (!last) return null;
  const isTextOnly = upgrades.every(({ from, to, migrated }) => {
    const [before, after] = [charts.get(from), charts.get(to)];
    return !migrated && before && after && outline(before) === outline(after);
  });
  return (
    <Notice tone="info" icon="clock">
      {isTextOnly
        ? 'This run has been under charts with the same states and steps. Their code may have been edited, or only built another way, as by a bundler.'
        : 'The workflow changed during this run. Its earlier path is drawn where this chart still has it, and met no guard or step that was added since.'}{' '}
      <a href={hrefWith({ at: last.seq - 1, step: undefined })}>See the earlier chart</a>
    </Notice>
  );
}

/** A chart and its children, without the source text of their guards. */
function outline(chart: Chart): string {
  return JSON.stringify(chart, (key, value: unknown) => {
    if (key === 'hash') return undefined;
    return key === 'guard' ? (field(value, 'name') ?? '') : value;
  });
}
