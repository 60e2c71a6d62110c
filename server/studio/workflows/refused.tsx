import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Proof } from '../../../src/check/report.ts';
import type { Layout } from '../../../src/diagram/geometry.ts';
import { api, get } from '../api/client.ts';
import { connection } from '../api/connection.ts';
import { useLoaded } from '../api/use-resource.ts';
import { Chart } from '../chart/chart.tsx';
import { useRoute } from '../route.ts';
import type { ServerStatus } from '../../service.ts';
import { useStore } from '../store.ts';
import { useTitle } from '../ui/page.tsx';
import { Section } from '../ui/section.tsx';
import { Findings, pinsOf } from './findings.tsx';
import { useSelection } from './state-panel.tsx';

type Refused = NonNullable<NonNullable<ServerStatus['loadError']>['refused']>;

/** The workflows that `keelson dev` read at the latest save, and cannot run. */
export function useRefused(): Refused {
  return useStore(connection).status?.loadError?.refused ?? [];
}

/** A refused workflow as it was saved, with the route to its first error, or to that of the picked state. */
export function RefusedView({ workflow, chart }: Refused[number]): VNode {
  const url = api(['workflows', workflow, 'refused'], { open: useRoute().query.getAll('open') });
  const { data, error } = useLoaded(`${chart} ${url}`, (_, signal) =>
    get<{ layout: Layout; findings: readonly Proof[] }>(url, signal),
  );
  const selection = useSelection();
  const findings = data?.findings ?? [];
  const routed = findings.filter(({ route }) => route);
  const drawn = routed.find(({ state }) => state === selection.selected) ?? routed[0];
  const overlay = useMemo(
    () => drawn && { taken: { transitions: drawn.route, active: [drawn.state] } },
    [drawn],
  );
  useTitle(workflow);
  return (
    <div class="bench">
      <header class="bench-head">
        <div class="heading">
          <div class="row">
            <h1>{workflow}</h1>
            <span class="badge bad">Refused</span>
          </div>
          <p class="muted">
            This is your latest save. It cannot run, and runs go on under the last version that loaded, if
            any.
          </p>
        </div>
      </header>
      <div class="bench-body">
        <Chart
          layout={{ data: data?.layout, error }}
          overlay={overlay}
          pins={pinsOf(findings)}
          {...selection}
        />
        <aside class="panel" aria-label="Details">
          <Section title="Findings">
            <Findings findings={findings} />
            {drawn && (
              <p class="muted">The chart marks the route that reaches {drawn.state} without approval.</p>
            )}
          </Section>
        </aside>
      </div>
    </div>
  );
}
