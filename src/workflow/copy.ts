import { type DataRecord, field, isRecord, own, put } from '../core/data.ts';

/** What one of `chart()`'s defaults does. A user's function is opaque; this says all that it reads and writes. */
export type Copy = {
  /** The record that it reads, as a path in XState's arguments, such as `['event', 'output']`. */
  readonly from: readonly string[];
  /** The fields that it copies, under their own names. */
  readonly fields: readonly string[];
  /** The type of the one event that it copies from. For any other it gives nothing. */
  readonly event?: string;
  /** Further fields, with values of their own. */
  readonly initial?: () => DataRecord;
};

const COPY = Symbol.for('keelson.copy');

/** An `input`, `output`, `context` or `assign` function that does what `copy` says. */
export function copying(copy: Copy): (args: object) => DataRecord {
  const { from, fields, event, initial } = copy;
  // In an `assign`, an absent field must erase the old value. A strict schema would refuse the key.
  const keepsAbsent = from[0] === 'event';
  const run = (args: object): DataRecord => {
    if (event !== undefined && field(field(args, 'event'), 'type') !== event) return {};
    const source = from.reduce<unknown>(field, args);
    const result = { ...initial?.() };
    for (const name of fields) {
      const value = isRecord(source) ? own(source, name) : undefined;
      if (value !== undefined || keepsAbsent) put(result, name, value);
    }
    return result;
  };
  return Object.assign(run, { [COPY]: copy });
}

/** What a function made by `copying` does. */
export function copyOf(code: unknown): Copy | undefined {
  return typeof code === 'function' ? Reflect.get(code, COPY) : undefined;
}
