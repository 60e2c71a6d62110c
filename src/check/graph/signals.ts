import type { ChartAction, ChartGuard } from '../../core/chart.ts';
import type { FailureCode } from '../../core/failure.ts';
import type { Step } from '../../core/step.ts';
import type { Invoke } from '../../core/workflow.ts';
import { completedBy, type State } from './states.ts';

/** Something that can make a chart move. `event` is XState's name for it. */
export type Signal = { readonly event: string } & (
  | { readonly type: 'done'; readonly owner: State; readonly invoke: Invoke }
  | { readonly type: 'error'; readonly owner: State; readonly invoke: Invoke; readonly code: FailureCode }
  | { readonly type: 'final'; readonly owner: State }
  | { readonly type: 'after'; readonly owner: State; readonly delay: string; readonly ms?: number }
  /** `raised` is an event from this chart or another of the run; `overheard` is XState's own, about another state. */
  | { readonly type: 'always' | 'outside' | 'cancel' | 'raised' | 'overheard' }
);

/** Event types, or `any` where they are not known. */
export type Events = readonly string[] | 'any';

/** The events that can come to a chart. */
export type Inbox = { readonly outside: Events; readonly raised: Events };

export const ALWAYS: Signal = { type: 'always', event: '' };

const COMMON_CODES: readonly FailureCode[] = [
  'step_failed',
  'invalid_input',
  'invalid_output',
  'step_timeout',
];

export function failureCodesOf({ traits }: Step): FailureCode[] {
  const limit: FailureCode[] = traits.maxVisits === undefined ? [] : ['visit_limit'];
  const inherited = traits.fallback ? failureCodesOf(traits.fallback) : [];
  return [...new Set([...traits.errors, ...COMMON_CODES, ...limit, ...inherited])];
}

/** What can happen while `leaf` is active, `always` aside. */
export function signalsAt(leaf: State, inbox: Inbox): Signal[] {
  const signals: Signal[] = completedBy(leaf).map((owner) => ({
    type: 'final',
    owner,
    event: owner.doneEvent,
  }));
  const descriptors = new Set<string>();
  const named = new Set<FailureCode>();
  for (const owner of leaf.chain) {
    for (const [event, branches] of owner.handlers) {
      const trigger = branches[0]?.transition?.trigger;
      if (trigger?.type === 'after') signals.push({ ...trigger, owner, event });
      for (const { transition } of branches) {
        if (transition?.trigger.type === 'event') descriptors.add(event);
        for (const code of codesIn(transition?.guard)) named.add(code);
      }
    }
  }
  for (const owner of leaf.chain) {
    for (const invoke of owner.invokes) {
      signals.push({ type: 'done', owner, invoke, event: `xstate.done.actor.${invoke.id}` });
      // A code that this step lacks counts too: a chart stays valid when code replaces a model step.
      for (const code of new Set([...failureCodesOf(invoke.step), ...named])) {
        signals.push({ type: 'error', owner, invoke, code, event: `xstate.error.actor.${invoke.id}` });
      }
    }
  }
  if (descriptors.size === 0) return signals;

  const all = [...descriptors];
  const plain = all.filter((event) => !/^(xstate|keelson)\./.test(event));
  for (const type of ['outside', 'raised'] as const) {
    const events = inbox[type];
    for (const event of events === 'any' ? plain : events) signals.push({ type, event });
  }
  signals.push({ type: 'cancel', event: 'keelson.cancel' });
  for (const event of all) {
    if (event === '*' || event.startsWith('xstate.')) signals.push({ type: 'overheard', event });
  }
  return signals;
}

function codesIn(guard: ChartGuard | undefined): FailureCode[] {
  return [...(guard?.failedWith ?? []), ...(guard?.operands ?? []).flatMap(codesIn)];
}

/** The events that these actions can raise, or send, as `builtin` says. */
export function eventsOf(actions: readonly ChartAction[], builtin: 'xstate.raise' | 'xstate.sendTo'): Events {
  return joinEvents(
    actions.map((action) => {
      const type = action.builtin ?? action.type;
      if (type === 'xstate.enqueueActions') return 'any';
      if (type !== builtin) return [];
      return action.event === undefined ? 'any' : [action.event];
    }),
  );
}

export function joinEvents(lists: readonly Events[]): Events {
  return lists.includes('any') ? 'any' : [...new Set(lists.flat())];
}
