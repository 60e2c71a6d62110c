import type { VNode } from 'preact';
import { useMay } from '../api/caller.ts';
import { useWorkflow } from '../api/workflow.ts';
import { useLayout } from '../chart/use-layout.ts';
import { PathsTab } from '../paths/paths-tab.tsx';
import { WalkTab } from '../paths/walk-tab.tsx';
import { ReportsTab } from '../reports/reports-tab.tsx';
import { href, useRoute } from '../route.ts';
import { Icon } from '../ui/icon.tsx';
import { Tabs, useTitle } from '../ui/page.tsx';
import { Pending } from '../ui/states.tsx';
import { ChartTab } from './chart-tab.tsx';
import { RefusedView, useRefused } from './refused.tsx';
import { StatsTab } from './stats-tab.tsx';
import { ValuesTab } from './values-tab.tsx';

const TABS = {
  '': 'Overview',
  values: 'Values',
  paths: 'Paths',
  walk: 'Step by hand',
  stats: 'Statistics',
  reports: 'Reports',
};
const VIEWS = new Map([
  ['values', ValuesTab],
  ['paths', PathsTab],
  ['walk', WalkTab],
  ['stats', StatsTab],
  ['reports', ReportsTab],
]);

export function WorkflowView({ name }: { name: string }): VNode {
  const refused = useRefused().find(({ workflow }) => workflow === name);
  return refused ? <RefusedView {...refused} /> : <LoadedView name={name} />;
}

function LoadedView({ name }: { name: string }): VNode {
  const { parts, query } = useRoute();
  const tab = parts[2] ?? '';
  const { data: workflow, error } = useWorkflow(name);
  const layout = useLayout(['workflows', name]);
  const mayRun = useMay('run');
  useTitle(name);
  if (!workflow || error?.code === 'workflow_not_found')
    return <Pending error={error} what="this workflow" />;

  const tabHref = (to: string): string =>
    href(['workflows', name, to].filter(Boolean), { open: query.getAll('open') });
  const Tab = VIEWS.get(tab);
  const tabs = Object.entries(TABS).map(([to, label]) => ({ label, href: tabHref(to), current: to === tab }));
  return (
    <div class="bench">
      <header class="bench-head with-tabs">
        <div class="heading">
          <h1>{name}</h1>
          <p class="muted">{workflow.description}</p>
        </div>
        {mayRun && tab !== 'start' && (
          <a class="button primary" href={tabHref('start')}>
            <Icon name="play" />
            Start a run
          </a>
        )}
        <Tabs
          label="Workflow"
          tabs={[...tabs, { label: 'Runs', href: href(['runs'], { workflow: name }), current: false }]}
        />
      </header>
      <div class={`bench-body tab-${tab}`}>
        {Tab ? (
          <Tab workflow={workflow} layout={layout} />
        ) : (
          <ChartTab workflow={workflow} layout={layout} starting={tab === 'start'} />
        )}
      </div>
    </div>
  );
}
