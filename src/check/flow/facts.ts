import { memoize } from '../../core/memoize.ts';
import type { Source } from '../../core/provenance.ts';
import type { Schema } from '../../core/schema.ts';
import type { Move } from '../graph/graph.ts';
import { movesOf, type Trail } from '../graph/search.ts';
import { describe, pathTo } from '../report.ts';
import type { Scope, Site } from '../scope.ts';
import type { Path } from './paths.ts';

/** Something that can be true of one field of a context. */
export type Claim =
  | { readonly type: 'source'; readonly source: Source }
  /** A user's function wrote it, so it may hold anything. */
  | { readonly type: 'opaque' }
  | Unseen
  /** Nothing has written it. */
  | { readonly type: 'unwritten' }
  /** What wrote it may have left it out. */
  | { readonly type: 'absent' }
  /** The step gave it, and its branch's own `assign` did not keep it. */
  | { readonly type: 'dropped'; readonly by: Site }
  /** It has been through this schema's transform, in `by` or else in the chart's input or an event. A step of code may have changed it `since`. */
  | { readonly type: 'transformed'; readonly schema: Schema; readonly by?: Site; readonly since?: true };

/** What is at `path` in the field comes from the model of `by`, and no gate has been shown it. */
export type Unseen = {
  readonly type: 'unseen';
  readonly by: Site;
  /** The families of the models that it was made from. A judge on any of them does not see it. */
  readonly models: readonly string[];
  readonly path: Path;
};

export type Fact = { readonly field: string; readonly claim: Claim };

/** A route on which a fact holds: moves in one chart, after the route to that chart. */
export type Route = { readonly scope: Scope; readonly trail: Trail; readonly outer?: Route | undefined };

export type Routed = Fact & { readonly route: Route };

/**
 * - `possible`: all that can hold in some run, and perhaps more. What is not among it is proved never to hold.
 * - `certain`: only what holds on a real route, with each guard able to go either way.
 */
export type Mode = 'possible' | 'certain';

/** What one pass follows. An engine that loads a workflow needs only the cheapest. */
export type Question = { readonly mode: Mode; readonly claims: readonly Claim['type'][] };

export const WHAT_MAY_BE: Question = {
  mode: 'possible',
  claims: ['source', 'opaque', 'unseen', 'unwritten', 'absent'],
};
export const WHAT_IS_OPAQUE: Question = { mode: 'possible', claims: ['opaque'] };
export const WHAT_IS_UNSEEN: Question = { mode: 'certain', claims: ['unseen'] };
export const WHAT_IS_AMISS: Question = { mode: 'certain', claims: ['unwritten', 'dropped', 'transformed'] };

export const OPAQUE: Claim = { type: 'opaque' };
export const UNWRITTEN: Claim = { type: 'unwritten' };
export const ABSENT: Claim = { type: 'absent' };

export function writtenBy(source: Source): Claim {
  return { type: 'source', source };
}

const ids = new WeakMap<object, number>();
let nextId = 0;

/** Equal for equal facts. */
export function keyOf({ field, claim }: Fact): string {
  const idOf = (part: object): number => memoize(ids, part, () => nextId++);
  const parts = Object.values(claim).map((part: unknown) =>
    typeof part === 'object' && part !== null && !Array.isArray(part) ? idOf(part) : part,
  );
  return JSON.stringify([field, parts]);
}

export function movesOn({ trail, outer }: Route): Move[] {
  return [...(outer ? movesOn(outer) : []), ...movesOf(trail)];
}

export function describeRoute({ scope, trail, outer }: Route): string[] {
  const { parent } = scope;
  const before = outer ? describeRoute(outer) : parent ? pathTo(parent.scope, parent.state) : [];
  return [...before, ...describe(scope, movesOf(trail))];
}
