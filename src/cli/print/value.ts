import { type Data, isRecord } from '../../core/data.ts';
import { formatDuration } from '../../core/duration.ts';
import type { RunSummary } from '../../core/run.ts';
import type { Difference } from '../../history/differences.ts';
import { count, type Line, type Span, type Style, styled, wrap } from './text.ts';

export { dollars } from '../../../server/numbers.ts';

const LONGEST = 400;

/** A value for a person: one line for each field. Unless `whole`, a long one is cut, and says so. */
export function valueLines(value: Data, whole = false): string[] {
  const show = (part: Data): string => {
    if (part instanceof Date) return part.toISOString();
    const text = typeof part === 'string' && part !== '' ? part : (JSON.stringify(part) ?? 'nothing');
    if (whole) return text;
    const line = text.slice(0, LONGEST).replace(/\s+/g, ' ').trim();
    return text.length > LONGEST ? `${line}… (${count(text.length, 'character')})` : line;
  };
  const fields = isRecord(value) ? Object.entries(value).filter(([, part]) => part !== undefined) : [];
  return fields.length > 0 ? fields.map(([key, part]) => `${key}: ${show(part)}`) : [show(value)];
}

export function isCutShort(value: Data): boolean {
  return valueLines(value).some((line) => /… \([\d,]+ characters\)$/.test(line));
}

export function differenceLines({ path, before, after }: Difference, width: number): Line[] {
  const side = (sign: '-' | '+', value: Data): Line[] =>
    value === undefined
      ? []
      : wrap(JSON.stringify(value), width - 2).map((text) =>
          styled(sign === '-' ? 'red' : 'green', `${sign} ${text}`),
        );
  return ['', path, ...side('-', before), ...side('+', after)];
}

/** `3m ago`, `in 2.5d`. */
export function fromNow(time: string): string {
  const ms = Math.round((Date.parse(time) - Date.now()) / 1000) * 1000;
  if (ms === 0) return 'now';
  return ms < 0 ? `${formatDuration(-ms)} ago` : `in ${formatDuration(ms)}`;
}

const STYLES: Record<NonNullable<RunSummary['outcome']> | RunSummary['status'], Style> = {
  running: 'cyan',
  waiting: 'cyan',
  done: 'bold',
  verified: 'green',
  unverified: 'bold',
  partial: 'yellow',
  incomplete: 'magenta',
  failed: 'red',
};

/** A done run's outcome, and otherwise its status. */
export function standing(run: Pick<RunSummary, 'status' | 'outcome'>): Span {
  const word = run.outcome ?? run.status;
  return styled(STYLES[word], word);
}
