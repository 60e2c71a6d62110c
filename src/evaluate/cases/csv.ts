import { CsvError, parse as parseCsv } from 'csv-parse/sync';
import { distance } from 'fastest-levenshtein';
import { type Data, isRecord, own, put } from '../../core/data.ts';
import { messageOf } from '../../core/errors.ts';
import { noSuchField } from '../../core/strays.ts';
import { suggest } from '../../core/suggest.ts';
import { badCase, CASE_KEYS, type CaseTypes, type Written } from './case.ts';
import { fromCellText, readCell } from './cells.ts';
import { notationOf } from './notation.ts';
import { ValueType } from './value-type.ts';

/** The header is the first row with a column of the input. What is above it is a title. */
const INPUT_COLUMN = /(^|[,;\t|]) *"? *(input(\.[^,;\t|"]+)?|parsedInput) *"? *([,;\t|]|$)/i;
const DELIMITERS = [',', ';', '\t', '|'];
const TITLE_ROWS = 50;

/** `type` is absent for a column of plain text. */
type Column = { readonly path: readonly string[]; readonly type?: ValueType };
/** `number` is the one that a spreadsheet shows. */
type Row = { readonly number: number; readonly cells: readonly string[] };

/** The cases in a CSV file's text, with each cell as the type that its schema wants. */
export function readCsv(text: string, file: string, types: CaseTypes): Written[] {
  const { header, rows, delimiter } = readTable(text, file);
  const columns = readHeader(header, file, types);
  const notations = header.cells.map((_, index) =>
    notationOf(
      rows.map(({ cells }) => cells[index] ?? ''),
      delimiter,
    ),
  );
  const width = header.cells.findLastIndex((cell) => !isBlank(cell)) + 1;
  const shortest = rows.reduce((least, { cells }) => Math.min(least, cells.length), Infinity);
  const hasFields = columns.some((column) => column?.path[0] === 'input' && column.path.length > 1);

  return rows.map(({ number, cells }) => {
    const where = (part?: string): string => `${file}, row ${number}${part ? `, column ${part}` : ''}`;
    const loose = cells.findIndex((cell, index) => isBlank(header.cells[index] ?? '') && !isBlank(cell));
    // A stray delimiter moves the cells after it, even if what falls off the end is empty.
    if (loose >= 0 || cells.length < width || cells.length > Math.max(header.cells.length, shortest)) {
      const problem =
        loose >= 0
          ? `cell ${loose + 1} has no header`
          : `it has ${cells.length} cells, and the header ${width}`;
      throw badCase(
        where(),
        `${problem}. Put quotes around a value with ${JSON.stringify(delimiter)} or a line break in it.`,
      );
    }
    const value: Record<string, Data> = {};
    for (const [index, column] of columns.entries()) {
      const cell = cells[index] ?? '';
      if (!column || isBlank(cell)) continue;
      try {
        setAt(
          value,
          column.path,
          column.type ? readCell(cell, column.type, notations[index] ?? {}) : fromCellText(cell),
        );
      } catch (error) {
        throw badCase(where(column.path.join('.')), messageOf(error));
      }
    }
    const isEmpty = hasFields && value.input === undefined && value.parsedInput === undefined;
    if (isEmpty) value.input = {};
    for (const column of columns) if (column?.path[0] === 'input') fillRequired(value, column);
    if (isEmpty && Object.keys(value.input ?? {}).length > 0)
      throw badCase(
        where(),
        'it has no input. Remove a row of totals or remarks. For empty text, write json:"".',
      );
    return { value, where };
  });
}

function isBlank(cell: string): boolean {
  return cell.trim() === '';
}

function readTable(text: string, file: string): { header: Row; rows: Row[]; delimiter: string } {
  const lines = text.split('\n', TITLE_ROWS);
  const above = lines.findIndex((line) => INPUT_COLUMN.test(line));
  const line = lines[above];
  if (line === undefined)
    throw badCase(
      file,
      'it has no header. One row must name the columns, as in id,input.text,expected.kind.',
    );
  const delimiter = DELIMITERS.reduce((best, each) =>
    line.split(each).length > line.split(best).length ? each : best,
  );
  const start = lines.slice(0, above).reduce((length, each) => length + each.length + 1, 0);
  const [header = { number: above + 1, cells: [] }, ...rest] = readRows(
    text.slice(start),
    delimiter,
    above,
    file,
  );
  // Files that were joined repeat their header.
  const isHeader = ({ cells }: Row): boolean => header.cells.every((name, index) => name === cells[index]);
  return { header, rows: rest.filter((row) => !row.cells.every(isBlank) && !isHeader(row)), delimiter };
}

