import type { VNode } from 'preact';
import { useReview } from '../api/workflow.ts';
import { Chart } from '../chart/chart.tsx';
import { Section } from '../ui/section.tsx';
import { pinsOf } from './findings.tsx';
import { Overview } from './overview.tsx';
import { StartForm } from './start-form.tsx';
import { StatePanel, type TabProps, useSelection } from './state-panel.tsx';

export function ChartTab({ workflow, layout, starting }: TabProps & { starting: boolean }): VNode {
  // The search holds up the server, which someone who came to start a run should not wait for.
  const review = useReview(layout.data && !starting ? workflow.name : undefined);
  const findings = review.data?.findings ?? [];
  return (
    <>
      <Chart layout={layout} pins={pinsOf(findings)} {...useSelection()} />
      <StatePanel workflow={workflow} layout={layout} findings={findings}>
        {starting ? (
          <Section title="Start a run">
            <StartForm workflow={workflow} />
          </Section>
        ) : (
          <Overview workflow={workflow} review={review} />
        )}
      </StatePanel>
    </>
  );
}
