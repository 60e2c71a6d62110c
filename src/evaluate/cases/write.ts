import { stringify } from 'csv-stringify/sync';
import { type Data, type DataRecord, equal, isRecord, own } from '../../core/data.ts';
import { parse } from '../../core/schema.ts';
import { alters, transforms } from '../../core/transforms.ts';
import type { CaseTypes } from './case.ts';
import { toCellText, writeCell } from './cells.ts';
import { toExactJson } from './json.ts';
import { ValueType } from './value-type.ts';

export type StoredCase = {
  readonly id: string;
  readonly input?: Data;
  readonly parsedInput?: Data;
  readonly expected?: DataRecord;
  readonly labelledBy?: 'person';
  readonly note: string;
};

/** A file of cases, a line at a time. */
type CaseWriter = { readonly head: string; line(each: StoredCase): string };

type Types = Pick<CaseTypes, 'input' | 'output'>;

/**
 * How a case gives a step an input that a log holds, already parsed: as `input` if parsing it again changes nothing.
 * Undefined if today's schema would refuse it.
 */
export function loggedInput(
  { input: schema }: Types,
  logged: Data,
): Pick<StoredCase, 'input' | 'parsedInput'> | undefined {
  const again = parse(schema, logged);
  if (again.ok && equal(again.value, logged)) return { input: logged };
  if (schema && transforms(schema)) return { parsedInput: logged };
  if (!again.ok) return undefined;
  // It has lost a field or gained a default since, or it overwrites values, which must not happen twice.
  return schema && alters(schema) ? { parsedInput: logged } : { input: again.value };
}

export const jsonLinesWriter: CaseWriter = { head: '', line: (each) => `${toExactJson(each)}\n` };

/** `expects` limits the columns of expected fields. */
export function csvWriter(types: Types, expects?: readonly string[]): CaseWriter {
  type Column = readonly [name: string, cell: (each: StoredCase) => string];
  const text = (key: 'id' | 'labelledBy' | 'note'): Column => [key, (each) => toCellText(each[key] ?? '')];
  const typed = (
    key: 'input' | 'parsedInput' | 'expected',
    type: ValueType,
    fields = type.columns,
  ): Column[] =>
    fields?.map((field): Column => {
      const inner = type.field(field);
      return [
        `${key}.${field}`,
        ({ [key]: value }) => writeCell(isRecord(value) ? own(value, field) : undefined, inner),
      ];
    }) ?? [[key, (each) => writeCell(each[key], type)]];

  const columns = [
    text('id'),
    ...typed('input', new ValueType([types.input], 'in')),
    ...(types.input && alters(types.input) ? typed('parsedInput', new ValueType([], 'out')) : []),
    ...typed('expected', new ValueType([types.output], 'out'), expects && [...expects]),
    text('labelledBy'),
    text('note'),
  ];
  // Where a spreadsheet parts cells at semicolons or tabs, one outside quotes would begin a new cell.
  const row = (cells: readonly string[]): string => stringify([cells], { quoted_match: /[;\t]|^\s|\s$/ });
  // Without the byte order mark, Excel does not read a file as UTF-8.
  return {
    head: `\uFEFF${row(columns.map(([name]) => name))}`,
    line: (each) => row(columns.map(([, cell]) => cell(each))),
  };
}