function readRows(text: string, delimiter: string, above: number, file: string): Row[] {
  try {
    // People write 5" without quoting the cell. A space after a comma is layout only if the header has one too.
    const ltrim = text.split('\n', 1)[0]?.includes(`${delimiter} `);
    const options = {
      delimiter,
      record_delimiter: '\n',
      relax_column_count: true,
      relax_quotes: true,
      ltrim,
    };
    return parseCsv(text, options).map((cells, index) => ({ number: above + index + 1, cells }));
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const problem =
      error.code === 'CSV_QUOTE_NOT_CLOSED' ? 'a quote is opened and never closed' : error.message;
    throw badCase(
      `${file}, row ${above + Number(error.records) + 1}`,
      `${problem}. Inside quotes, write a quote as "".`,
    );
  }
}

function readHeader({ number, cells }: Row, file: string, types: CaseTypes): (Column | undefined)[] {
  const names: string[] = [];
  return cells.map((cell) => {
    if (isBlank(cell) || isRemark(cell.trim(), types)) return undefined;
    const refuse = (problem: string): never => {
      throw badCase(`${file}, row ${number}, column ${cell.trim()}`, problem);
    };
    const column = toColumn(cell.trim(), types, refuse);
    const name = column.path.join('.');
    const other = names.find((each) => `${each}.`.startsWith(`${name}.`) || name.startsWith(`${each}.`));
    if (other) refuse(`the column ${other} holds that already. Keep one of them.`);
    names.push(name);
    return column;
  });
}

/** A column for people, such as Remarks. One that may be a slip is not, because a check would vanish with it. */
function isRemark(title: string, types: CaseTypes): boolean {
  const word = title.toLowerCase();
  const isNear = ['input', 'expected', 'state'].some(
    (key) => word.startsWith(key) || distance(word, key) <= (key.length > 5 ? 2 : 1),
  );
  return (
    !isNear && !/\.\S/.test(title) && !match(title, CASE_KEYS) && fieldColumns(title, types).length === 0
  );
}

/** The columns of the fields that have this name. */
function fieldColumns(title: string, { input, output }: CaseTypes): string[] {
  const roots = { expected: new ValueType([output], 'out'), input: new ValueType([input], 'in') };
  return Object.entries(roots).flatMap(([root, { fields = [] }]) => {
    const name = match(title, fields);
    return name === undefined ? [] : `${root}.${name}`;
  });
}

function toColumn(title: string, types: CaseTypes, refuse: (problem: string) => never): Column {
  const [first = '', ...rest] = title.split('.').map((name) => name.trim());
  const root = match(first, CASE_KEYS);
  const typed: Readonly<Record<string, ValueType>> = {
    input: new ValueType([types.input], 'in'),
    parsedInput: new ValueType([], 'out'),
    expected: new ValueType([types.output], 'out'),
  };
  let type = root === undefined ? undefined : own(typed, root);
  if (root === undefined || (!type && rest.length > 0)) {
    const [column] = fieldColumns(title, types);
    return refuse(
      `there is no such column. ${column ? `Did you mean ${column}?` : suggest(first, CASE_KEYS)}`,
    );
  }
  const path = [root];
  while (type && rest.length > 0) {
    const { fields } = type;
    // A field's own name may hold a dot.
    const name = match(rest.join('.'), fields ?? []) ? rest.splice(0).join('.') : (rest.shift() ?? '');
    const scored = root === 'expected' && (match(name, types.scores) ?? (types.scoresAll ? name : undefined));
    const known = fields ? match(name, fields) || scored || refuse(noSuchField(name, fields)) : name;
    path.push(known);
    type = type.field(known);
  }
  return { path, type };
}

/** The known name that a header means, whatever its letter case and the spaces between its words. */
function match(name: string, known: readonly string[]): string | undefined {
  const folded = (text: string): string =>
    text
      .normalize()
      .toLowerCase()
      .replace(/[\s_-]/g, '');
  const alike = known.filter((each) => folded(each) === folded(name));
  return known.includes(name) ? name : alike.length === 1 ? alike[0] : undefined;
}

function setAt(record: Record<string, Data>, [key = '', ...rest]: readonly string[], value: Data): void {
  if (rest.length === 0) return put(record, key, value);
  const before = own(record, key);
  const inner = isRecord(before) ? { ...before } : {};
  setAt(inner, rest, value);
  put(record, key, inner);
}

/** An empty cell leaves its field out. If the field must be there, it is null or empty text. */
function fillRequired(value: Record<string, Data>, { path, type }: Column): void {
  const at = (keys: readonly string[]): Data =>
    keys.reduce<Data>((part, key) => (isRecord(part) ? own(part, key) : undefined), value);
  if (!type || path.length < 2 || at(path) !== undefined || !isRecord(at(path.slice(0, -1)))) return;
  // A schema that coerces would make 0 or a date in 1970 of either.
  const empty = [undefined, null, ''].find((each) => {
    const checked = type.check(each);
    return checked.ok && (each === undefined || checked.value === each);
  });
  if (empty !== undefined) setAt(value, path, empty);
}
