import './form.css';
import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Issue } from '../../../src/core/schema.ts';
import { Icon, IconButton } from '../ui/icon.tsx';
import { glance } from '../values/preview.ts';
import { blankName, Control } from './control.tsx';
import {
  armSlot,
  emptyOf,
  fieldSlot,
  type FormValue,
  itemSlots,
  type Path,
  type Slot,
  toForm,
  withArm,
} from './form-value.ts';
import { armsOf, hintOf, labelOf } from './labels.ts';
import { isWithin, problemsAt } from './problems.ts';
import { fromForm } from './read.ts';

export type FieldsProps = {
  slot: Slot;
  issues: readonly Issue[];
  label: string;
  /** Offers to load text from a file. */
  uploads?: boolean;
  path?: Path;
  /** It is the chosen arm of a union, which has drawn the frame. */
  arm?: { readonly tag?: string };
  /** `path` is the part that was changed. */
  onChange: (entered: FormValue, path?: Path) => void;
};

/** A list of objects that is longer than this has each of them folded to a line. */
const LONGEST_UNFOLDED = 5;

/** The controls for a value, each with its problems beside it. */
export function Fields(props: FieldsProps): VNode {
  const { slot, issues, label, uploads = false, path = [], arm, onChange } = props;
  const { shape, entered, required } = slot;
  const id = useId();
  const problems = armSlot(slot) ? [] : problemsAt(issues, slot, path);
  const ties = { id, 'aria-invalid': problems.length > 0, 'aria-describedby': `${id}-hint ${id}-problem` };
  const name = (
    <>
      {label}
      {!required && <span class="optional"> optional</span>}
      {entered.kind === 'any' && <span class="optional"> JSON</span>}
    </>
  );
  const hint = (
    <p class="hint" id={`${id}-hint`}>
      {hintOf(shape)}
    </p>
  );
  const problem = (
    <p class="problem" id={`${id}-problem`} role="alert">
      {problems.join(' ')}
    </p>
  );

  if ('text' in entered) {
    const change = (text: string): void => onChange({ kind: entered.kind, text }, path);
    return (
      <div class="field">
        <label for={id}>{name}</label>
        {hint}
        <Control {...{ slot, label, uploads, ties, path }} leaf={entered} onChange={change} />
        {problem}
      </div>
    );
  }
  if (shape.kind === 'union') {
    const [arms, chosen] = [armsOf(shape), armSlot(slot)];
    const choose = (to: string): void =>
      onChange(
        withArm(
          slot,
          arms.find((each) => each.name === to),
        ),
        path,
      );
    return (
      <div class="field">
        <label for={id}>{name}</label>
        {hint}
        <select
          {...ties}
          value={chosen?.name ?? ''}
          onInput={({ currentTarget }) => choose(currentTarget.value)}
        >
          <option value="">{blankName(slot) ?? 'Not chosen'}</option>
          {arms.map((each) => (
            <option key={each.name} value={each.name}>
              {each.name}
            </option>
          ))}
        </select>
        {problem}
        {chosen && (
          <div class="arm" key={chosen.name}>
            <Fields
              {...props}
              slot={chosen}
              arm={chosen}
              label={chosen.name}
              onChange={(value, at) => onChange({ kind: 'union', arm: chosen.name, value }, at)}
            />
          </div>
        )}
      </div>
    );
  }
  const isBare = shape.kind === 'object' && (path.length === 0 || arm !== undefined);
  return (
    <fieldset class={isBare ? 'stack' : 'stack group'}>
      {!isBare && <legend>{name}</legend>}
      {hint}
      {entered.kind === 'none' && <p class="muted">{blankName(slot)}</p>}
      {shape.kind === 'list' ? <Items {...props} /> : <Parts {...props} />}
      {entered.kind !== 'none' && (!required || shape.isNullable) && (
        <Link icon="close" onClick={() => onChange({ kind: 'none' }, path)}>
          Leave out {label.toLowerCase()}
        </Link>
      )}
      {problem}
    </fieldset>
  );
}

function Parts({ slot, label, path = [], arm, onChange, ...rest }: FieldsProps): VNode {
  const { shape, entered } = slot;
  if (entered.kind !== 'object') {
    return (
      <Link icon="plus" onClick={() => onChange(emptyOf(shape), path)}>
        Add {label.toLowerCase()}
      </Link>
    );
  }
  return (
    <>
      {shape.declared
        .filter((name) => name !== arm?.tag)
        .map((name) => (
          <Fields
            {...rest}
            key={name}
            slot={fieldSlot(slot, name)}
            label={labelOf(shape, name)}
            path={[...path, name]}
            onChange={(part, at) => onChange({ ...entered, fields: { ...entered.fields, [name]: part } }, at)}
          />
        ))}
    </>
  );
}

function Items({ slot, label, path = [], arm: _arm, onChange, ...rest }: FieldsProps): VNode {
  const slots = itemSlots(slot);
  const items = slots.map(({ entered }) => entered);
  const [open, setOpen] = useState<number>();
  const isLong = items.length > LONGEST_UNFOLDED && items.some((item) => !('text' in item));
  const box = useRef<HTMLDivElement>(null);
  // The button that was pressed has gone, so the focus moves to the item's first control.
  useLayoutEffect(() => {
    const item = open === undefined ? undefined : box.current?.children[open];
    if (!item || item.contains(document.activeElement)) return;
    item.scrollIntoView({ block: 'nearest' });
    item.querySelector<HTMLElement>('input, select, textarea')?.focus();
  }, [open]);
  const change = (next: readonly FormValue[], at = path): void => onChange({ kind: 'list', items: next }, at);
  const remove = (index: number): void => {
    change(items.toSpliced(index, 1));
    setOpen(undefined);
  };
  const add = (): void => {
    change([...items, toForm(slot.shape.item())], [...path, items.length]);
    setOpen(items.length);
  };
  const row = (item: Slot, index: number): VNode => {
    const name = `${label} ${index + 1}`;
    const isOpen = !isLong || index === open || rest.issues.some((each) => isWithin(each, [...path, index]));
    return (
      <div class="item" key={index}>
        {isOpen ? (
          <Fields
            {...rest}
            slot={item}
            label={name}
            path={[...path, index]}
            onChange={(part, at) => {
              change(items.with(index, part), at);
              setOpen(index);
            }}
          />
        ) : (
          <button type="button" class="folded" title={`Change ${name}`} onClick={() => setOpen(index)}>
            <Folded number={index + 1} item={item} />
          </button>
        )}
        <IconButton icon="close" label={`Remove ${name}`} onClick={() => remove(index)} />
      </div>
    );
  };
  return (
    <>
      {isLong && <p class="hint">Pick one of the {items.length} to change it.</p>}
      {items.length > 0 && (
        <div class={isLong ? 'items long' : 'items'} ref={box}>
          {slots.map(row)}
        </div>
      )}
      <Link icon="plus" onClick={add}>
        Add to {label.toLowerCase()}
      </Link>
    </>
  );
}

function Folded({ number, item }: { number: number; item: Slot }): VNode {
  const { rest, amounts } = glance(fromForm(item).value, 1);
  return (
    <>
      <span class="muted figure">{number}</span>
      <span>{rest}</span>
      <span>{amounts}</span>
    </>
  );
}

type LinkProps = { icon: 'plus' | 'close'; onClick: () => void; children: ComponentChildren };

function Link({ icon, onClick, children }: LinkProps): VNode {
  return (
    <button type="button" class="link" onClick={onClick}>
      <Icon name={icon} />
      {children}
    </button>
  );
}
