import type { VNode } from 'preact';
import type { ChartStep } from '../../../src/core/chart.ts';
import { formatDuration } from '../../../src/core/duration.ts';
import { fanOutLabel, stepCaption } from '../../../src/diagram/step-caption.ts';
import type { StepSchemas } from '../../routes/workflows.ts';
import { itemStep } from '../../../src/core/chart-states.ts';
import { count } from '../ui/format.ts';
import { Facts, Section } from '../ui/section.tsx';
import { Text } from '../ui/value.tsx';
import { SchemaSection } from './schema.tsx';

const ACCESS = { read: 'reads', write: 'writes', propose: 'only proposes' };

export function StepDetail({ step, schemas }: { step: ChartStep; schemas?: StepSchemas }): VNode {
  const item = itemStep(step);
  const { model, gate } = item;
  const why = step.why ?? item.why;
  return (
    <>
      <Section title={stepCaption(step, step.name).kind}>
        {why && <p class="why">{why}</p>}
        <Facts rows={factsOf(step, item)} />
      </Section>
      {model?.system && (
        <Section title="System prompt">
          <div class="well">
            <Text text={model.system} />
          </div>
        </Section>
      )}
      {model && (
        <Section title={gate === 'judge' ? 'Criteria' : 'Prompt'}>
          <div class={gate === 'judge' ? 'well' : 'well mono'}>
            <Text text={model.prompt} />
          </div>
        </Section>
      )}
      {model && model.tools.length > 0 && (
        <Section title="Tools">
          <Facts rows={Object.fromEntries(model.tools.map(({ name, access }) => [name, ACCESS[access]]))} />
        </Section>
      )}
      <SchemaSection title="Input" schema={schemas?.input} />
      <SchemaSection title="Output" schema={schemas?.output} />
    </>
  );
}

function factsOf(
  { fanOut, maxVisits, errors }: ChartStep,
  item: ChartStep,
): Record<string, string | false | undefined> {
  const { model, approval, effect, fallback, timeout, retries, child } = item;
  return {
    'Fan-out': fanOut && `${fanOutLabel(fanOut)}, ${fanOut.concurrency} at a time`,
    Workflow: child?.name,
    Model: model?.name,
    'Calls per invocation':
      model &&
      `at most ${model.maxCalls}, of ${count(model.maxTokens, 'output token')} each, besides probes in an outage`,
    Patience: model?.patience ? formatDuration(model.patience) : undefined,
    Effort: model?.effort,
    'Ends when': model?.loops && (model.until ? 'its own check passes' : 'the model says that it is done'),
    Plans: model?.plans && 'its output chooses the work that follows',
    Offline: model && (model.offline ? 'answers with its own function' : 'fails'),
    Fallback: fallback && stepCaption(fallback, fallback.model?.name).kind,
    Allows: approval?.covers.join(', '),
    Editable: approval?.editable.join(', '),
    Shows: approval?.shows?.join(', '),
    Signatures: approval?.count?.toString(),
    Eligible: approval?.eligible,
    Automatic: approval && (approval.auto ? 'when its rule holds' : 'never'),
    Expires:
      approval && (approval.expires === undefined ? 'never' : `after ${formatDuration(approval.expires)}`),
    'After a crash':
      effect && (effect.idempotent ? 'runs again, with the same key' : 'waits for a person to settle it'),
    'Once for': effect?.once,
    Unattended: effect?.unattended,
    Timeout: timeout !== undefined && formatDuration(timeout),
    Retries: retries > 0 && String(retries),
    Visits: maxVisits !== undefined && `at most ${maxVisits}`,
    'Own errors': errors.join(', '),
  };
}
