import { isRecord, own } from '../../core/data.ts';
import { withDates } from '../../core/dates.ts';
import { KeelsonError } from '../../core/errors.ts';
import { actOn } from '../carry-on.ts';
import { checkNames, readValue } from '../input/read.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & {
  readonly input?: string;
  readonly field?: readonly string[];
  readonly key?: string;
};

/** `event` is a type, or a whole event as JSON, `@file` or `-`. */
export function send(terminal: Terminal, id: string, event: string, options: Options): Promise<number> {
  const isType = !/^\s*[{@]|^-$/.test(event);
  if (!isType && options.input !== undefined) {
    throw new KeelsonError('invalid_request', "--input goes with an event's type, not with a whole event.");
  }
  return actOn(terminal, id, options, async (engine, run, workflow) => {
    const whole = isType ? { type: event } : await readValue(terminal, { flag: 'The event', json: event });
    if (!isRecord(whole) || typeof whole.type !== 'string') {
      throw new KeelsonError('invalid_input', 'An event is an object with a type, such as {"type":"PAID"}.');
    }
    const { type, ...fields } = whole;
    const schema = own(workflow.events ?? {}, type);
    if (!isType) checkNames(terminal, fields, { flag: 'The event', json: event, schema });
    const given = { flag: '--input', json: options.input, fields: options.field, schema, base: fields };
    const payload = (await readValue(terminal, given)) ?? withDates(schema, fields);
    if (!isRecord(payload)) {
      throw new KeelsonError(
        'invalid_input',
        "--input must be an object: the event's fields besides its type.",
      );
    }
    return engine.send(run.id, { ...payload, type }, { key: options.key, by: actor(options) });
  });
}
