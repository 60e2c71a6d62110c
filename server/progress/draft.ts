import { JSONParser, type ParsedElementInfo } from '@streamparser/json';
import { type core, safeParse } from 'zod';
import type { Change } from '../../src/core/progress.ts';
import { own } from '../../src/core/data.ts';
import type { Drafted } from '../../src/core/step.ts';

type Path = Change['path'];

// Each change repeats its path, and a recursive schema has no depth of its own.
const DEEPEST = 32;
// Reading the end of a growing string copies it whole, so a long one is read once it has grown by this share.
const GROWTH = 1 / 256;
const OPENING = /^\s{0,99}(`{1,3}\w{0,9}\s{0,99})?$/;
const WRAPPERS = new Set(['optional', 'nullable', 'default', 'prefault', 'nonoptional', 'readonly']);
const SCALARS = new Set(['string', 'number', 'boolean', 'enum', 'literal', 'null']);

/** Reads the text of one model call as changes to a partial value, which has only what the schema would give out. */
export class DraftReader {
  readonly #drafted: Drafted;
  readonly #parser = new JSONParser({ emitPartialTokens: true, emitPartialValues: true });
  /** Lists with an item that showed nothing. Later ones would leave a hole. */
  readonly #cutShort = new WeakSet<object>();
  #stage: 'before' | 'reading' | 'broken' = 'before';
  #opening = '';
  #changes: Change[] = [];
  #lastPath: Path = [];
  /** How much of the unfinished string has been given. */
  #given = 0;

  constructor(drafted: Drafted) {
    this.#drafted = drafted;
    this.#parser.onValue = (element) => this.#take(element);
    // The step itself deals with an answer that is not JSON.
    this.#parser.onError = () => (this.#stage = 'broken');
  }

  read(text: string): Change[] {
    const start = this.#stage === 'before' ? text.indexOf('{') : 0;
    if (this.#stage === 'before') {
      this.#opening += start < 0 ? text : text.slice(0, start);
      // After prose, an object may be an agent's musing and not its answer.
      if (!OPENING.test(this.#opening)) this.#stage = 'broken';
    }
    if (this.#stage === 'broken' || start < 0) return [];
    this.#stage = 'reading';
    this.#changes = [];
    this.#parser.write(text.slice(start));
    return this.#changes;
  }

  #take({ value, key, parent, stack, partial }: ParsedElementInfo): void {
    const given = this.#given;
    if (!partial) this.#given = 0;
    if (key === undefined || stack.length > DEEPEST || (partial && typeof value !== 'string')) return;
    const containers = [...stack.map((each) => each.value), parent];
    if (containers.some((each) => each && this.#cutShort.has(each))) return;
    const path = [...stack.flatMap((each) => each.key ?? []), key];
    if (this.#drafted.isBoxed && path.shift() !== 'value') return;

    const schema = path.reduce(inside, this.#drafted.schema);
    if (typeof value === 'string' && schema && isFreeText(schema)) {
      if (partial && value.length - given <= given * GROWTH) return;
      if (given === 0) this.#add({ path, set: value });
      else if (value.length > given) this.#add({ path, append: value.slice(given) });
      if (partial) this.#given = value.length;
    } else if (partial || value === undefined) {
      return;
    } else if ((value === null || typeof value !== 'object') && schema && admits(schema, value)) {
      this.#add({ path, set: value });
    } else if (Array.isArray(parent) && path.some((part, index) => part !== this.#lastPath[index])) {
      this.#cutShort.add(parent);
    }
  }

  #add(change: Change): void {
    this.#lastPath = change.path;
    this.#changes.push(change);
  }
}

function definitionOf(schema: core.$ZodType): core.$ZodTypes['_zod']['def'] {
  // Zod's own way to tell its kinds of schema apart.
  return (schema as core.$ZodTypes)._zod.def;
}

/** A schema without its wrappers. Undefined if it rewrites its value, which may be to hide something. */
function bare(schema: core.$ZodType): core.$ZodTypes['_zod']['def'] | undefined {
  const def = definitionOf(schema);
  if (def.checks?.some((check) => check._zod.def.check === 'overwrite')) return undefined;
  if (def.type === 'lazy') return bare(def.getter());
  return WRAPPERS.has(def.type) && 'innerType' in def ? bare(def.innerType) : def;
}

/** Nothing is followed into a pipe or a union, whose result is not known until the value is whole. */
function inside(schema: core.$ZodType | undefined, key: string | number): core.$ZodType | undefined {
  const def = schema && bare(schema);
  if (def?.type === 'object' && typeof key === 'string') return own(def.shape, key);
  return def?.type === 'array' && typeof key === 'number' ? def.element : undefined;
}

/** Part of a text with a format, such as an amount or an address, would mislead. */
function isFreeText(schema: core.$ZodType): boolean {
  const def = bare(schema);
  const hasFormat = def?.checks?.some((check) => check._zod.def.check === 'string_format');
  return def?.type === 'string' && !('format' in def) && !hasFormat;
}

function isScalar(schema: core.$ZodType): boolean {
  const def = bare(schema);
  return def?.type === 'union' ? def.options.every(isScalar) : SCALARS.has(def?.type ?? '');
}

function admits(schema: core.$ZodType, value: unknown): boolean {
  try {
    return isScalar(schema) && safeParse(schema, value).data === value;
  } catch {
    // A refinement threw, which the step reports.
    return false;
  }
}
