import type { core } from 'zod';

/** What a schema's checks demand. A range is of a number, a date's time, or a length. */
export type Checks = {
  min?: number;
  max?: number;
  step?: number;
  integer?: boolean;
  readonly formats: core.$ZodCheckStringFormatDef[];
};

export function checksOf(schema: core.$ZodType): Checks {
  const found: Checks = { formats: [] };
  const atLeast = (value: unknown): void =>
    void (found.min = Math.max(found.min ?? -Infinity, Number(value)));
  const atMost = (value: unknown): void => void (found.max = Math.min(found.max ?? Infinity, Number(value)));
  // A format such as z.email() is its own first check. Zod types a list of checks by their base type.
  const checks = [schema, ...(schema._zod.def.checks ?? [])] as core.$ZodChecks[];
  for (const { def } of checks.map((check) => check._zod)) {
    if (def.check === 'greater_than') atLeast(def.value);
    else if (def.check === 'less_than') atMost(def.value);
    else if (def.check === 'min_length') atLeast(def.minimum);
    else if (def.check === 'max_length') atMost(def.maximum);
    else if (def.check === 'length_equals') found.min = found.max = def.length;
    else if (def.check === 'multiple_of') found.step = Number(def.value);
    else if (def.check === 'number_format') found.integer ||= def.format.includes('int');
    else if (def.check === 'string_format') found.formats.push(def);
  }
  return found;
}
