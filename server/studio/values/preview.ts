import { type Data, type DataRecord, isList, isRecord } from '../../../src/core/data.ts';
import { omittedBytes } from '../../../src/core/omitted.ts';
import { timeText } from '../form/times.ts';
import { count, dayOrTime, revealed, words } from '../ui/format.ts';
import {
  columnsOf,
  currencyOf,
  isCurrency,
  isMoney,
  isName,
  isRows,
  numberIn,
  totalName,
  totalOf,
} from './amounts.ts';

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
    const rows = isRows(value) ? value : [];
    const totals = columnsOf(rows).flatMap((column) => {
      const total = totalOf(rows, column);
      return total ? `${totalName(words(column))}: ${total}` : [];
    });
    return fact(totals.length > 0 ? 'money' : 'text', [count(value.length, 'item'), ...totals].join(' · '));
  }
  if (isRecord(value)) {
    const fields = depth < LEVELS ? Object.entries(value) : [];
    const hasAmount = fields.some(([key, part]) => isMoney(key) && typeof part === 'number');
    return fields
      .filter(([key]) => !(hasAmount && isCurrency(key) && currencyOf(value)))
      .flatMap(([key, part]) => factsIn(part, key, value, depth + 1));
  }
  if (typeof value === 'number') {
    const currency = isMoney(name) && currencyOf(parent);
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
