import { formatPath } from '../../../src/core/data.ts';
import type { Issue } from '../../../src/core/schema.ts';
import { count, exact } from '../ui/format.ts';
import type { Path, Slot } from './form-value.ts';

/** The problems that belong beside the control at `path`: its own, and those of parts that have no control. */
export function problemsAt(issues: readonly Issue[], { shape, entered }: Slot, path: Path): string[] {
  const hasControl = (rest: string): boolean =>
    entered.kind === 'list' ||
    (entered.kind === 'object' && shape.declared.some((name) => below(rest, name) !== undefined));
  const here = formatPath(path);
  return issues.flatMap((issue) => {
    const rest = below(issue.path, here);
    if (rest === '') return inPlainWords(issue.message);
    return rest === undefined || hasControl(rest) ? [] : `${rest}: ${inPlainWords(issue.message)}`;
  });
}

export function isWithin(issue: Issue, path: Path): boolean {
  return below(issue.path, formatPath(path)) !== undefined;
}

/** What is left of `path` after `outer`, if it lies within that. */
function below(path: string, outer: string): string | undefined {
  if (outer === '') return path;
  const rest = path.slice(outer.length);
  return path.startsWith(outer) && /^($|[.[])/.test(rest) ? rest.replace(/^\./, '') : undefined;
}

const BOUND = /^Too (?:big|small): expected \w+ to (?:be|have) (<=|>=|<|>|exactly )(-?[\d.]+)(?: (\w+)s)?$/;
const COMPARISONS: Readonly<Record<string, string>> = {
  '<=': 'at most',
  '>=': 'at least',
  '<': 'less than',
  '>': 'more than',
};

const REWORDED: readonly (readonly [RegExp, string])[] = [
  [/^Invalid input: expected \w+, received undefined$/, 'Fill this in.'],
  [/^Invalid input: expected int, .*/, 'Enter a whole number.'],
  [/^Invalid input: expected number, .*/, 'Enter a number.'],
  [/^Invalid number: must be a multiple of (.*)/, 'Enter a multiple of $1.'],
  [/^Invalid string: must match pattern .*/, 'This is not written in the form that is expected.'],
  [/^Invalid string: must (.*)/, 'It must $1.'],
  [/^Invalid option: expected (.*)/, 'Choose $1.'],
  [/^Invalid (email address|URL|UUID)$/, 'This is not a valid $1.'],
  [/^Invalid input(: expected .*)?$/, 'This is not a value that is allowed here.'],
];

/** Zod's stock messages are for programmers. One that the workflow's author wrote stays as it is. */
export function inPlainWords(message: string): string {
  const [, sign, bound, unit] = BOUND.exec(message) ?? [];
  if (sign) {
    const comparison = COMPARISONS[sign] ?? 'exactly';
    if (unit) return `It must have ${comparison} ${count(Number(bound), unit)}.`;
    if (!message.includes('expected date')) return `It must be ${comparison} ${exact(Number(bound))}.`;
    return `It cannot be ${sign.startsWith('<') ? 'after' : 'before'} ${new Date(Number(bound)).toJSON()}.`;
  }
  const [pattern, plain = ''] = REWORDED.find(([each]) => each.test(message)) ?? [];
  return pattern ? message.replace(pattern, plain) : message;
}
