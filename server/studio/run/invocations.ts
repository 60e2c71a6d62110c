import type { Entry, StepPlace } from '../../../src/core/log.ts';
import { childrenAround } from '../chart/states.ts';

export type InvocationEntry = Extract<Entry, StepPlace>;

/** One invocation of a step, gathered from the log. */
export type Invocation = Omit<StepPlace, 'invocation'> & {
  readonly id: number;
  /** How many fan-outs and children lie around it. */
  readonly depth: number;
  readonly startedAt: number;
  readonly entries: InvocationEntry[];
  readonly parent?: Invocation;
  readonly inner: Invocation[];
  kind?: string;
  status: 'running' | 'asking' | 'uncertain' | 'finished' | 'failed' | 'stopped';
  ms?: number;
  /** These three count the invocations inside it too. */
  calls: number;
  tokens: number;
  usd: number;
};

const STATUS_AFTER: Partial<Record<Entry['type'], Invocation['status']>> = {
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

/** The invocations in a log, each followed by those inside it. */
export function invocationsIn(entries: readonly Entry[]): Invocation[] {
  const invocations = new Map<number, Invocation>();
  /** The latest invocation at each place that can have others inside it. */
  const hosts = new Map<string, Invocation>();
  for (const entry of entries) {
    if (entry.type === 'run.ended') {
      for (const each of invocations.values()) if (each.ms === undefined) end(each, entry, 'stopped');
    }
    if (!('invocation' in entry)) continue;
    const invocation = invocations.get(entry.invocation) ?? begin(entry, hosts);
    invocations.set(entry.invocation, invocation);
    record(invocation, entry, hosts);
  }
  const withInner = (outer: Invocation): Invocation[] => [outer, ...outer.inner.flatMap(withInner)];
  return [...invocations.values()].filter(({ parent }) => !parent).flatMap(withInner);
}

function placeKey(state: string, item: readonly number[] = []): string {
  return `${item.join()} ${state}`;
}

function begin(entry: InvocationEntry, hosts: ReadonlyMap<string, Invocation>): Invocation {
  const { state, item, step, invocation: id, at } = entry;
  // An item has its fan-out's state and one more index. A child's step has the child's key in front.
  const fanOut = item && hosts.get(placeKey(state, item.slice(0, -1)));
  const child = childrenAround(state)
    .at(-1)
    ?.replace(/\[\d+\]$/, '');
  const parent = fanOut ?? (child === undefined ? undefined : hosts.get(placeKey(child, item)));
  const invocation: Invocation = {
    state,
    item,
    step,
    id,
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
  parent?.inner.push(invocation);
  return invocation;
}

function record(invocation: Invocation, entry: InvocationEntry, hosts: Map<string, Invocation>): void {
  invocation.entries.push(entry);
  const status = STATUS_AFTER[entry.type];
  if (status === 'finished' || status === 'failed' || status === 'stopped') end(invocation, entry, status);
  else if (status) Object.assign(invocation, { status, ms: undefined });
  if (entry.type === 'step.started') {
    invocation.kind = entry.kind;
    if (entry.kind === 'fanOut' || entry.kind === 'workflow')
      hosts.set(placeKey(invocation.state, invocation.item), invocation);
  }
  if (entry.type !== 'model.answered' && entry.type !== 'model.failed') return;
  const { input, output, cacheRead, cacheWrite } = entry.tokens;
  for (let each: Invocation | undefined = invocation; each; each = each.parent) {
    each.calls++;
    each.tokens += input + output + cacheRead + cacheWrite;
    each.usd += entry.usd;
  }
}

function end(invocation: Invocation, entry: Entry, status: Invocation['status']): void {
  invocation.status = status;
  invocation.ms = 'ms' in entry ? entry.ms : Date.parse(entry.at) - invocation.startedAt;
}

export function lastOf<Type extends InvocationEntry['type']>(
  { entries }: Invocation,
  type: Type,
): Extract<InvocationEntry, { type: Type }> | undefined {
  return entries.findLast((entry): entry is Extract<InvocationEntry, { type: Type }> => entry.type === type);
}
