import { type core, type output as SchemaOutput, z, type ZodObject, type ZodType } from 'zod';
import { type Issue, parse } from '../core/schema.ts';
import type { Verdict } from './check.ts';
import { badOption, schemaOption } from './options.ts';

type Shape = Readonly<Record<string, ZodType>>;

type Draft<Fields extends Shape> = {
  -readonly [Name in keyof Fields]: undefined extends z.input<Fields[Name]>
    ? Fields[Name]
    : ZodType<SchemaOutput<Fields[Name]> | null, z.input<Fields[Name]> | null>;
};

/** What one step hands to the next: an object schema whose required fields may not be blank. */
export type Handoff<Fields extends Shape> = ZodObject<Fields> & {
  /** The same fields, but a required one may be null: the output of a step that may come back empty-handed. */
  readonly draft: ZodObject<Draft<Fields>>;
  /** For a `check`: passes when a draft is a whole handoff, and otherwise names the fields that are not. */
  readonly verdict: (draft: unknown) => Verdict;
};

const BLANK = 'must not be blank';
const FILLED = Symbol.for('keelson.filled');

// `when` makes it run after the field's own checks have failed, so that null is reported as blank too.
const filled = Object.assign(
  z.refine((value) => !isBlank(value), { error: BLANK, when: () => true }),
  { [FILLED]: true },
);

function isBlank(value: unknown): boolean {
  if (typeof value === 'string') return /^[\s\p{Cf}\p{Cc}]*$/u.test(value);
  return value === undefined || value === null || (Array.isArray(value) && value.length === 0);
}

/**
 * Makes a handoff schema. A field that accepts `undefined` or `null` is not required, and is left alone.
 *
 * @example
 * ```ts
 * import { check, handoff } from 'keelson';
 * import { z } from 'zod';
 *
 * const Quote = handoff({ supplier: z.string(), cents: z.int(), note: z.string().optional() });
 *
 * // The step that searches has `Quote.draft` as its output, and the one after this check `Quote` as its input.
 * const isWhole = check({ input: Quote.draft, run: Quote.verdict });
 * ```
 */
export function handoff<Fields extends Shape>(shape: Fields): Handoff<Fields> {
  const whole: Record<string, ZodType> = {};
  const draft: Record<string, ZodType> = {};
  for (const [name, given] of Object.entries(shape)) {
    const field = schemaOption('handoff', name, given);
    if ('coerce' in field.def && field.def.coerce) {
      throw badOption(
        'handoff',
        `${name} uses z.coerce, which turns a blank into a value. Use the plain type.`,
      );
    }
    const required = !parse(field, undefined).ok && !parse(field, null).ok;
    whole[name] = required ? field.check(filled) : field;
    draft[name] = required ? orBlank(field) : field;
  }
  const schema = z.object(whole);
  const verdict = (value: unknown): Verdict => {
    const parsed = parse(schema, value);
    return parsed.ok ? { pass: true } : { pass: false, reason: blankFields(parsed.issues) ?? parsed.message };
  };
  // The loop above built both shapes from the keys of `shape`.
  return Object.assign(schema, { draft: z.object(draft), verdict }) as unknown as Handoff<Fields>;
}

function orBlank(field: ZodType): ZodType {
  const nullable = field.nullable().describe('Null if you found none. Never make one up.');
  return z.preprocess((value) => (isBlank(value) ? null : value), nullable);
}

/** Whether this is the schema of a handoff's required field. */
export function mustBeFilled(schema: core.$ZodType): boolean {
  return schema._zod.def.checks?.some((check) => FILLED in check) ?? false;
}

/** A sentence that names the blank fields among these issues, if there are any. */
export function blankFields(issues: readonly Issue[]): string | undefined {
  const paths = [...new Set(issues.filter(({ message }) => message === BLANK).map(({ path }) => path))];
  return paths.length ? `${paths.join(', ')} ${paths.length > 1 ? 'are' : 'is'} blank.` : undefined;
}

/** A researcher's handoff: an answer, and where and when it was found. Let code stamp `searchedAt`. */
export const ResearchHandoff = handoff({
  answer: z.string().describe('What the source says in answer to the question.'),
  caveat: z.string().describe('What the answer leaves open, or why it could be wrong.'),
  sourceUrl: z.url().describe('Where the source is.'),
  sourceDate: z.iso.date().describe('The date that the source carries.'),
  confidence: z.enum(['low', 'medium', 'high']),
  searchedAt: z.iso.datetime({ offset: true }),
});
