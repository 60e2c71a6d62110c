import type { VNode } from 'preact';
import { type Data, isList, isRecord } from '../../../src/core/data.ts';
import { descriptionOf, fieldOf, labelOf, type Shape } from '../form/shape.ts';
import { fileSize } from '../ui/format.ts';
import { Text } from '../ui/value.tsx';

/** `%PDF`, in base64. A file without its ending opens in no reader. */
const PDF = 'JVBERi';

type Props = {
  value: Data;
  shape?: Shape;
  /** The value's own fields that are marked as a model's. */
  modelWritten?: readonly string[];
};

/** A value in everyday words. No text is cut and no number rounded: this is what the person vouches for. */
export function PlainValue({ value, shape, modelWritten }: Props): VNode {
  if (typeof value === 'boolean') return <>{value ? 'Yes' : 'No'}</>;
  if (typeof value === 'number') return <span class="figure">{value}</span>;
  if (typeof value === 'string' && value !== '') {
    if (shape?.kind === 'file') {
      return (
        <a
          download={value.startsWith(PDF) ? 'document.pdf' : 'attachment'}
          href={`data:application/octet-stream;base64,${value}`}
        >
          Download the file ({fileSize(value)})
        </a>
      );
    }
    const time =
      shape?.kind === 'time' &&
      new Date(value).toLocaleString(undefined, { dateStyle: 'long', timeStyle: 'long' });
    return <Text text={time || value} whole />;
  }
  if (isList(value) && value.length > 0) {
    return (
      <ol class="plain-list">
        {value.map((item) => (
          <li>
            <PlainValue value={item} shape={shape?.kind === 'list' ? shape.item : undefined} />
          </li>
        ))}
      </ol>
    );
  }
  if (!isRecord(value) || Object.keys(value).length === 0) return <span class="muted">None</span>;
  return (
    <dl class="plain">
      {Object.entries(value).map(([name, part]) => {
        const inner = fieldOf(shape, name)?.shape;
        return (
          <div key={name}>
            <dt title={descriptionOf(inner)}>
              {labelOf(name, inner)}
              {modelWritten?.includes(name) && <ByModel />}
            </dt>
            <dd>
              <PlainValue value={part} shape={inner} />
            </dd>
          </div>
        );
      })}
    </dl>
  );
}

export function ByModel(): VNode {
  return <span class="chip warn by-model">From an AI model</span>;
}
