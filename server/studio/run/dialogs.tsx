import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Data, isRecord, own } from '../../../src/core/data.ts';
import { formatDuration } from '../../../src/core/duration.ts';
import type { Run, Wait } from '../../../src/core/run.ts';
import { api, freshKey, post } from '../api/client.ts';
import { useWorkflow } from '../api/workflow.ts';
import { invokeAt, type States } from '../../../src/core/chart-states.ts';
import { Fields } from '../form/fields.tsx';
import { toForm } from '../form/form-value.ts';
import { type Shape, shapeOf } from '../form/shape.ts';
import { useForm } from '../form/use-form.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Refusal } from '../ui/states.tsx';
import { BUDGET } from './budget.tsx';

type Props = { run: Run; onClose: () => void };

async function act({ run, onClose }: Props, action: string, body: Data, key?: string): Promise<void> {
  await post(api(['runs', run.id, action]), body, key);
  onClose();
}

const CANCEL = shapeOf({ type: 'object', properties: { reason: { type: 'string', maxLength: 200 } } });

export function CancelDialog(props: Props): VNode {
  const form = useForm(CANCEL);
  const [force, setForce] = useState(false);
  const cancel = (): void =>
    form.submit((value) => act(props, 'cancel', { ...(isRecord(value) && value), force }));
  return (
    <Dialog
      title="Cancel this run?"
      confirm="Cancel the run"
      danger
      busy={form.busy}
      onConfirm={cancel}
      onClose={props.onClose}
    >
      <p>Steps in flight are stopped, and the run ends as incomplete. What it has already done stays done.</p>
      <Fields {...form.fields} label="Reason" />
      <label class="tick-box">
        <input type="checkbox" checked={force} onChange={() => setForce(!force)} />
        Skip any compensation that the chart would do
      </label>
      <Refusal error={form.error} />
    </Dialog>
  );
}

export function RetryDialog(props: Props): VNode {
  const { error, budget } = props.run;
  const reached =
    error?.code === 'budget_exceeded' && isRecord(error.details) ? error.details.limit : undefined;
  const [name, label] = BUDGET.find(([each]) => each === reached) ?? [];
  const limit = name && budget.limits[name];
  const shape = shapeOf(name === 'time' ? { type: 'string', format: 'duration' } : { type: 'number' });
  const form = useForm(shape, name === 'time' ? formatDuration(limit ?? 0) : limit);
  const retry = (): void =>
    name
      ? form.submit((value) => act(props, 'retry', { budget: { [name]: value } }))
      : form.perform(() => act(props, 'retry', {}));
  return (
    <Dialog
      title="Retry this run?"
      confirm="Retry"
      busy={form.busy}
      onConfirm={retry}
      onClose={props.onClose}
    >
      <p>It goes on from the step that stopped it. Steps that had finished do not run again.</p>
      {name && <p class="well">{error?.message}</p>}
      {name && <Fields {...form.fields} label={`${label}: the new limit for the whole run`} />}
      <Refusal error={form.error} />
    </Dialog>
  );
}

export function EventDialog(props: Props): VNode {
  const { data, error } = useWorkflow(props.run.workflow);
  const shapeFor = (type: string): Shape => shapeOf(own(data?.events ?? {}, type) ?? null);
  return data || error ? <EventForm {...props} shapeFor={shapeFor} /> : <></>;
}

function EventForm({ shapeFor, ...props }: Props & { shapeFor: (type: string) => Shape }): VNode {
  const types = props.run.waitingFor.flatMap((wait) => (wait.type === 'event' ? wait.event : []));
  const [type, setType] = useState(types[0] ?? '');
  const [key] = useState(freshKey);
  const form = useForm(shapeFor(type));
  const choose = (chosen: string): void => {
    setType(chosen);
    form.fields.onChange(toForm(shapeFor(chosen)));
  };
  // For a wildcard such as `order.*`, the fields give the type.
  const send = (): void =>
    form.submit((value) => act(props, 'events', { type, ...(isRecord(value) && value) }, key));
  return (
    <Dialog title="Send an event" confirm="Send" busy={form.busy} onConfirm={send} onClose={props.onClose}>
      <label class="field">
        <span>Event</span>
        <select value={type} onChange={({ currentTarget }) => choose(currentTarget.value)}>
          {types.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      </label>
      <Fields {...form.fields} key={type} label="Fields" />
      <Refusal error={form.error} />
    </Dialog>
  );
}

type SettleProps = Props & { wait: Extract<Wait, { type: 'settlement' }> };

export function SettleDialog({ states, ...props }: SettleProps & { states: States }): VNode {
  const { data, error } = useWorkflow(props.run.workflow);
  const invoke = invokeAt(states, props.wait);
  // A fan-out's schema is that of all its results, not of the one effect.
  const schema = invoke && !invoke.step.fanOut ? own(data?.steps ?? {}, invoke.key)?.output : null;
  return data || error ? <SettleForm {...props} shape={shapeOf(schema ?? null)} /> : <></>;
}

function SettleForm({ wait, shape, ...props }: SettleProps & { shape: Shape }): VNode {
  const form = useForm(shape);
  const [applied, setApplied] = useState<boolean>();
  const [asked, setAsked] = useState(false);
  const send = (output?: Data): Promise<void> => act(props, 'settle', { id: wait.id, applied, output });
  const settle = (): void => {
    if (applied === undefined) setAsked(true);
    else if (applied) form.submit(send);
    else form.perform(send);
  };
  return (
    <Dialog
      title={`Was “${wait.step}” applied?`}
      confirm="Settle"
      busy={form.busy}
      onConfirm={settle}
      onClose={props.onClose}
    >
      <p>
        Look in the system that it writes to. Its idempotency key was{' '}
        <code class="whole">{wait.idempotencyKey}</code>.
      </p>
      {[true, false].map((answer) => (
        <label class="tick-box">
          <input
            type="radio"
            name="applied"
            checked={applied === answer}
            onChange={() => setApplied(answer)}
          />
          {answer ? 'Yes. Go on, with the output that it would have given' : 'No. Run it again'}
        </label>
      ))}
      <p class="problem" role="alert">
        {asked && applied === undefined && 'Choose yes or no.'}
      </p>
      {applied && <Fields {...form.fields} label="Output" />}
      <Refusal error={form.error} />
    </Dialog>
  );
}
