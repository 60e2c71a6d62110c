import { isRecord, own } from '../../core/data.ts';
import { withDates } from '../../core/dates.ts';
import { KeelsonError } from '../../core/errors.ts';
import { actOn } from '../carry-on.ts';
import { readValue } from '../input/read.ts';
import { type ActOptions, actor } from '../options.ts';
import type { Terminal } from '../terminal.ts';

type Options = ActOptions & {
  readonly input?: string;
  readonly field?: readonly string[];
  readonly key?: string;
};

/** `event` is a type, or a whole event as JSON, `@file` or `-`. */
export function send(terminal: Terminal, id: string, event: string, options: Options): Promise<number> {
  return actOn(terminal, id, options, async (engine, run, workflow) => {
    const isType = !/^\s*[{@]|^-$/.test(event);
    const whole = isType ? { type: event } : await readValue(terminal, { flag: 'The event', json: event });
    if (!isRecord(whole) || typeof whole.type !== 'string') {
      throw new KeelsonError('invalid_input', 'An event is an object with a type, such as {"type":"PAID"}.');
    }
    const { type, ...fields } = whole;
    const schema = own(workflow.events ?? {}, type);
    const given = { flag: '--input', json: options.input, fields: options.field, schema };
    const payload = (await readValue(terminal, given)) ?? {};
    if (!isRecord(payload)) {
      throw new KeelsonError(
        'invalid_input',
        "--input must be an object: the event's fields besides its type.",
      );
    }
    const dated = Object(withDates(schema, { ...fields, ...payload }));
    return engine.send(run.id, { ...dated, type }, { key: options.key, by: actor(options) });
  });
}
