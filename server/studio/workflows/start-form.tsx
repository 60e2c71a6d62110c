import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Data } from '../../../src/core/data.ts';
import type { Run } from '../../../src/core/run.ts';
import { api, freshKey, post } from '../api/client.ts';
import type { WorkflowDetail } from '../api/workflow.ts';
import { Fields } from '../form/fields.tsx';
import { fromForm, toForm } from '../form/form-value.ts';
import { shapeOf } from '../form/shape.ts';
import { useForm } from '../form/use-form.ts';
import { go, href } from '../route.ts';
import { Icon } from '../ui/icon.tsx';
import { Refusal } from '../ui/states.tsx';

const ANY = shapeOf(null);

export function StartForm({ workflow }: { workflow: WorkflowDetail }): VNode {
  const { name, input, samples } = workflow;
  const declared = useMemo(() => shapeOf(input), [input]);
  const [raw, setRaw] = useState(false);
  const [key] = useState(freshKey);
  const shape = raw ? ANY : declared;
  const form = useForm(shape);

  const start = async (value: Data): Promise<void> => {
    const run = await post<Run>(api(['workflows', name, 'runs']), { input: value }, key);
    go(href(['runs', run.id]));
  };
  const switchEditor = (): void => {
    // JSON that does not parse stays where it is, with its problem shown.
    const result = raw ? form.read() : fromForm(shape, form.fields.entered);
    if (!result) return;
    form.fields.onChange(toForm(raw ? declared : ANY, result.value));
    setRaw(!raw);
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
      <div class="row">
        {samples.map((sample, index) => (
          <button
            type="button"
            class="button small"
            onClick={() => form.fields.onChange(toForm(shape, sample))}
          >
            {samples.length > 1 ? `Use sample ${index + 1}` : 'Use the sample'}
          </button>
        ))}
        {declared.kind !== 'json' && (
          <button type="button" class="button small" onClick={switchEditor}>
            {raw ? 'Edit as a form' : 'Edit as JSON'}
          </button>
        )}
      </div>
      <Fields {...form.fields} label="Input" uploads />
      <Refusal error={form.error} />
      <button class="button primary large" aria-busy={form.busy}>
        <Icon name="play" />
        Start
      </button>
    </form>
  );
}
