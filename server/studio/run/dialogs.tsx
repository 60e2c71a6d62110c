import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Data, isRecord, own } from '../../../src/core/data.ts';
import { formatDuration } from '../../../src/core/duration.ts';
import type { Entry } from '../../../src/core/log.ts';
import type { Run, Wait } from '../../../src/core/run.ts';
import { Shape } from '../../../src/core/shape.ts';
import { api, ApiError, post } from '../api/client.ts';
import { useWorkflow } from '../api/workflow.ts';
import { invokeAt, type States } from '../../../src/core/chart-states.ts';
import { Fields } from '../form/fields.tsx';
import { InDoubt } from '../form/in-doubt.tsx';
import { useForm } from '../form/use-form.ts';
import { useKey } from '../form/use-key.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Refusal } from '../ui/states.tsx';
import { PlainValue } from '../values/plain-value.tsx';
import { BUDGET } from './budget.tsx';

type Props = { run: Run; onClose: () => void };

async function act({ run, onClose }: Props, action: string, body: Data): Promise<void> {
  await post(api(['runs', run.id, action]), body);
  onClose();
}

const CANCEL = Shape.of({ type: 'object', properties: { reason: { type: 'string', maxLength: 200 } } });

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
  const shape = Shape.of(name === 'time' ? { type: 'string', format: 'duration' } : { type: 'number' });
  const form = useForm(shape, { initial: name === 'time' ? formatDuration(limit ?? 0) : limit });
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
  // As they were when it opened: after a lost answer the run may have gone on, and the same event is sent again.
  const [types] = useState(() =>
    props.run.waitingFor.flatMap((wait) => (wait.type === 'event' ? wait.event : [])),
  );
  const [type, setType] = useState(types[0] ?? '');
  if (!data && !error) return <></>;
  return (
    <EventForm {...props} key={type} type={type} shape={Shape.of(own(data?.events ?? {}, type))}>
      <label class="field">
        <span>Event</span>
        <select value={type} onChange={({ currentTarget }) => setType(currentTarget.value)}>
          {types.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      </label>
    </EventForm>
  );
}

type EventProps = Props & { type: string; shape: Shape; children: VNode };

function EventForm({ run, type, shape, onClose, children }: EventProps): VNode {
  const draft = `event ${run.id} ${type}`;
  const form = useForm(shape, { draft });
  const key = useKey(draft);
  const send = async (value: Data): Promise<void> => {
    if (value !== undefined && !isRecord(value)) {
      const issues = [{ path: '', message: 'The fields of an event are an object, such as { "id": 17 }.' }];
      throw new ApiError('invalid_input', 'The event is not valid.', { issues });
    }
    // For a wildcard such as `order.*`, the fields give the type.
    await key.post(api(['runs', run.id, 'events']), { type, ...value });
    onClose();
  };
  return (
    <Dialog
      title="Send an event"
      confirm="Send"
      busy={form.busy}
      onConfirm={() => form.submit(send)}
      onClose={onClose}
    >
      {children}
      <Fields {...form.fields} label="Fields" />
      <InDoubt what="event" form={form} sent={key} />
    </Dialog>
  );
}

type SettleProps = Props & { wait: Extract<Wait, { type: 'settlement' }>; entries: readonly Entry[] };

export function SettleDialog({ states, ...props }: SettleProps & { states: States }): VNode {
  const { data, error } = useWorkflow(props.run.workflow);
  const invoke = invokeAt(states, props.wait);
  const step = invoke && own(data?.steps ?? {}, invoke.key);
  const { input, givenOutput } = step?.each ?? step ?? {};
  return data || error ? (
    <SettleForm {...props} input={Shape.of(input)} output={Shape.of(givenOutput)} />
  ) : (
    <></>
  );
}

/** The entry with which the uncertain effect started, which has its input. */
function startOf({ wait, entries }: SettleProps): Extract<Entry, { type: 'step.started' }> | undefined {
  const cutOff = entries
    .filter((entry) => entry.type === 'effect.uncertain')
    .find(({ id }) => id === wait.id);
  return entries
    .filter((entry) => entry.type === 'step.started')
    .findLast(({ invocation }) => invocation === cutOff?.invocation);
}

const ANSWERS = {
  now: { yes: 'Yes. Go on, with the output that it would have given', no: 'No. Run it again' },
  on_retry: {
    yes: 'Yes. Record its output. The run is stopped, and goes on only if it is retried',
    no: 'No. Record that. The run is stopped, and runs it again only if it is retried',
  },
  never: {
    yes: 'Yes. Record its output. The run has left this step, and does not go on from it',
    no: 'No. Record that. The run has left this step, and does not run it again',
  },
} as const;

function SettleForm({
  input,
  output: shape,
  ...props
}: SettleProps & { input: Shape; output: Shape }): VNode {
  const { wait } = props;
  const started = startOf(props);
  const form = useForm(shape, { draft: `settlement ${wait.id}` });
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
      title={`Was “${wait.step}” applied${wait.item?.length ? ` for item ${wait.item.join(', ')}` : ''}?`}
      confirm="Settle"
      busy={form.busy}
      onConfirm={settle}
      onClose={props.onClose}
    >
      {started && (
        <div class="well stack tight">
          <strong>It was given</strong>
          <PlainValue value={started.input} shape={input} brief />
        </div>
      )}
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
          {ANSWERS[wait.resumes ?? 'now'][answer ? 'yes' : 'no']}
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
