import type { Data } from '../../core/data.ts';
import { memoize } from '../../core/memoize.ts';

/* What the source text of a chart's function says about its result. Text that does not match says nothing. */

export type Source = {
  /** Whether it gives this field this very value, as the literal in `{ ...input, attempts: 0 }` does. */
  readonly isConstant: (name: string, value: Data) => boolean;
  /** Whether it has this key written out. */
  readonly hasKey: (key: string) => boolean;
  /** The other names that it gives a field: `account` for `iban`, in `{ account: context.iban }`. */
  readonly renames: (name: string) => readonly string[];
  /**
   * Whether it ends quickly whatever values it is given: it has no loop, and calls only built-ins that take no size
   * or pattern. Any other might never end on altered values, as a walk between two dates would not.
   */
  readonly isBounded: boolean;
};

const TYPES = [Array, Boolean, Date, Map, Number, Object, Set, String];
const KEYWORDS = ['function', 'if', 'return', 'switch', 'typeof'];
const FUNCTIONS = [
  'Boolean',
  'Date',
  'Map',
  'Number',
  'Set',
  'String',
  'parseFloat',
  'parseInt',
  'structuredClone',
];
const UNBOUNDED_METHOD = /^(from|repeat|pad|match|replace|search|split)/;
const METHODS = [JSON, Math, ...TYPES, ...TYPES.map(({ prototype }) => prototype)]
  .flatMap((each) => Object.getOwnPropertyNames(each))
  .filter((name) => name === 'fromEntries' || !UNBOUNDED_METHOD.test(name));
const BOUNDED_CALLS: ReadonlySet<string> = new Set([
  ...KEYWORDS,
  ...FUNCTIONS,
  ...METHODS.map((name) => `.${name}`),
]);

/** What is called: a name, a dot and a name, or the end of an expression. `while (` and `for (` match too. */
const CALLEE = /((?:(?<!\.)\.)?[\w$]+|[)\]])(?: ?\?\.)? ?\(/g;
/** A method that is handed a function by name, as in `dates.map(nextWorkday)`. */
const NAMED_CALLBACK =
  /\.(map|flatMap|filter|find\w*|some|every|forEach|reduce\w*|sort|toSorted)\( ?(?!Boolean\)|Number\)|String\))[\w$.]+ ?[,)]/;
const COMMENT = /(^|\s)\/\/.*|\/\*[^]*?\*\//g;
const RENAME = /[{,]([\w$]+):(?:[\w$]+\??\.)*([\w$]+)(?=[,}])/g;
const CONSTANT = /[{,]([\w$]+):("[^"]*"|-?[\d.][\w.]*|![01]|true|false|null|\[\]|\{\})(?=[,}])/g;

const known = new WeakMap<object, Source>();

export function sourceOf(code: unknown): Source {
  return typeof code === 'function' ? memoize(known, code, () => read(String(code))) : read('');
}

function read(written: string): Source {
  const text = written
    .replace(COMMENT, ' ')
    .replace(/\s+/g, ' ')
    .replace(/['`]/g, '"')
    .replace(/ ?([:,{}]) ?/g, '$1');
  const words = new Set(text.replace(/"[^"]*"/g, '').match(/[\w$]+/g));
  const renames = [...text.matchAll(RENAME)];
  const constants = new Set(
    [...text.matchAll(CONSTANT)].map(([, name, literal = '']) => `${name}:${asJson(literal)}`),
  );
  // A method's or a named function's own name comes first, and is no call.
  const callees = [...text.replace(/^(function )?[\w$]+ ?\(/, '(').matchAll(CALLEE)];
  return {
    isConstant: (name, value) => isLiteral(value) && constants.has(`${name}:${JSON.stringify(value)}`),
    hasKey: (key) => words.has(key) || text.includes(`"${key}":`),
    renames: (name) => renames.flatMap(([, to = '', from]) => (from === name && to !== name ? to : [])),
    isBounded:
      !text.includes('[native code]') &&
      !NAMED_CALLBACK.test(text) &&
      callees.every(([, name = '']) => BOUNDED_CALLS.has(name)),
  };
}

/** People write `10_000`, and minifiers `1e4` and `!0`. */
function asJson(literal: string): string {
  if (literal.startsWith('!')) return String(literal === '!0');
  return /^[-\d.]/.test(literal) ? String(Number(literal.replaceAll('_', ''))) : literal;
}

function isLiteral(value: Data): boolean {
  return typeof value !== 'object' || (!(value instanceof Date) && Object.keys(value ?? {}).length === 0);
}
