import type { VNode } from 'preact';
import type { Data } from '../../../src/core/data.ts';
import type { Run } from '../../../src/core/run.ts';
import { Shape } from '../../../src/core/shape.ts';
import { useMay } from '../api/caller.ts';
import { api } from '../api/client.ts';
import type { WorkflowDetail } from '../api/workflow.ts';
import { Fields } from '../form/fields.tsx';
import { asJson, toForm } from '../form/form-value.ts';
import { InDoubt } from '../form/in-doubt.tsx';
import { switchEditor } from '../form/read.ts';
import { useForm } from '../form/use-form.ts';
import { useKey } from '../form/use-key.ts';
import { go, href } from '../route.ts';
import { Icon } from '../ui/icon.tsx';
import { Notice } from '../ui/states.tsx';

export function StartForm({ workflow: { name, input, samples } }: { workflow: WorkflowDetail }): VNode {
  const shape = Shape.of(input);
  const form = useForm(shape, { draft: `start ${name}` });
  const key = useKey(`start ${name}`);
  const { slot, onChange } = form.fields;
  const isJson = slot.entered.kind === 'any';
  if (!useMay('run')) return <Notice tone="info">Your sign-in does not let you start a run.</Notice>;

  const start = async (value: Data): Promise<void> => {
    const run = await key.post<Run>(api(['workflows', name, 'runs']), { input: value });
    go(href(['runs', run.id]));
  };
  const toOtherEditor = (): void => {
    const { entered, issues } = switchEditor(slot);
    onChange(entered);
    form.show(issues);
  };

  return (
    <form
      class="stack"
      noValidate
      onSubmit={(event) => {
        event.preventDefault();
        form.submit(start);
      }}
    >
      <fieldset class="stack" disabled={form.busy}>
        <div class="row">
          {samples.map((sample, index) => (
            <button
              type="button"
              class="button small"
              onClick={() => onChange(isJson ? asJson(sample) : toForm(shape, sample))}
            >
              {samples.length > 1 ? `Use sample ${index + 1}` : 'Use the sample'}
            </button>
          ))}
          {shape.kind !== 'any' && (
            <button type="button" class="button small" onClick={toOtherEditor}>
              {isJson ? 'Edit as a form' : 'Edit as JSON'}
            </button>
          )}
        </div>
        <Fields {...form.fields} label="Input" uploads />
      </fieldset>
      <InDoubt what="start" form={form} sent={key}>
        <a href={href(['runs', `${name}:${key.key}`])}>See that run</a>
      </InDoubt>
      <button class="button primary large" aria-busy={form.busy}>
        <Icon name="play" />
        Start
      </button>
    </form>
  );
}
