import { type Data, type DataRecord, isList, isRecord } from '../../../src/core/data.ts';
import { omittedBytes } from '../../../src/core/omitted.ts';
import { timeText } from '../form/times.ts';
import { count, dayOrTime, revealed, words } from '../ui/format.ts';
import { currencyOf, isMoney, isName, isRows, numberIn, totalName, totalsOf } from './amounts.ts';

const FIGURES = 5;
const FIELDS = 3;
const CHARACTERS = 60;
const LEVELS = 3;

type Fact = { readonly text: string; readonly rank: 'money' | 'number' | 'text' };

/** Enough of a value to tell it from another: its amounts, wherever they stand, and its first other fields. */
export function glance(value: Data, fields = FIELDS): { readonly amounts: string; readonly rest: string } {
  const facts = factsIn(value, '', {}, 0);
  const line = (some: readonly Fact[]): string => some.map(({ text }) => text).join(' · ');
  const of = (rank: Fact['rank']): Fact[] => facts.filter((fact) => fact.rank === rank);
  // An amount may have any name, so the other numbers follow the known ones.
  const figures = [...of('money'), ...of('number')];
  const more = figures.length > FIGURES ? ` · and ${figures.length - FIGURES} more` : '';
  return { amounts: line(figures.slice(0, FIGURES)) + more, rest: line(of('text').slice(0, fields)) };
}

function factsIn(value: Data, name: string, parent: DataRecord, depth: number): Fact[] {
  const fact = (rank: Fact['rank'], text: string): Fact[] => [
    { rank, text: revealed(name ? `${words(name)}: ${text}` : text) },
  ];
  // As a field, its size would read as an amount.
  if (omittedBytes(value)) return fact('text', 'too large to preview');
  if (isList(value)) {
    const { sums, isComplete } = totalsOf(isRows(value) ? value : []);
    const totals = [...sums].map(([column, sum]) => `${totalName(words(column))}: ${sum}`);
    const items =
      isComplete || depth >= LEVELS ? [] : value.flatMap((item) => factsIn(item, name, {}, depth + 1));
    // Where no sum can stand for the items, their own figures do.
    const figures = items.filter(({ rank }) => rank !== 'text');
    const rank =
      totals.length > 0 || figures.some((each) => each.rank === 'money')
        ? 'money'
        : (figures[0]?.rank ?? 'text');
    return [...fact(rank, [count(value.length, 'item'), ...totals].join(' · ')), ...figures];
  }
  if (isRecord(value)) {
    // The figure of `amount: { value, currency }` goes by the outer name.
    const fields = Object.entries(depth < LEVELS ? value : {}).map(
      ([key, part]) =>
        [key === 'value' && isMoney(name) && !Object.hasOwn(value, name) ? name : key, part] as const,
    );
    const record = Object.fromEntries(fields);
    const stated = fields.map(
      ([key, part]) => typeof part === 'number' && isMoney(key) && currencyOf(record, key)?.field,
    );
    return fields
      .filter(([key]) => !stated.includes(key))
      .flatMap(([key, part]) => factsIn(part, key, record, depth + 1));
  }
  if (typeof value === 'number') {
    const currency = isMoney(name) && currencyOf(parent, name)?.label;
    return fact(
      isMoney(name) ? 'money' : isName(name) ? 'text' : 'number',
      numberIn(name, value) + (currency ? ` ${currency}` : ''),
    );
  }
  if (typeof value !== 'string' || value === '' || /\n|^[\w+/=]{200}/.test(value)) return [];
  if (timeText(value)) return fact('text', dayOrTime(value));
  const text = value.length > CHARACTERS ? `${value.slice(0, CHARACTERS)}…` : value;
  return fact(isMoney(name) && /^\D{0,4}[\d.,' ]+\D{0,4}$/.test(value) ? 'money' : 'text', text);
}
