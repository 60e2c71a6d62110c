import type { VNode } from 'preact';
import { useMay } from '../api/caller.ts';
import { useWorkflow } from '../api/workflow.ts';
import { useLayout } from '../chart/use-layout.ts';
import { PathsTab } from '../paths/paths-tab.tsx';
import { WalkTab } from '../paths/walk-tab.tsx';
import { href, useRoute } from '../route.ts';
import { Icon } from '../ui/icon.tsx';
import { Tabs, useTitle } from '../ui/page.tsx';
import { Pending } from '../ui/states.tsx';
import { ChartTab } from './chart-tab.tsx';

const TABS = { '': 'Overview', paths: 'Paths', walk: 'Step by hand' };

export function WorkflowView({ name }: { name: string }): VNode {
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
        {tab === 'paths' ? (
          <PathsTab workflow={workflow} layout={layout} />
        ) : tab === 'walk' ? (
          <WalkTab workflow={workflow} layout={layout} />
        ) : (
          <ChartTab workflow={workflow} layout={layout} starting={tab === 'start'} />
        )}
      </div>
    </div>
  );
}
