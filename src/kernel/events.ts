import { isRecord, own } from '../core/data.ts';
import { digest } from '../core/digest.ts';
import type { SendOptions } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import { withEntry } from '../core/growing.ts';
import type { OutsideEvent } from '../core/run.ts';
import { parse } from '../core/schema.ts';
import { isReservedEvent, matchesEvent, type Workflow } from '../core/workflow.ts';
import { frameHandles, sendToFrame } from './frames.ts';
import type { RunState } from './state.ts';
import { stateOf } from './stop.ts';
import type { Transaction } from './transaction.ts';

/** Whether this event has been taken under this key. Throws if another one has. */
export function isRepeatedEvent(run: RunState, event: OutsideEvent, key: string | undefined): boolean {
  const earlier = key === undefined ? undefined : own(run.eventKeys, key);
  if (earlier === undefined) return false;
  if (earlier === digest(event)) return true;
  throw new KeelsonError(
    'key_reused',
    `Run ${run.id} took a different event under this key. Use a new key for each event.`,
  );
}

export function takeOutsideEvent(tx: Transaction, given: OutsideEvent, { key, by }: SendOptions): void {
  const { run } = tx;
  const event = validEvent(tx.workflow, given);
  const root = tx.frames.get(0);
  if (run.stopped?.awaitsTurn)
    throw notAccepted(`Run ${run.id} waits for its turn, and takes no events yet.`);
  if (run.stopped) throw notAccepted(`Run ${run.id} is over, and takes no events.`);
  if (!frameHandles(tx, root, event)) {
    const accepts = acceptedEvents(tx.workflow, root.position.active);
    const why = accepts.includes(event.type)
      ? 'No guard holds for it.'
      : `It takes ${accepts.join(', ') || 'no events'} now.`;
    throw notAccepted(`Run ${run.id} cannot take "${event.type}" in state "${stateOf(root)}". ${why}`);
  }
  if (key !== undefined) run.eventKeys = withEntry(run.eventKeys, key, digest(given));
  tx.log({ type: 'event.received', event, by });
  sendToFrame(tx, 0, event, tx.label('event'));
}

/** The event as its schema parses it. Throws if the workflow cannot take it in any state. */
export function validEvent({ name, events }: Workflow, given: unknown): { type: string } {
  if (!isRecord(given) || typeof given.type !== 'string') {
    throw new KeelsonError(
      'invalid_request',
      'An event is an object with a type, such as { "type": "paid" }.',
    );
  }
  const { type, ...payload } = given;
  if (isReservedEvent(type) || type === '*' || type === '')
    throw notAccepted(`"${type}" is reserved, and cannot come from outside.`);
  const schema = events && own(events, type);
  if (events && !schema) {
    throw notAccepted(
      `Workflow "${name}" has no event "${type}". It declares ${Object.keys(events).join(', ') || 'none'}.`,
    );
  }
  const parsed = parse(schema, payload);
  if (parsed.ok) return Object.freeze({ ...(isRecord(parsed.value) && parsed.value), type });
  const details = { issues: parsed.issues };
  throw new KeelsonError('invalid_input', `Event "${type}" is not valid: ${parsed.message}`, { details });
}

function notAccepted(message: string): KeelsonError {
  return new KeelsonError('event_not_accepted', message);
}

const handlers = new WeakMap<Workflow, ReadonlyMap<string, readonly string[]>>();

/** The outside events that these states have a transition for, whatever its guard says. */
export function acceptedEvents(workflow: Workflow, active: readonly string[]): string[] {
  let byState = handlers.get(workflow);
  if (!byState) handlers.set(workflow, (byState = eventsByState(workflow)));
  return byState.size === 0 ? [] : [...new Set([...active, ''].flatMap((state) => byState.get(state) ?? []))];
}

function eventsByState({ chart, events }: Workflow): Map<string, string[]> {
  const byState = new Map<string, string[]>();
  for (const { source, trigger } of chart.transitions) {
    if (trigger.type !== 'event' || isReservedEvent(trigger.event)) continue;
    const types = events
      ? Object.keys(events).filter((type) => matchesEvent(trigger.event, type))
      : [trigger.event];
    byState.set(source, [...(byState.get(source) ?? []), ...types]);
  }
  return byState;
}
