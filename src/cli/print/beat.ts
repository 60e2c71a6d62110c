import { pad } from './table.ts';
import { clip, type Line, type Span, styled, widthOf, wrap } from './text.ts';

/** One thing that happened in a run. */
export type Beat = {
  readonly at: string;
  readonly mark: keyof typeof MARKS;
  readonly place: string;
  readonly kind: string;
  /** Short facts, on the same line. */
  readonly facts: readonly string[];
  /** Texts below it. */
  readonly details?: readonly string[];
};

const MARKS = {
  done: styled('green', '✓'),
  failed: styled('red', '✗'),
  trouble: styled('yellow', '!'),
  asked: styled('cyan', '?'),
  moved: styled('cyan', '→'),
  aside: styled('dim', '·'),
} as const;

export type Layout = { readonly width: number; readonly placeWidth: number };

/** Leaves at least half of the line for the facts. */
export function layoutFor(places: readonly string[], width: number): Layout {
  const widest = places.reduce((most, place) => Math.max(most, widthOf(place)), 0);
  return { width, placeWidth: Math.min(widest, Math.max(12, Math.floor(width / 2) - 12)) };
}

const KIND_WIDTH = 10;
const INDENT = ' '.repeat(11);

export function beatLines(beat: Beat, { width, placeWidth }: Layout): Line[] {
  const time = new Date(beat.at).toTimeString().slice(0, 8);
  const place = clip(beat.place, Math.max(placeWidth, width / 2 - 12));
  const columns: Span[] = beat.place
    ? [...pad([...place, '  '], placeWidth + 2), ...pad([styled('dim', beat.kind)], KIND_WIDTH)]
    : [];
  const line = [styled('dim', time), ' ', MARKS[beat.mark], ' ', ...columns, beat.facts.join(' · ')];
  const details = (beat.details ?? []).flatMap((text) => wrap(text, width - INDENT.length));
  return [clip(line, width), ...details.map((text) => [INDENT, styled('dim', text)])];
}
