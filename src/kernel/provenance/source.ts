import type { Data } from '../../core/data.ts';

/* What the source text of a chart's function says about its result. Text that does not match says nothing. */

export type Source = {
  /** Whether it gives this field this very value, as the literal in `{ ...input, attempts: 0 }` does. */
  readonly isConstant: (name: string, value: Data) => boolean;
  /** Whether it has this key written out. */
  readonly hasKey: (key: string) => boolean;
  /** The other names that it gives a field: `account` for `iban`, in `{ account: context.iban }`. */
  readonly renames: (name: string) => readonly string[];
  /**
   * Whether it ends quickly whatever values it is given: it has no loop, and each name that it calls is a built-in's
   * that takes no size. Any other might never end on altered values, as a walk between two dates would not.
   */
  readonly isBounded: boolean;
};

const KEYWORDS = ['function', 'if', 'return', 'switch', 'typeof'];
const FUNCTIONS = ['parseInt', 'parseFloat', 'structuredClone'];
const TYPES = [Array, Boolean, Date, Map, Number, Object, Set, String];
const METHODS = [JSON, Math, ...TYPES, ...TYPES.map(({ prototype }) => prototype)].flatMap((each) =>
  Object.getOwnPropertyNames(each),
);
const SIZED = ['Array', 'from', 'repeat', 'padStart', 'padEnd'];
const BOUNDED_CALLS: ReadonlySet<string> = new Set(
  [...KEYWORDS, ...FUNCTIONS, ...TYPES.map(({ name }) => name), ...METHODS].filter(
    (name) => !SIZED.includes(name),
  ),
);

/** What is called: a name, or the end of an expression. `while (` and `for (` match too. */
const CALLEE = /([\w$]+|[)\]])(?: ?\?\.)? ?\(/g;
const RENAME = /[{,]([\w$]+):(?:[\w$]+\??\.)*([\w$]+)(?=[,}])/g;

const known = new WeakMap<object, Source>();

export function sourceOf(code: unknown): Source {
  if (typeof code !== 'function') return read('', false);
  const source = known.get(code) ?? read(String(code), true);
  known.set(code, source);
  return source;
}

function read(written: string, isFunction: boolean): Source {
  const text = written
    .replace(/\s+/g, ' ')
    .replaceAll("'", '"')
    .replace(/ ?([:,{}]) ?/g, '$1');
  const words = new Set(text.match(/[\w$]+/g));
  const renames = [...text.matchAll(RENAME)];
  // A method's or a named function's own name comes first, and is no call.
  const callees = [...text.replace(/^(function )?[\w$]+ ?\(/, '(').matchAll(CALLEE)];
  return {
    isConstant(name, value) {
      const isLiteral = typeof value !== 'object' || (!(value instanceof Date) && isEmpty(value));
      const literal = isLiteral && /^[\w$]+$/.test(name) && JSON.stringify(value);
      return (
        !!literal &&
        ['{', ','].some((open) =>
          [',', '}'].some((close) => text.includes(`${open}${name}:${literal}${close}`)),
        )
      );
    },
    hasKey: (key) => words.has(key) || text.includes(`"${key}":`),
    renames: (name) => renames.flatMap(([, to = '', from]) => (from === name && to !== name ? to : [])),
    isBounded:
      isFunction &&
      !text.includes('[native code]') &&
      callees.every(([, name = '']) => BOUNDED_CALLS.has(name)),
  };
}

function isEmpty(value: object | null): boolean {
  return Object.keys(value ?? {}).length === 0;
}
