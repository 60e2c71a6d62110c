import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { JsonSchema } from '../../../src/core/schema.ts';
import { Shape } from '../../../src/core/shape.ts';
import { armsOf, descriptionOf } from '../form/labels.ts';
import { exact } from '../ui/format.ts';
import { Section } from '../ui/section.tsx';
import { JsonToggle } from '../ui/value.tsx';

const DEEPEST = 8;

const BOUNDS = {
  minimum: '≥',
  exclusiveMinimum: '>',
  maximum: '≤',
  exclusiveMaximum: '<',
  minLength: 'length ≥',
  maxLength: 'length ≤',
  minItems: 'items ≥',
  maxItems: 'items ≤',
};

export function SchemaSection({
  title,
  schema,
}: {
  title: string;
  schema: JsonSchema | null | undefined;
}): VNode | null {
  const [raw, setRaw] = useState(false);
  if (!schema) return null;
  const shape = Shape.of(schema);
  return (
    <Section title={title} aside={<JsonToggle title={title} raw={raw} onChange={setRaw} />}>
      <div class="well">
        {raw ? <pre class="whole">{JSON.stringify(schema, null, 2)}</pre> : <Type shape={shape} isWhole />}
      </div>
    </Section>
  );
}

type TypeProps = {
  shape: Shape;
  isWhole?: boolean;
  /** The `properties` of the objects around it. A schema may contain itself. */
  around?: readonly unknown[];
};

function Type({ shape, isWhole, around = [] }: TypeProps): VNode {
  const inner = shape.kind === 'list' ? shape.item() : shape;
  const { properties } = inner.keywords;
  const isAgain = properties !== undefined && around.includes(properties);
  const parts = isAgain || around.length > DEEPEST ? [] : partsOf(inner);
  const description = descriptionOf(shape);
  return (
    <>
      {!(isWhole && shape.kind === 'object' && parts.length > 0) && (
        <p class="row">
          <code class="literal">{typeName(shape)}</code>
          <span class="muted">{isAgain ? 'as above' : boundsOf(shape.keywords)}</span>
        </p>
      )}
      {description && <p class="muted">{description}</p>}
      {parts.length > 0 && (
        <dl class="tree">
          {parts.map((part) => (
            <div key={part.name}>
              <dt>{part.name}</dt>
              <dd>
                <Type shape={part.shape} around={[...around, properties]} />
              </dd>
            </div>
          ))}
        </dl>
      )}
    </>
  );
}

function partsOf(shape: Shape): readonly { name: string; shape: Shape }[] {
  // A list among the arms may hold the union again, without an object between them to end it.
  if (shape.kind === 'union') return armsOf(shape).filter((arm) => arm.shape.kind === 'object');
  const fields = shape.kind === 'object' ? shape.declared : [];
  return fields.map((name) => ({
    name: shape.required.includes(name) ? name : `${name}?`,
    shape: shape.field(name),
  }));
}

function typeName(shape: Shape, depth = 0): string {
  const names = shape.alternatives.flatMap((arm) => {
    const { kind, options, keywords } = arm;
    if (kind === 'list') return depth < 2 ? `list of ${typeName(arm.item(), depth + 1)}` : 'list';
    if (kind !== 'choice')
      return [keywords.format, keywords.type].find((each) => typeof each === 'string') ?? [];
    return keywords.type === 'boolean' && options.length === 2
      ? 'boolean'
      : options.map((each) => JSON.stringify(each));
  });
  return [...new Set(names), ...(shape.isNullable ? ['null'] : [])].join(' | ') || 'anything';
}

function boundsOf(schema: JsonSchema): string {
  const bounds = Object.entries(BOUNDS).flatMap(([keyword, sign]) => {
    const bound = schema[keyword];
    // Zod gives every integer the bounds of a safe one.
    return typeof bound === 'number' && Math.abs(bound) < Number.MAX_SAFE_INTEGER
      ? `${sign} ${exact(bound)}`
      : [];
  });
  return [
    ...bounds,
    ...(schema.default === undefined ? [] : [`default ${JSON.stringify(schema.default)}`]),
  ].join(', ');
}
