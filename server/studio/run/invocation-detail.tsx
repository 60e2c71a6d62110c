import type { VNode } from 'preact';
import { formatDuration } from '../../../src/core/duration.ts';
import { stepCaption } from '../../../src/diagram/step-caption.ts';
import type { ChartStep } from '../../../src/core/chart.ts';
import { amend } from '../route.ts';
import { count, dollars, placeName, words } from '../ui/format.ts';
import { Detail, Facts, Section } from '../ui/section.tsx';
import { Notice } from '../ui/states.tsx';
import { Text, ValueSection } from '../ui/value.tsx';
import { InvocationIcon } from './history.tsx';
import { type Forked, SourceLink } from './inherited.tsx';
import { type Invocation, lastOf } from '../../../src/history/invocations.ts';
import { Transcript } from './transcript.tsx';

type Props = {
  invocation: Invocation;
  step?: ChartStep;
  /** Given if the step ran in a fork's source. */
  source?: Forked;
  speech?: string;
  action: VNode;
};

export function InvocationDetail({ invocation, step, source, speech, action }: Props): VNode {
  const { status, ms, calls, tokens, usd, entries } = invocation;
  const started = lastOf(invocation, 'step.started');
  const finished = status === 'finished' ? lastOf(invocation, 'step.finished') : undefined;
  const error = status === 'failed' ? lastOf(invocation, 'step.failed')?.error : undefined;
  const notes = (name: string): number =>
    entries.filter((entry) => entry.type === 'step.note' && entry.note === name).length;
  return (
    <Detail
      title={placeName(invocation)}
      icon={<InvocationIcon invocation={invocation} step={step} />}
      onClose={() => amend({ step: undefined })}
    >
      <Section title={step ? stepCaption(step, invocation.step).kind : invocation.step}>
        {source && (
          <Notice tone="info" icon="fork">
            This happened in <SourceLink forked={source} />. The fork took its result, and did not do it
            again.
          </Notice>
        )}
        {step?.why && <p class="why">{step.why}</p>}
        <Facts
          rows={{
            Status: words(status),
            Time: ms !== undefined && !source && formatDuration(ms),
            Cost: calls > 0 && `${dollars(usd)} for ${count(calls, 'call')}, ${count(tokens, 'token')}`,
            Repairs: notes('repair') || false,
            'Tool calls': notes('tool') || false,
          }}
        />
        {error && (
          <Notice tone="bad" icon="failed">
            <strong>{error.code}</strong>
            <Text text={error.message} />
          </Notice>
        )}
        {action}
      </Section>
      {started && <ValueSection title="Input" value={started.input} />}
      <Transcript entries={entries} speech={status === 'running' ? speech : undefined} />
      {finished && <ValueSection title="Output" value={finished.output} />}
      {error?.details !== undefined && <ValueSection title="Error details" value={error.details} />}
    </Detail>
  );
}
