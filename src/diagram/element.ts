/** An SVG element as plain data. A string child is text, never markup. */
export type SvgElement = {
  readonly tag: string;
  readonly attributes: Readonly<Record<string, string | number>>;
  readonly children: readonly (SvgElement | string)[];
};

type Child = SvgElement | string | false | undefined;

/** Leaves out the attributes and children that are absent. */
export function element(
  tag: string,
  attributes: Readonly<Record<string, string | number | undefined>>,
  ...children: readonly (Child | readonly Child[])[]
): SvgElement {
  const present = Object.entries(attributes).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, value] as const],
  );
  return {
    tag,
    attributes: Object.fromEntries(present),
    children: children.flat().flatMap((child) => child || []),
  };
}

export function classes(...names: readonly (string | false | undefined)[]): string {
  return names.filter(Boolean).join(' ');
}
