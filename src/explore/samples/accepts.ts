import type { core } from 'zod';
import { type Data, isList, isRecord } from '../../core/data.ts';
import { parse, type Schema } from '../../core/schema.ts';
import { within } from '../hangs.ts';
import { checksOf } from './primitives.ts';

// A pattern with a nested quantifier takes twice as long for each character of a text that it rejects.
const SAFE_LENGTH = 16;
const LIMIT_MS = 50;

/** By schema, the length of the shortest text on which it did not end. */
const tooLong = new WeakMap<core.$ZodType, number>();

/** Whether a sample passes. One on which the user's pattern would not end counts as rejected. */
export function accepts(schema: core.$ZodType, value: Data): boolean {
  // Every schema that users write with `z` has safeParse.
  const passes = (): boolean => parse(schema as Schema, value, () => undefined).ok;
  const length = mayBacktrack(schema) ? longestText(value) : 0;
  if (length <= SAFE_LENGTH) return passes();
  if (length >= (tooLong.get(schema) ?? Infinity)) return false;
  // Twice, so that a pause of the process changes no result.
  const result = within(LIMIT_MS, passes) ?? within(LIMIT_MS, passes);
  if (!result) tooLong.set(schema, length);
  return result?.value ?? false;
}

function longestText(value: Data): number {
  if (typeof value === 'string') return value.length;
  const parts = isList(value) ? value : isRecord(value) ? Object.values(value) : [];
  return parts.reduce((most: number, part) => Math.max(most, longestText(part)), 0);
}

/** Whether it may hand a text to a user's pattern that has not accepted it yet. */
function mayBacktrack(schema: core.$ZodType): boolean {
  const { type, checks = [] } = schema._zod.def;
  if (['union', 'intersection', 'pipe', 'template_literal', 'custom'].includes(type)) return true;
  return checksOf(schema).formats.length > 0 || checks.some((check) => check._zod.def.check === 'custom');
}
