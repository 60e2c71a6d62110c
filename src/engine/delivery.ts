import { type Data, toData } from '../core/data.ts';
import { milliseconds } from '../core/duration.ts';
import type { DeliverOptions } from '../core/engine.ts';
import { KeelsonError, messageOf } from '../core/errors.ts';
import type { OutsideEvent } from '../core/run.ts';
import { matchesEvent, type Workflow } from '../core/workflow.ts';
import { validEvent } from '../kernel/events.ts';
import type { RunState } from '../kernel/state.ts';
import { labelsOf } from '../kernel/view.ts';
import { checkCall } from './requests.ts';

/** Which run an event is for. */
type Addressee = {
  readonly workflow: string;
  readonly tenant?: string;
  readonly labels: readonly string[];
};

/** A call of `deliver`, checked. `hold` is in milliseconds. */
export type DeliveryRequest = Addressee & {
  readonly event: OutsideEvent & Data;
  readonly key?: string;
  readonly by?: string;
  readonly hold?: number;
};

/** Refuses at once what no run could ever take, so that it is not held in vain. */
export function toDeliveryRequest(
  workflow: Workflow,
  given: OutsideEvent,
  options: DeliverOptions,
): DeliveryRequest {
  checkCall('deliver', options);
  const { labels, tenant, key, by } = options;
  if (!labels?.length)
    throw new KeelsonError(
      'invalid_request',
      "deliver() needs the labels of the run, such as ['payment:p_81'].",
    );
  const hold = options.hold === undefined ? undefined : milliseconds(options.hold, 'hold', 'invalid_request');
  const { type } = validEvent(workflow, given);
  if (
    !workflow.chart.transitions.some(
      ({ trigger }) => trigger.type === 'event' && matchesEvent(trigger.event, type),
    )
  )
    throw new KeelsonError('event_not_accepted', `No state of "${workflow.name}" takes the event "${type}".`);
  try {
    // A copy has the type of its original.
    const event = toData(given, 'the event') as DeliveryRequest['event'];
    return { workflow: workflow.name, event, labels: [...new Set(labels)].sort(), tenant, key, by, hold };
  } catch (cause) {
    throw new KeelsonError('invalid_input', messageOf(cause), { cause });
  }
}

/** Whoever starts a run chooses its labels, so across tenants only the computed ones can be trusted. */
export function isAddressee(run: RunState, { workflow, tenant, labels }: Addressee): boolean {
  if (run.workflow !== workflow || (tenant !== undefined && run.tenant !== tenant)) return false;
  const has = tenant === undefined ? (run.computedLabels ?? []) : labelsOf(run);
  return labels.every((label) => has.includes(label));
}

/** The one run among those that match. */
export function onlyMatch<Found extends { readonly id: string }>(
  found: readonly Found[],
  to: Addressee,
): Found {
  const [first, second] = found;
  if (first && !second) return first;
  const which = `of "${to.workflow}" with the labels ${to.labels.map((label) => JSON.stringify(label)).join(', ')}`;
  if (!first) {
    const hint =
      to.tenant === undefined ? ' Without a tenant, only labels that the workflow computed count.' : '';
    throw new KeelsonError('run_not_found', `There is no unfinished run ${which}.${hint}`);
  }
  const runIds = found.map(({ id }) => id);
  const message = `There are several unfinished runs ${which}, among them ${runIds.join(', ')}. Nothing was sent. Give more labels, or send to one by its id.`;
  throw new KeelsonError('ambiguous', message, { details: { runIds } });
}
