import type { VNode } from 'preact';
import type { Finding } from '../../../src/core/finding.ts';
import { useReview } from '../api/workflow.ts';
import { Chart } from '../chart/chart.tsx';
import type { Pin } from '../chart/picture.tsx';
import { Section } from '../ui/section.tsx';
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

function pinsOf(findings: readonly Finding[]): Map<string, Pin> {
  return new Map(
    findings.map(({ state }) => {
      const own = findings.filter((finding) => finding.state === state);
      const tone = own.some(({ severity }) => severity === 'error') ? 'bad' : 'warn';
      const text = own.length > 1 ? `! ${own.length}` : '!';
      return [state, { text, tone, label: own.map(({ rule }) => rule).join(', ') }];
    }),
  );
}
