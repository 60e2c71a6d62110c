import './form.css';
import type { VNode } from 'preact';
import { useId } from 'preact/hooks';
import type { Issue } from '../../../src/core/schema.ts';
import { Icon, IconButton } from '../ui/icon.tsx';
import { Control } from './control.tsx';
import { type FormValue, issuesAt, itemsOf, partOf, type Path, toForm } from './form-value.ts';
import { descriptionOf, labelOf, type Shape } from './shape.ts';

export type FieldsProps = {
  shape: Shape;
  entered: FormValue;
  issues: readonly Issue[];
  label: string;
  /** Offers to load text from a file. */
  uploads?: boolean;
  path?: Path;
  optional?: boolean;
  onChange: (entered: FormValue) => void;
};

/** The controls for a value, each with its problems beside it. */
export function Fields(props: FieldsProps): VNode {
  const { shape, entered, issues, label, uploads = false, path = [], optional, onChange } = props;
  const id = useId();
  const problems = issuesAt(issues, shape, path);
  const name = (
    <>
      {label}
      {optional && <span class="optional"> optional</span>}
      {shape.kind === 'json' && <span class="optional"> JSON</span>}
    </>
  );
  const hint = (
    <p class="hint" id={`${id}-hint`}>
      {descriptionOf(shape)}
    </p>
  );
  const problem = (
    <p class="problem" id={`${id}-problem`} role="alert">
      {problems.join(' ')}
    </p>
  );

  if (shape.kind === 'object' || shape.kind === 'list') {
    const parts =
      shape.kind === 'object' ? <Parts {...props} shape={shape} /> : <Items {...props} item={shape.item} />;
    const isWhole = path.length === 0 && shape.kind === 'object';
    return (
      <fieldset class={isWhole ? 'stack' : 'stack group'}>
        {!isWhole && <legend>{name}</legend>}
        {hint}
        {parts}
        {problem}
      </fieldset>
    );
  }
  const ties = { id, 'aria-invalid': problems.length > 0, 'aria-describedby': `${id}-hint ${id}-problem` };
  return (
    <div class="field">
      <label for={id}>{name}</label>
      {hint}
      <Control
        {...{ shape, label, uploads, ties, onChange }}
        text={typeof entered === 'string' ? entered : ''}
      />
      {problem}
    </div>
  );
}

function Parts({
  shape,
  entered,
  path = [],
  onChange,
  ...rest
}: FieldsProps & { shape: { kind: 'object' } }): VNode {
  const change = (changed: string, part: FormValue): void =>
    onChange(
      Object.fromEntries(
        shape.fields.map(({ name }) => [name, name === changed ? part : partOf(entered, name)]),
      ),
    );
  return (
    <>
      {shape.fields.map((field) => (
        <Fields
          {...rest}
          key={field.name}
          shape={field.shape}
          entered={partOf(entered, field.name)}
          label={labelOf(field.name, field.shape)}
          path={[...path, field.name]}
          optional={!field.required}
          onChange={(part) => change(field.name, part)}
        />
      ))}
    </>
  );
}

function Items({ item, entered, label, path = [], onChange, ...rest }: FieldsProps & { item: Shape }): VNode {
  const items = itemsOf(entered);
  return (
    <>
      {items.map((each, index) => (
        <div class="item" key={index}>
          <Fields
            {...rest}
            shape={item}
            entered={each}
            label={`${label} ${index + 1}`}
            path={[...path, index]}
            optional={false}
            onChange={(part) => onChange(items.with(index, part))}
          />
          <IconButton
            icon="close"
            label={`Remove ${label} ${index + 1}`}
            onClick={() => onChange(items.toSpliced(index, 1))}
          />
        </div>
      ))}
      <button type="button" class="link" onClick={() => onChange([...items, toForm(item)])}>
        <Icon name="plus" />
        Add to {label.toLowerCase()}
      </button>
    </>
  );
}
