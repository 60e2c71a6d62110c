import { statesAround } from '../core/chart-states.ts';
import { roundUsd, totalTokens } from '../core/cost.ts';
import { type Data, isRecord } from '../core/data.ts';
import type { Entry, StepPlace } from '../core/log.ts';
import type { Traits } from '../core/step.ts';

/* The one reader of a run's log. It needs no workflow, and the studio uses it in a browser. */

export type InvocationEntry = Extract<Entry, StepPlace>;

/** The traits that a log tells of a step. */
type LoggedTraits = Pick<Traits, 'gate'> & {
  readonly [Trait in 'model' | 'effect' | 'fanOut' | 'child']?: true;
};

/** One invocation of a step, as far as the log has been read. */
export type Invocation = Omit<StepPlace, 'invocation'> & {
  readonly id: number;
  readonly parent?: Invocation;
  /** How many fan-outs and children lie around it. */
  readonly depth: number;
  readonly startedAt: number;
  /** Empty, as `inner` is, under a reader that does not keep them. */
  readonly entries: InvocationEntry[];
  readonly inner: Invocation[];
  /** A label for people. It is empty for a step that the budget stopped before it could start. */
  kind: string;
  traits: LoggedTraits;
  /** As its schema parsed it, unless the step failed with `invalid_input`. */
  input: Data;
  /** For an approval, the value of its latest request. */
  asked?: Data;
  status: 'running' | 'asking' | 'uncertain' | 'finished' | 'failed' | 'stopped';
  ms?: number;
  /** A fork took its result from the source. */
  reused?: true;
  /** The models that answered it. */
  models: readonly string[];
  /** These three count the invocations inside it too. */
  calls: number;
  tokens: number;
  usd: number;
};

const TRAITS: ReadonlyMap<string, LoggedTraits> = new Map([
  ['llm', { model: true }],
  ['agent', { model: true }],
  ['judge', { model: true, gate: 'judge' }],
  ['check', { gate: 'check' }],
  ['approval', { gate: 'approval' }],
  ['effect', { effect: true }],
  ['fanOut', { fanOut: true }],
  ['workflow', { child: true }],
]);

const PLAIN: LoggedTraits = {};

const STATUS_AFTER: Partial<Record<Entry['type'], Invocation['status']>> = {
  'step.started': 'running',
  'step.retrying': 'running',
  'model.called': 'running',
  'effect.settled': 'running',
  'approval.decided': 'running',
  'approval.requested': 'asking',
  'effect.uncertain': 'uncertain',
  'step.finished': 'finished',
  'step.failed': 'failed',
  'step.stopped': 'stopped',
};

export function traitsOfKind(kind: string): LoggedTraits {
  return TRAITS.get(kind) ?? PLAIN;
}

/** Whether an approval's output says that its rule gave it, and no person. */
export function isAutomatic(output: Data): boolean {
  return isRecord(output) && output.auto === true;
}

/** Whether a step runs other steps, and does no work of its own. */
export function isContainer({ traits }: { readonly traits: LoggedTraits | Traits }): boolean {
  return Boolean(traits.fanOut ?? traits.child);
}

/** Gathers invocations from a log, an entry at a time, so that a stored run and a live one read the same. */
export class LogReader {
  readonly #keeps: boolean;
  readonly #invocations = new Map<number, Invocation>();
  readonly #open = new Set<Invocation>();
  /** Those that were open when the run ended, which a retry takes up again. */
  #suspended: readonly Invocation[] = [];
  /** For logs that name no parents: the latest fan-out or child at each place. */
  readonly #containers = new Map<string, Invocation>();

  /** With `keeps: false` it holds no entries and forgets what has finished, for following a run of any length. */
  constructor({ keeps = true } = {}) {
    this.#keeps = keeps;
  }

