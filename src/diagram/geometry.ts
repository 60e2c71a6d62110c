import type { Icon, Look } from './looks.ts';
import type { Font } from './text.ts';

export type Point = { readonly x: number; readonly y: number };
export type Size = { readonly width: number; readonly height: number };
export type Rect = Point & Size;

/** One line. Its place is relative to the box or label that holds it. */
export type Line = Rect & {
  readonly text: string;
  readonly font: Font;
  readonly look?: Look;
  /** Set on a transition without a target, which is written inside its state. */
  readonly transition?: string;
};

export type PlacedIcon = Point & { readonly icon: Icon; readonly look?: Look };

/** A `frame` holds other boxes, and a `region` is one that runs beside others. `any` stands for its whole frame. */
export type Role = 'state' | 'final' | 'frame' | 'region' | 'initial' | 'history' | 'any';

export type Box = Rect & {
  readonly id: string;
  /** The id of the box around it. */
  readonly parent?: string;
  readonly role: Role;
  /** Its path, as the log names it. */
  readonly state?: string;
  readonly look?: Look;
  readonly many?: boolean;
  readonly ending?: 'failed' | 'incomplete';
  /** The names to put in `open` to see inside it, or to take out if it is `opened`. */
  readonly opens?: readonly string[];
  readonly opened?: boolean;
  /** The height of the part that holds its own text. */
  readonly header: number;
  readonly lines: readonly Line[];
  readonly icons: readonly PlacedIcon[];
  readonly tooltip: string;
};

/** `initial` leads to an initial state, or to a history state's default. */
export type ArrowKind = 'normal' | 'error' | 'timer' | 'initial';

/** A transition with several targets has an arrow for each. */
export type Arrow = {
  readonly id: string;
  /** Its id in the chart, after its child's prefix. */
  readonly transition?: string;
  /** The ids of boxes. */
  readonly from: string;
  readonly to: string;
  readonly kind: ArrowKind;
  /** It lies on the longest way to a good end that meets no error. */
  readonly main: boolean;
  readonly points: readonly Point[];
  readonly label?: Rect & { readonly lines: readonly Line[] };
  readonly tooltip: string;
};

/** A chart, placed, in pixels from the top left. It is plain JSON. Outer boxes come first. */
export type Layout = Size & {
  readonly name: string;
  readonly boxes: readonly Box[];
  readonly arrows: readonly Arrow[];
};
