import { isRecord, toData } from '../../core/data.ts';
import { KeelsonError, messageOf } from '../../core/errors.ts';
import type { Input } from '../../kernel/input.ts';
import { diff, patch } from '../../patch/index.ts';
import { bytesOf, valueTooLarge } from './packing.ts';
import { MAX_BYTES } from './protocol.ts';

/** A patch cannot hold `Infinity`, so the limits that a retry lifts travel by name. */
type Sent = Input & { readonly lifted?: readonly string[] };

/** A caller's input, as the patch that a `Request` carries. */
export function encodeInput(input: Input): string {
  let text: string;
  try {
    text = diff(undefined, toData(toSent(input), input.type));
  } catch (cause) {
    throw new KeelsonError('invalid_input', messageOf(cause), { cause });
  }
  const bytes = bytesOf(text);
  if (bytes <= MAX_BYTES) return text;
  const { code, message } = valueTooLarge(`This ${input.type}`, bytes);
  throw new KeelsonError(code, message);
}

export function decodeInput(text: string): Input {
  // Only `encodeInput` writes this text.
  const { lifted, ...input } = patch(undefined, text) as Sent;
  if (input.type !== 'retry' || !lifted) return input;
  return {
    ...input,
    budget: { ...input.budget, ...Object.fromEntries(lifted.map((name) => [name, Infinity])) },
  };
}

function toSent(input: Input): Sent {
  if (input.type !== 'retry' || !isRecord(input.budget)) return input;
  const limits = Object.entries(input.budget);
  return {
    ...input,
    budget: Object.fromEntries(limits.filter(([, value]) => value !== Infinity)),
    lifted: limits.filter(([, value]) => value === Infinity).map(([name]) => name),
  };
}