  /** In the order in which they started. */
  get all(): Invocation[] {
    return [...this.#invocations.values()];
  }

  /** Those that have started and not ended, oldest first. */
  get open(): Invocation[] {
    return [...this.#open];
  }

  get(id: number): Invocation | undefined {
    return this.#invocations.get(id);
  }

  /** Gives the invocation that the entry is about, if any. */
  read(entry: InvocationEntry): Invocation;
  read(entry: Entry): Invocation | undefined;
  read(entry: Entry): Invocation | undefined {
    if (entry.type === 'run.ended') {
      this.#suspended = this.open;
      for (const each of this.#suspended) this.#setStatus(each, entry, 'stopped');
    } else if (entry.type === 'run.retried') {
      for (const each of this.#suspended) this.#setStatus(each, entry, 'running');
    }
    if (!('invocation' in entry)) return undefined;
    const invocation = this.#invocations.get(entry.invocation) ?? this.#begin(entry);
    if (this.#keeps) invocation.entries.push(entry);
    const status = STATUS_AFTER[entry.type];
    if (status) this.#setStatus(invocation, entry, status);
    this.#note(invocation, entry);
    if (!this.#keeps && (status === 'finished' || status === 'stopped'))
      this.#invocations.delete(entry.invocation);
    return invocation;
  }

  #begin(entry: InvocationEntry): Invocation {
    const { state, item, step, invocation: id, at } = entry;
    const named = entry.type === 'step.started' ? entry.parent : undefined;
    const parent = named === undefined ? this.#containerAround(entry) : this.#invocations.get(named);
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
      kind: '',
      traits: PLAIN,
      input: undefined,
      status: 'running',
      models: [],
      calls: 0,
      tokens: 0,
      usd: 0,
    };
    if (this.#keeps) parent?.inner.push(invocation);
    this.#invocations.set(id, invocation);
    return invocation;
  }

  /** An item has its fan-out's state and one more index. A child's step has the child's key in front. */
  #containerAround({ state, item }: StepPlace): Invocation | undefined {
    if (this.#containers.size === 0) return undefined;
    const fanOut = item && this.#containers.get(containerKey(state, item.slice(0, -1)));
    const child = statesAround(state).at(-1);
    return fanOut ?? (child === undefined ? undefined : this.#containers.get(containerKey(child, item)));
  }

  #setStatus(invocation: Invocation, entry: Entry, status: Invocation['status']): void {
    invocation.status = status;
    if (status === 'finished' || status === 'failed' || status === 'stopped') {
      invocation.ms = 'ms' in entry ? entry.ms : Date.parse(entry.at) - invocation.startedAt;
      this.#open.delete(invocation);
    } else {
      invocation.ms = undefined;
      this.#open.add(invocation);
    }
  }

  #note(invocation: Invocation, entry: InvocationEntry): void {
    if (entry.type === 'step.started') {
      invocation.kind = entry.kind;
      invocation.traits = traitsOfKind(entry.kind);
      invocation.input = entry.input;
      if (isContainer(invocation) && entry.parent === undefined)
        this.#containers.set(containerKey(invocation.state, invocation.item), invocation);
    } else if (entry.type === 'approval.requested') {
      invocation.asked = entry.input;
    } else if (entry.type === 'step.reused') {
      invocation.reused = true;
      invocation.models = entry.models ?? [];
    } else if (entry.type === 'model.answered' || entry.type === 'model.failed') {
      if (entry.type === 'model.answered' && !invocation.models.includes(entry.model))
        invocation.models = [...invocation.models, entry.model];
      for (let each: Invocation | undefined = invocation; each; each = each.parent) {
        each.calls++;
        each.tokens += totalTokens(entry.tokens);
        each.usd = roundUsd(each.usd + entry.usd);
      }
    }
  }
}

function containerKey(state: string, item: readonly number[] = []): string {
  return `${item.join()} ${state}`;
}

export function readLog(entries: readonly Entry[]): LogReader {
  const reader = new LogReader();
  for (const entry of entries) reader.read(entry);
  return reader;
}

/** The invocations in a log, each followed by those inside it. */
export function invocationsIn(entries: readonly Entry[]): Invocation[] {
  return readLog(entries)
    .all.filter(({ parent }) => !parent)
    .flatMap(withInner);
}

/** An invocation, and all that ran inside it. */
function withInner(outer: Invocation): Invocation[] {
  return [outer, ...outer.inner.flatMap(withInner)];
}

export function lastOf<Type extends InvocationEntry['type']>(
  { entries }: Invocation,
  type: Type,
): Extract<InvocationEntry, { type: Type }> | undefined {
  return entries.findLast((entry): entry is Extract<InvocationEntry, { type: Type }> => entry.type === type);
}

/** Whether a timer caused this entry. */
export function isTimer(log: readonly Entry[], index: number): boolean {
  const [first, before, entry] = [log[0], log[index - 1], log[index]];
  if (entry?.type === 'step.failed') return entry.error.code === 'approval_expired';
  if (entry?.type !== 'transition') return false;
  if (entry.cause === 'timer' || entry.event.startsWith('xstate.after.')) return true;
  // The first release logged no causes. There, only a delayed event's transition comes first at its time.
  const namesCauses = first?.type === 'run.started' && first.chart !== undefined;
  return !namesCauses && before !== undefined && before.at !== entry.at;
}
