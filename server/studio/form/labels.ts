import type { Data } from '../../../src/core/data.ts';
import type { Kind, Shape } from '../../../src/core/shape.ts';
import { revealed, words } from '../ui/format.ts';

/** What to call a field: its schema's title, or else its name in words. A key with no schema is data, and is kept. */
export function labelOf(parent: Shape, name: string): string {
  if (!parent.declared.includes(name)) return revealed(name);
  return textOf(parent.field(name).keywords.title) ?? words(name);
}

export function descriptionOf(shape: Shape): string | undefined {
  return textOf(shape.keywords.description);
}

/** The description, and what the schema does that its control cannot show. */
export function hintOf(shape: Shape): string {
  const { converts, fallback } = shape;
  const value = fallback?.value;
  const named = typeof value === 'boolean' ? optionName(value) : JSON.stringify(value);
  const notes = [
    descriptionOf(shape),
    converts && 'Its schema converts this, so give it as it is before that.',
    fallback &&
      (named === undefined
        ? 'Left blank, it gets a default that is worked out when you send it.'
        : `Left blank, the run gets ${revealed(named)}. What you give instead is converted first.`),
  ];
  return notes.filter(Boolean).join(' ');
}

function textOf(keyword: Data): string | undefined {
  return typeof keyword === 'string' ? keyword : undefined;
}

/** Text is quoted only where it could pass for another option. */
export function optionName(option: Data, options: readonly Data[] = []): string {
  if (typeof option === 'boolean') return option ? 'Yes' : 'No';
  const isPlain = typeof option === 'string' && option.trim() === option && option !== '';
  const isTwin = (other: Data): boolean => typeof other !== 'string' && optionName(other) === option;
  return isPlain && !options.some(isTwin) ? option : JSON.stringify(option);
}

/** One arm of a union. Its name, unlike its position, outlasts a change to the schema. */
export type Arm = {
  readonly name: string;
  readonly shape: Shape;
  /** The field whose one value the name already tells. */
  readonly tag?: string;
};

const KIND_NAMES: Readonly<Record<Kind, string>> = {
  text: 'Text',
  file: 'A file',
  date: 'A day',
  time: 'A time',
  number: 'A number',
  choice: 'A fixed value',
  object: 'Fields',
  list: 'A list',
  union: 'One of several',
  any: 'JSON',
};

export function armsOf(union: Shape): Arm[] {
  const shapes = union.alternatives;
  const objects = shapes.filter(({ kind }) => kind === 'object');
  const tag = objects[0]?.required.find((key) => {
    const values = objects.map((object) => object.field(key).options);
    const all = values.flat();
    const isTag = objects.every((object) => object.field(key).kind === 'choice');
    return isTag && new Set(all).size === all.length && (objects.length > 1 || all.length === 1);
  });
  const arms = shapes.map((shape) => {
    const values = tag !== undefined && shape.kind === 'object' ? shape.field(tag).options : [];
    const tagName = (value: Data): string =>
      typeof value === 'string' ? words(value) : `${words(tag ?? '')}: ${optionName(value)}`;
    const name =
      textOf(shape.keywords.title) ||
      values.map(tagName).join(' or ') ||
      shape.declared.map((key) => labelOf(shape, key)).join(', ') ||
      KIND_NAMES[shape.kind];
    return { name, shape, tag: values.length === 1 ? tag : undefined };
  });
  return arms.map((arm, index) =>
    arms.findIndex(({ name }) => name === arm.name) < index
      ? { ...arm, name: `${arm.name} (${index + 1})` }
      : arm,
  );
}
