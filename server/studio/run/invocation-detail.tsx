import type { VNode } from 'preact';
import { formatDuration } from '../../../src/core/duration.ts';
import { stepCaption } from '../../../src/diagram/step-caption.ts';
import { invokeAt, type States } from '../../../src/core/chart-states.ts';
import { amend } from '../route.ts';
import { count, dollars, placeName, words } from '../ui/format.ts';
import { Detail, Facts, Section } from '../ui/section.tsx';
import { Notice } from '../ui/states.tsx';
import { Text, ValueSection } from '../ui/value.tsx';
import { InvocationIcon } from './history.tsx';
import { type Invocation, lastOf } from '../../../src/history/invocations.ts';
import { Transcript } from './transcript.tsx';

export function InvocationDetail({
  invocation,
  states,
  speech,
}: {
  invocation: Invocation;
  states: States;
  speech?: string;
}): VNode {
  const { status, ms, calls, tokens, usd, entries } = invocation;
  const step = invokeAt(states, invocation)?.step;
  const started = lastOf(invocation, 'step.started');
  const finished = status === 'finished' ? lastOf(invocation, 'step.finished') : undefined;
  const error = status === 'failed' ? lastOf(invocation, 'step.failed')?.error : undefined;
  const notes = (name: string): number =>
    entries.filter((entry) => entry.type === 'step.note' && entry.note === name).length;
  return (
    <Detail
      title={placeName(invocation)}
      icon={<InvocationIcon invocation={invocation} states={states} />}
      onClose={() => amend({ step: undefined })}
    >
      <Section title={step ? stepCaption(step, invocation.step).kind : invocation.step}>
        {step?.why && <p class="why">{step.why}</p>}
        <Facts
          rows={{
            Status: words(status),
            Time: ms !== undefined && formatDuration(ms),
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
      </Section>
      {started && <ValueSection title="Input" value={started.input} />}
      <Transcript entries={entries} speech={status === 'running' ? speech : undefined} />
      {finished && <ValueSection title="Output" value={finished.output} />}
      {error?.details !== undefined && <ValueSection title="Error details" value={error.details} />}
    </Detail>
  );
}
