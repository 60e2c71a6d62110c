import { isRecord, own } from '../../core/data.ts';
import { withDates } from '../../core/dates.ts';
import { KeelsonError } from '../../core/errors.ts';
import type { OutsideEvent } from '../../core/run.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Terminal } from '../terminal.ts';
import { checkNames, type Given, readValue } from './read.ts';

export type EventFlags = { readonly input?: string; readonly field?: readonly string[] };

/** `event` is a type, or a whole event as JSON, `@file` or `-`. */
export async function readEvent(
  terminal: Terminal,
  workflow: Workflow,
  event: string,
  options: EventFlags & Pick<Given, 'refusesAmbiguous'>,
): Promise<OutsideEvent> {
  const isType = !/^\s*[{@]|^-$/.test(event);
  if (!isType && options.input !== undefined) {
    throw new KeelsonError('invalid_request', "--input goes with an event's type, not with a whole event.");
  }
  const whole = isType ? { type: event } : await readValue(terminal, { flag: 'The event', json: event });
  if (!isRecord(whole) || typeof whole.type !== 'string') {
    throw new KeelsonError('invalid_input', 'An event is an object with a type, such as {"type":"PAID"}.');
  }
  const { type, ...fields } = whole;
  const schema = own(workflow.events ?? {}, type);
  if (!isType) checkNames(terminal, fields, { flag: 'The event', json: event, schema });
  const { input, field, refusesAmbiguous } = options;
  const given = { flag: '--input', json: input, fields: field, schema, base: fields, refusesAmbiguous };
  const payload = (await readValue(terminal, given)) ?? withDates(schema, fields);
  if (!isRecord(payload)) {
    throw new KeelsonError(
      'invalid_input',
      "--input must be an object: the event's fields besides its type.",
    );
  }
  return { ...payload, type };
}
