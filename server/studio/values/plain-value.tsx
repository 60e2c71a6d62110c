import './values.css';
import type { VNode } from 'preact';
import { type Data, type DataRecord, equal, isList, isRecord, own } from '../../../src/core/data.ts';
import type { Shape } from '../../../src/core/shape.ts';
import { descriptionOf, labelOf } from '../form/labels.ts';
import { timeText } from '../form/times.ts';
import { count, dayOrTime, revealed, words } from '../ui/format.ts';
import { Text } from '../ui/value.tsx';
import { columnsOf, isRows, numberIn, numbersIn, placesOf, totalName, totalsOf } from './amounts.ts';
import { Attachment, isBase64, looksLikeFile } from './attachment.tsx';
import { compareRows } from './changes.ts';

type Props = {
  value: Data;
  shape: Shape;
  /** What it was before the person's changes, which are then marked. */
  before?: Data;
  /** The value's own fields that are marked as a model's. */
  modelWritten?: readonly string[];
  /** For a dialog: long text is folded, and a long table whose amounts are all summed has only those sums and its changed rows. */
  brief?: boolean;
  /** How the name of a downloaded file starts. */
  source?: string;
  /** The name of the field that holds it, and the decimal places of its column. */
  field?: string;
  places?: number;
};

/** With more, each row is a line that wraps, as on a phone. */
const MOST_COLUMNS = 8;
const ROWS_IN_BRIEF = 5;

/** A value in everyday words. No number is rounded: this is what the person vouches for. */
export function PlainValue(props: Props): VNode {
  const { value, shape, before, brief, source = '', field = '', places } = props;
  if (typeof value === 'boolean') return <>{value ? 'Yes' : 'No'}</>;
  if (typeof value === 'number') return <span class="figure">{numberIn(field, value, places)}</span>;
  if (value === '') return <span class="muted">Empty text</span>;
  if (typeof value === 'string') {
    if (shape.isBase64 ? isBase64(value) : shape.isUnknown && looksLikeFile(value))
      return <Attachment base64={value} name={`${source} ${field}`} />;
    const isTime =
      shape.alternatives.some(({ kind }) => kind === 'date' || kind === 'time') && timeText(value);
    return isTime ? <time title={value}>{dayOrTime(value)}</time> : <Text text={value} whole={!brief} />;
  }
  if (isRows(value) && isTable(value, before)) return <Table {...props} rows={value} />;
  if (isList(value) && value.length > 0) {
    const earlier = isList(before) && before.length === value.length ? before : [];
    return (
      <ol class="plain-list">
        {value.map((item, index) => (
          <li>
            <PlainValue
              {...{ brief, source, field }}
              value={item}
              shape={shape.item(index)}
              before={earlier[index]}
            />
          </li>
        ))}
      </ol>
    );
  }
  if (!isRecord(value) || Object.keys(value).length === 0) return <span class="muted">None</span>;
  return <Parts {...props} record={value} />;
}

function Parts({
  record,
  shape: whole,
  before,
  modelWritten,
  brief,
  source,
}: Props & { record: DataRecord }): VNode {
  const shape = whole.narrowedTo(record);
  const earlier = isRecord(before) ? before : record;
  return (
    <dl class="plain">
      {columnsOf([record, earlier]).map((field) => {
        const [value, was, inner] = [own(record, field), own(earlier, field), shape.field(field)];
        const isChanged = !equal(value, was);
        const isMarkedInside =
          (isRecord(value) && isRecord(was)) || (isRows(value) && isRows(was) && isTable(value, was));
        return (
          <div key={field}>
            <dt title={descriptionOf(inner)}>
              {labelOf(shape, field)}
              {modelWritten?.includes(field) && <ByModel />}
              {isChanged && <span class="chip info mark">Changed</span>}
            </dt>
            <dd>
              <PlainValue
                {...{ value, field, brief, source }}
                shape={inner}
                before={isChanged ? was : undefined}
              />
              {isChanged && !isMarkedInside && <Was value={was} shape={inner} field={field} />}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}

function Was(props: Props): VNode {
  return (
    <div class="was">
      was <PlainValue {...props} brief />
    </div>
  );
}

function isTable(rows: readonly DataRecord[], before: Data): boolean {
  return rows.length > 1 || (isList(before) && before.length > 1);
}

function Table({ rows, shape, before, brief, source }: Props & { rows: readonly DataRecord[] }): VNode {
  const item = shape.item();
  const earlier = isRows(before) ? before : rows;
  const all = compareRows(earlier, rows);
  const [totals, earlierTotals] = [totalsOf(rows), totalsOf(earlier)];
  const shown =
    brief && totals.isComplete && all.length > ROWS_IN_BRIEF ? all.filter(({ mark }) => mark) : all;
  const columns = columnsOf([...rows, ...earlier]).map((field) => {
    const numbers = numbersIn(rows, field);
    const look = numbers.length > 0 ? 'number' : undefined;
    return { field, label: labelOf(item, field), places: placesOf(numbers), look };
  });
  return (
    <div class={columns.length > MOST_COLUMNS ? 'rows wide' : 'rows'}>
      {shown.length > 0 && (
        <table>
          <thead>
            <tr>
              <th class="place">No.</th>
              {columns.map(({ field, label, look }) => (
                <th key={field} class={look}>
                  {label}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map(({ value: row, number, mark, before: was }) => (
              <tr class={mark?.toLowerCase()}>
                <td class="place">
                  {number} {mark && <span class="chip info mark">{mark}</span>}
                </td>
                {columns.map(({ field, label, places, look }) => {
                  const cell = { shape: item.narrowedTo(row).field(field), field, places };
                  return (
                    <td key={field} class={look} data-label={label}>
                      <PlainValue
                        {...cell}
                        value={own(row, field)}
                        brief={brief}
                        source={`${source} ${number}`}
                      />
                      {was && !equal(own(was, field), own(row, field)) && (
                        <Was {...cell} value={own(was, field)} />
                      )}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      <div class="totals">
        <p>
          {count(rows.length, 'item')}
          {earlier.length !== rows.length && <span class="was"> was {earlier.length}</span>}
        </p>
        {[...totals.sums].map(([field, total]) => {
          const was = earlierTotals.sums.get(field);
          const label = columns.find((column) => column.field === field)?.label ?? revealed(words(field));
          return (
            <p key={field}>
              {totalName(label)}: <strong>{revealed(total)}</strong>
              {was && was !== total && <span class="was"> was {revealed(was)}</span>}
            </p>
          );
        })}
      </div>
    </div>
  );
}

export function ByModel(): VNode {
  return <span class="chip warn mark by-model">From an AI model</span>;
}
