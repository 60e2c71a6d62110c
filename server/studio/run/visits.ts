import type { Entry, StepPlace } from '../../../src/core/log.ts';
import { childrenAround } from '../chart/states.ts';

export type VisitEntry = Extract<Entry, StepPlace>;

/** One invocation of a step, gathered from the log. */
export type Visit = StepPlace & {
  /** How many fan-outs and children lie around it. */
  readonly depth: number;
  readonly startedAt: number;
  readonly entries: VisitEntry[];
  readonly parent?: Visit;
  readonly inner: Visit[];
  kind?: string;
  status: 'running' | 'asking' | 'uncertain' | 'finished' | 'failed' | 'stopped';
  ms?: number;
  /** These three count the visits inside it too. */
  calls: number;
  tokens: number;
  usd: number;
};

const STATUS_AFTER: Partial<Record<Entry['type'], Visit['status']>> = {
  'step.started': 'running',
  'model.called': 'running',
  'effect.settled': 'running',
  'approval.decided': 'running',
  'approval.requested': 'asking',
  'effect.uncertain': 'uncertain',
  'step.finished': 'finished',
  'step.failed': 'failed',
  'step.stopped': 'stopped',
};

/** The visits in a log, each followed by those inside it. */
export function visitsIn(entries: readonly Entry[]): Visit[] {
  const visits = new Map<number, Visit>();
  /** The latest visit at each place that can have others inside it. */
  const hosts = new Map<string, Visit>();
  for (const entry of entries) {
    if (entry.type === 'run.ended') {
      for (const visit of visits.values()) if (visit.ms === undefined) end(visit, entry, 'stopped');
    }
    if (!('invocation' in entry)) continue;
    const visit = visits.get(entry.invocation) ?? begin(entry, hosts);
    visits.set(entry.invocation, visit);
    record(visit, entry, hosts);
  }
  const withInner = (visit: Visit): Visit[] => [visit, ...visit.inner.flatMap(withInner)];
  return [...visits.values()].filter(({ parent }) => !parent).flatMap(withInner);
}

function placeKey(state: string, item: readonly number[] = []): string {
  return `${item.join()} ${state}`;
}

function begin({ state, item, step, invocation, at }: VisitEntry, hosts: ReadonlyMap<string, Visit>): Visit {
  // An item has its fan-out's state and one more index. A child's step has the child's key in front.
  const fanOut = item && hosts.get(placeKey(state, item.slice(0, -1)));
  const child = childrenAround(state)
    .at(-1)
    ?.replace(/\[\d+\]$/, '');
  const parent = fanOut ?? (child === undefined ? undefined : hosts.get(placeKey(child, item)));
  const visit: Visit = {
    state,
    item,
    step,
    invocation,
    parent,
    depth: parent ? parent.depth + 1 : 0,
    startedAt: Date.parse(at),
    entries: [],
    inner: [],
    status: 'running',
    calls: 0,
    tokens: 0,
    usd: 0,
  };
  parent?.inner.push(visit);
  return visit;
}

function record(visit: Visit, entry: VisitEntry, hosts: Map<string, Visit>): void {
  visit.entries.push(entry);
  const status = STATUS_AFTER[entry.type];
  if (status === 'finished' || status === 'failed' || status === 'stopped') end(visit, entry, status);
  else if (status) Object.assign(visit, { status, ms: undefined });
  if (entry.type === 'step.started') {
    visit.kind = entry.kind;
    if (entry.kind === 'fanOut' || entry.kind === 'workflow')
      hosts.set(placeKey(visit.state, visit.item), visit);
  }
  if (entry.type !== 'model.answered' && entry.type !== 'model.failed') return;
  const { input, output, cacheRead, cacheWrite } = entry.tokens;
  for (let each: Visit | undefined = visit; each; each = each.parent) {
    each.calls++;
    each.tokens += input + output + cacheRead + cacheWrite;
    each.usd += entry.usd;
  }
}

function end(visit: Visit, entry: Entry, status: Visit['status']): void {
  visit.status = status;
  visit.ms = 'ms' in entry ? entry.ms : Date.parse(entry.at) - visit.startedAt;
}

export function lastOf<Type extends VisitEntry['type']>(
  { entries }: Visit,
  type: Type,
): Extract<VisitEntry, { type: Type }> | undefined {
  return entries.findLast((entry): entry is Extract<VisitEntry, { type: Type }> => entry.type === type);
}
