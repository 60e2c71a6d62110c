import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { JsonSchema } from '../../../src/core/schema.ts';
import { descriptionOf, type Shape, shapeOf } from '../form/shape.ts';
import { Section } from '../ui/section.tsx';
import { JsonToggle } from '../ui/value.tsx';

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
  const shape = shapeOf(schema);
  return (
    <Section title={title} aside={<JsonToggle title={title} raw={raw} onChange={setRaw} />}>
      <div class="well">
        {raw ? <pre class="whole">{JSON.stringify(schema, null, 2)}</pre> : <Type shape={shape} isWhole />}
      </div>
    </Section>
  );
}

function Type({ shape, isWhole }: { shape: Shape; isWhole?: boolean }): VNode {
  const inner = shape.kind === 'list' ? shape.item : shape;
  const fields = inner.kind === 'object' ? inner.fields : [];
  const description = descriptionOf(shape);
  return (
    <>
      {!(isWhole && shape.kind === 'object' && fields.length > 0) && (
        <p class="row">
          <code class="literal">{typeName(shape)}</code>
          <span class="muted">{boundsOf(shape.schema)}</span>
        </p>
      )}
      {description && <p class="muted">{description}</p>}
      {fields.length > 0 && (
        <dl class="tree">
          {fields.map(({ name, required, shape: part }) => (
            <div key={name}>
              <dt>{required ? name : `${name}?`}</dt>
              <dd>
                <Type shape={part} />
              </dd>
            </div>
          ))}
        </dl>
      )}
    </>
  );
}

function typeName(shape: Shape): string {
  const { type, format, anyOf, oneOf } = shape.schema;
  const orNull = shape.nullable ? ' | null' : '';
  if (shape.kind === 'list') return `list of ${typeName(shape.item)}${orNull}`;
  if (shape.kind === 'file') return `base64${orNull}`;
  if (shape.kind === 'choice' && type !== 'boolean')
    return shape.options.map((each) => JSON.stringify(each)).join(' | ') + orNull;
  const name = [format, type].find((each) => typeof each === 'string');
  return (name ?? (anyOf || oneOf ? 'one of several types' : 'anything')) + orNull;
}

function boundsOf(schema: JsonSchema): string {
  const bounds = Object.entries(BOUNDS).flatMap(([keyword, sign]) => {
    const bound = schema[keyword];
    // Zod gives every integer the bounds of a safe one.
    return typeof bound === 'number' && Math.abs(bound) < Number.MAX_SAFE_INTEGER
      ? `${sign} ${bound.toLocaleString('en')}`
      : [];
  });
  return [
    ...bounds,
    ...(schema.default === undefined ? [] : [`default ${JSON.stringify(schema.default)}`]),
  ].join(', ');
}
