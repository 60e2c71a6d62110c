import type { ChartAction, ChartGuard, ChartState, ChartTransition } from '../core/chart.ts';
import { formatDuration } from '../core/duration.ts';
import { sourceLabel } from './source-label.ts';

/** What is written on a transition. Any part may be empty. */
export type Caption = { readonly event: string; readonly guard: string; readonly actions: string };

export function guardLabel(guard: ChartGuard): string {
  const { name, source, params, failedWith, operands = [] } = guard;
  const nested = (operand: ChartGuard): string => {
    const label = guardLabel(operand);
    return (name === 'not' ? / / : / (?:and|or) /).test(label) ? `(${label})` : label;
  };
  if (operands.length > 0 && (name === 'and' || name === 'or')) return operands.map(nested).join(` ${name} `);
  if (operands[0] && name === 'not') return `not ${nested(operands[0])}`;
  if (name === 'stateIn') return `in ${paramsLabel(params)}`;
  if (name !== undefined) return params === undefined ? name : `${name}(${paramsLabel(params)})`;
  return failedWith?.join(' or ') ?? sourceLabel(source ?? '') ?? 'custom condition';
}

/** Parameters are JSON, or the source of a function that computes them. */
function paramsLabel(params = ''): string {
  try {
    const value: unknown = JSON.parse(params);
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return params;
    return Object.entries(value)
      .map(([key, each]) => `${key}: ${JSON.stringify(each)}`)
      .join(', ');
  } catch {
    return '…';
  }
}

/** `previous` is the transition before it in the chart, which tells whether it is a last resort. */
export function captionOf(
  transition: ChartTransition,
  state: ChartState,
  previous?: ChartTransition,
): Caption {
  const { trigger, guard, id } = transition;
  const branchOf = (each: string): string => each.replace(/\d+$/, '');
  const otherwise = previous?.guard !== undefined && branchOf(previous.id) === branchOf(id);
  const caption = {
    guard: guard ? guardLabel(guard) : otherwise ? 'else' : '',
    actions: actionsLabel(transition.actions),
  };
  switch (trigger.type) {
    case 'event':
      return { ...caption, event: trigger.event === '*' ? 'any event' : trigger.event };
    case 'after':
      return { ...caption, event: `after ${delayLabel(trigger.delay, trigger.ms)}` };
    case 'always':
      return { ...caption, event: caption.guard ? '' : 'always' };
    case 'final':
      return { ...caption, event: state.type === 'parallel' ? 'all done' : 'done' };
    default: {
      const step = state.invokes.find(({ key }) => key === trigger.invoke)?.step;
      const success = step?.gate && (step.gate === 'approval' ? 'approved' : 'passed');
      const word = trigger.type === 'error' ? 'error' : success;
      if (state.invokes.length > 1) return { ...caption, event: `${step?.name} ${word ?? 'done'}` };
      // An arrow out of a lone step means that it is done, and needs no word.
      const plain = state.type === 'atomic' && transition.targets.length > 0;
      return { ...caption, event: word ?? (plain ? '' : 'done') };
    }
  }
}

/** A delay is shown as written, unless that is a count of milliseconds. */
function delayLabel(delay: string, ms: number | undefined): string {
  if (ms === undefined || /^[\d.]+[a-z]+$/.test(delay)) return delay;
  return /^[\d.]+$/.test(delay) ? formatDuration(ms) : `${delay} (${formatDuration(ms)})`;
}

/** Named actions, and events raised or sent. Unnamed assignments would only be noise. */
export function actionsLabel(actions: readonly ChartAction[]): string {
  return actions
    .flatMap(({ type, event }) => {
      if (type.startsWith('xstate.')) return event ? [`${type.slice('xstate.'.length)} ${event}`] : [];
      return type === 'inline' ? [] : [type];
    })
    .join(', ');
}

export function captionText({ event, guard, actions }: Caption): string {
  const condition = guard && event ? `[${guard}]` : guard;
  return [event, condition, actions && `/ ${actions}`].filter(Boolean).join(' ');
}
