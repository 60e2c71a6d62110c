import { z, ZodNumber } from 'zod';
import type { ChartGuard } from '../../core/chart.ts';
import { field } from '../../core/data.ts';
import { armsOf, defOf, kindOf } from '../../core/fields.ts';
import { memoize } from '../../core/memoize.ts';
import { parse, type Schema } from '../../core/schema.ts';
import { type Condition, conditionOf, type Literal, type Test } from './conditions.ts';

const MAX_CASES = 10_000;
const LENGTH = z.int().min(0);

/** Stands for every text that no guard names. */
const OTHER_TEXT = '\0';

/**
 * Whether one of the guards always holds. It tries each case that their comparisons can tell apart.
 * `schemasOf` gives the schemas that an expression's value has passed, if that is known.
 */
export function areExhaustive(
  guards: readonly ChartGuard[],
  schemasOf: (subject: string) => readonly Schema[],
): boolean {
  const any: Condition = { operator: 'or', operands: guards.map(conditionOf) };
  const bySubject = new Map<string, Test[]>();
  for (const test of testsIn(any)) memoize(bySubject, test.subject, () => []).push(test);

  let cases: ReadonlyMap<string, Literal>[] = [new Map()];
  for (const [subject, tests] of bySubject) {
    const schemas = schemasOf(subject);
    const values = new Set(
      (schemas.length > 0 ? schemas : [undefined]).flatMap((schema) => valuesOf(subject, tests, schema)),
    );
    if (cases.length * values.size > MAX_CASES) return false;
    cases = cases.flatMap((each) => [...values].map((value) => new Map(each).set(subject, value)));
  }
  return cases.every((values) => holds(any, values));
}

function testsIn(condition: Condition): Test[] {
  return 'operands' in condition ? condition.operands.flatMap(testsIn) : [condition];
}

function holds(condition: Condition, values: ReadonlyMap<string, Literal>): boolean {
  if ('operands' in condition) {
    const truths = condition.operands.map((each) => holds(each, values));
    if (condition.operator === 'not') return !truths[0];
    return condition.operator === 'and' ? !truths.includes(false) : truths.includes(true);
  }
  const value = values.get(condition.subject);
  if (condition.operator === 'truthy') return Boolean(value);
  const { operator, literal } = condition;
  if (operator === '===') return value === literal;
  if (operator === '==') return (value ?? null) === (literal ?? null);
  // JavaScript orders null as 0.
  const [left, right] = [value === null ? 0 : value, literal === null ? 0 : literal];
  if (left === undefined || right === undefined || typeof left !== typeof right) return false;
  if (left === right) return operator.endsWith('=');
  return operator.startsWith('<') ? left < right : left > right;
}

/** One value of each kind that the tests treat differently. */
function valuesOf(subject: string, tests: readonly Test[], schema: Schema | undefined): Literal[] {
  // Only an enum or a literal has `values`, and those of its `optional` and `nullable` are among them.
  const listed = schema?._zod.values;
  if (listed) return [...listed].filter((value) => typeof value !== 'symbol' && typeof value !== 'bigint');

  const literals = tests.flatMap((test) => ('literal' in test ? [test.literal] : []));
  const nothing = [...(schema?._zod.optout ? [undefined] : []), ...(isNullable(schema) ? [null] : [])];
  const numbers = literals.filter((literal) => typeof literal === 'number');
  const others = literals.filter((literal) => typeof literal !== 'number');
  if (numbers.length > 0) {
    const [arm, second] = armsOf(schema, 'out');
    const type = subject.endsWith('.length')
      ? LENGTH
      : !second && arm instanceof ZodNumber
        ? arm
        : z.number();
    return [...numbersAround([0, ...numbers], type), ...others, ...nothing];
  }
  const isBoolean = literals.length > 0 && literals.every((literal) => typeof literal === 'boolean');
  return [...others, ...nothing, ...(isBoolean ? [true, false] : ['', OTHER_TEXT, '\uffff'])];
}

function isNullable(schema: unknown): boolean {
  const inner = field(defOf(schema), 'innerType');
  return kindOf(schema) === 'nullable' || (inner !== undefined && isNullable(inner));
}

/** The points, and numbers between and beyond them, within the schema's bounds. */
function numbersAround(points: readonly number[], schema: ZodNumber): number[] {
  const [least, most] = [schema.minValue ?? -Infinity, schema.maxValue ?? Infinity];
  const sorted = [...points, least, most].filter(Number.isFinite).sort((a, b) => a - b);
  const isBound = (value: number): boolean => (value === least || value === most) && parse(schema, value).ok;
  return sorted
    .flatMap((point, index) => [point - 1, point, point + 1, (point + (sorted[index + 1] ?? point)) / 2])
    .map((value) => (schema.isInt ? Math.round(value) : value))
    .filter((value) => (value > least && value < most) || isBound(value));
}
