import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { invokeAt, statesOf } from '../../../src/core/chart-states.ts';
import type { ChartStep } from '../../../src/core/chart.ts';
import { type Data, isRecord, own } from '../../../src/core/data.ts';
import type { Entry } from '../../../src/core/log.ts';
import { placeLabel, REPEAT_OPTIONS, type Run } from '../../../src/core/run.ts';
import { Shape } from '../../../src/core/shape.ts';
import { type Invocation, lastOf, readLog } from '../../../src/history/invocations.ts';
import { visitsTo } from '../../../src/history/visits.ts';
import { useMay } from '../api/caller.ts';
import { api, type ApiError, toApiError } from '../api/client.ts';
import { useWorkflow } from '../api/workflow.ts';
import { Fields } from '../form/fields.tsx';
import { InDoubt } from '../form/in-doubt.tsx';
import { useForm } from '../form/use-form.ts';
import { useKey } from '../form/use-key.ts';
import { go, href } from '../route.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Icon } from '../ui/icon.tsx';
import { Notice } from '../ui/states.tsx';
import { PlainValue } from '../values/plain-value.tsx';

type Props = { run: Run; entries: readonly Entry[]; invocation: Invocation };
type OpenProps = Props & { onClose: () => void };

export function ForkButton(props: Props): VNode | null {
  const [open, setOpen] = useState(false);
  if (!useMay('run') || props.invocation.kind === '') return null;
  return (
    <div>
      <button type="button" class="button small" onClick={() => setOpen(true)}>
        <Icon name="fork" />
        Fork from here
      </button>
      {open && <ForkDialog {...props} onClose={() => setOpen(false)} />}
    </div>
  );
}

function ForkDialog(props: OpenProps): VNode | null {
  const { data, error } = useWorkflow(props.run.workflow);
  if (!data && !error) return null;
  const { invocation } = props;
  // A fork runs under today's code, so that gives the step and its schema.
  const invoke = data && invokeAt(statesOf(data.chart), invocation);
  const schemas = invoke && own(data.steps, invoke.key);
  const canReplace = invoke && !invocation.traits.fanOut && isReplaceable(invoke.step);
  const { output, givenOutput } = schemas?.each ?? schemas ?? {};
  return (
    <ForkForm {...props} output={canReplace ? Shape.of(givenOutput) : undefined} result={Shape.of(output)} />
  );
}

/** A given output would say that a gate had passed, or that an effect was applied. */
function isReplaceable({ gate, effect, model, fanOut, fallback, child }: ChartStep): boolean {
  const inner = [
    fanOut?.each,
    fallback,
    ...(child?.states.flatMap(({ invokes }) => invokes.map(({ step }) => step)) ?? []),
  ];
  return !(gate ?? effect ?? model?.until) && inner.every((each) => !each || isReplaceable(each));
}

/** The refusals that `repeatEffects` lifts. */
function isAboutEffects({ code, details }: ApiError): boolean {
  return code === 'effect_applied' || (isRecord(details) && details.feature === 'fork');
}

/** `output` is what the step's schema takes, and `result` what it gives. */
type FormProps = OpenProps & { output?: Shape; result: Shape };

function ForkForm({ run, entries, invocation, output, result, onClose }: FormProps): VNode {
  const at = placeLabel(invocation);
  const [visits] = useState(() => visitsTo(readLog(entries).all, at));
  const visit = visits.findIndex(({ id }) => id === invocation.id) + 1;
  const parsed = lastOf(invocation, 'step.finished')?.output;
  const form = useForm(output ?? Shape.of(null), { parsed });
  const key = useKey(`fork ${run.id} ${invocation.id}`);
  const [replaces, setReplaces] = useState(false);
  const [obstacle, setObstacle] = useState<string>();
  const [repeats, setRepeats] = useState(false);

  const send = async (value?: Data): Promise<void> => {
    try {
      const body = { at, visit, output: value, ...(repeats && { repeatEffects: true }) };
      go(href(['runs', (await key.post<Run>(api(['runs', run.id, 'fork']), body)).id]));
    } catch (thrown) {
      const error = toApiError(thrown);
      if (isAboutEffects(error)) setObstacle(error.message.replace(REPEAT_OPTIONS, ''));
      throw error;
    }
  };
  return (
    <Dialog
      title={`Fork from ${at}${visits.length > 1 ? `, visit ${visit} of ${visits.length}` : ''}?`}
      confirm={repeats ? 'Fork, and repeat the effects' : 'Fork'}
      danger={repeats}
      busy={form.busy}
      onConfirm={() => (replaces ? form.submit(send) : form.perform(send))}
      onClose={onClose}
    >
      <p>
        A new run begins at this step under today’s code, and this one stays as it is. Earlier results are
        reused. Later steps run for real, effects too. Approvals are not inherited, so a fork between an
        approval and its effect begins at the approval.
      </p>
      {output && (
        <label class="tick-box">
          <input type="checkbox" checked={replaces} onChange={() => setReplaces(!replaces)} />
          Give its output, instead of running it
        </label>
      )}
      {replaces && (
        <>
          {parsed !== undefined && (
            <div class="well stack tight">
              <strong>The source ended with</strong>
              <PlainValue value={parsed} shape={result} brief />
              <p class="hint">
                That is after its schema, so whatever the schema converts starts empty below.
              </p>
            </div>
          )}
          <Fields {...form.fields} label="Output" />
          <p class="muted">It counts as model-written, and unseen until a check or a person sees it.</p>
        </>
      )}
      {obstacle && (
        <Notice tone="bad" alert>
          <div class="stack tight">
            <strong>Not forked: an irreversible effect could happen twice.</strong>
            <p>{obstacle}</p>
            <p>
              If you repeat the effects, what was paid or sent will be paid or sent again, and that cannot be
              undone.
            </p>
            <label class="tick-box">
              <input type="checkbox" checked={repeats} onChange={() => setRepeats(!repeats)} />
              Let the fork repeat irreversible effects
            </label>
          </div>
        </Notice>
      )}
      {!(form.error && isAboutEffects(form.error)) && <InDoubt what="fork" form={form} sent={key} />}
    </Dialog>
  );
}
