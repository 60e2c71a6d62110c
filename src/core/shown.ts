import { type Data, type DataRecord, isRecord } from './data.ts';
import type { Approval } from './run.ts';

/** An approval's input in two parts: what is decided, and the background that `shows` names. */
export function splitShown({ input, shows }: Pick<Approval, 'input' | 'shows'>): {
  readonly value: Data;
  readonly background?: DataRecord;
} {
  if (!isRecord(input) || shows.length === 0) return { value: input };
  const part = (shown: boolean): DataRecord =>
    Object.fromEntries(
      Object.entries(input).filter(
        ([field, value]) => shows.includes(field) === shown && (!shown || value !== undefined),
      ),
    );
  return { value: part(false), background: part(true) };
}
