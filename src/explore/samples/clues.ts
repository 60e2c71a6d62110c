import { type Token, tokenizer, tokTypes } from 'acorn';
import { mayReadContext } from '../../check/guards/words.ts';
import type { ChartGuard } from '../../core/chart.ts';
import { isRecord } from '../../core/data.ts';
import type { Workflow } from '../../core/workflow.ts';
import { copyOf } from '../../workflow/copy.ts';
import { chartsOf } from '../charts.ts';
import { matching } from './primitives.ts';

export type Literals = { readonly numbers: readonly number[]; readonly strings: readonly string[] };

/** The literals in a chart's source text, from which boundary values are derived. */
export type Clues = {
  /** What guards compare a field of this name with. Undefined if no guard reads it. */
  about(field: string): Literals | undefined;
  /** As `about`, but undefined also if the chart reads that name only in a step's new result. */
  aboutContext(field: string): Literals | undefined;
  /** The source of every guard and of all other chart code. */
  readonly code: string;
  /** Array lengths at which a fan-out behaves differently. */
  readonly lengths: readonly number[];
  /** Whether to try values beyond those that the source suggests. */
  readonly extraSamples: boolean;
};

const LONGEST_LIST = 2001;

/** With `extraSamples`, every field is assumed to be compared with every literal in the chart. */
export function readClues(workflow: Workflow, extraSamples = false): Clues {
  const workflows = chartsOf(workflow).map((each) => each.workflow);
  const clauses = workflows.flatMap(({ chart }) =>
    chart.transitions.flatMap(({ guard }) => clausesOf(guard)),
  );
  const others = workflows.flatMap(({ machine: { config, implementations } }) =>
    sourcesIn([config, implementations.actions, implementations.delays]),
  );
  const code = [...clauses, ...others].join('\n');

  const byField = literalsByField(clauses, others);
  const inContext = literalsByField(
    [...workflows.flatMap(clausesOnContext), ...others.filter((source) => source.includes('context'))],
    others,
  );
  const everything = extraSamples ? merge(...[...clauses, ...others].map(scan)) : undefined;
  const fanOuts = workflows.flatMap(({ invokes }) =>
    [...invokes.values()].flatMap(({ step }) => step.traits.fanOut ?? []),
  );
  const lengths = fanOuts.flatMap(({ max, tolerate }) => [
    ...(tolerate < max ? [tolerate + 1] : []),
    ...(code.includes('too_many_items') || tolerate >= max ? [max + 1] : []),
  ]);
  return {
    about: (field) => everything ?? byField.get(field),
    aboutContext: (field) => everything ?? (inContext.has(field) ? byField.get(field) : undefined),
    code,
    lengths: lengths.filter((length) => length <= LONGEST_LIST),
    extraSamples,
  };
}

function literalsByField(clauses: readonly string[], others: readonly string[]): Map<string, Literals> {
  const byField = new Map<string, Literals>();
  const add = (field: string, literals: Literals): unknown =>
    byField.set(field, merge(byField.get(field), literals));
  for (const clause of new Set(clauses)) {
    const { names, ...literals } = scan(clause);
    for (const name of names) add(name, literals);
  }
  // `score: event.output.confidence` gives `confidence` the literals that `score` is compared with.
  const copies = [...new Set(others)].flatMap((source) => [...source.matchAll(/(\w+):(?=([^,]*))/g)]);
  for (const [, target = '', expression = ''] of [...copies, ...copies]) {
    const literals = byField.get(target);
    if (!literals) continue;
    for (const [, field = ''] of expression.matchAll(/\.(\w+)\b(?!\??\.(?!length)\w+\b(?!\())/g))
      add(field, literals);
  }
  return byField;
}

/** Those of the guards that a value of the context can get to. An approval, a fan-out or a child may hand it back. */
function clausesOnContext({ chart, invokes }: Workflow): string[] {
  return chart.transitions.flatMap(({ trigger, guard }) => {
    const traits = trigger.type === 'done' ? invokes.get(trigger.invoke)?.step.traits : undefined;
    const isNewResult = traits?.output && !traits.approval && !traits.fanOut && !traits.child;
    return isNewResult && !mayReadContext(guard) ? [] : clausesOf(guard);
  });
}

/** A guard's source, cut at `&&` and `||` so that each literal stays with the field beside it. */
export function clausesOf(guard: ChartGuard | undefined): string[] {
  if (!guard) return [];
  const { source, params = '', failedWith, operands = [] } = guard;
  const own = failedWith ? [JSON.stringify(failedWith)] : (source?.split(/&&|\|\|/) ?? []);
  return [...own.map((clause) => `${clause} ${params}`), ...operands.flatMap(clausesOf)];
}

/** The source of the user's functions in a machine's configuration. Those in an `assign` follow their key. */
function sourcesIn(value: unknown, key = ''): string[] {
  if (key === 'src' || key === 'meta' || key === 'types' || copyOf(value)) return [];
  if (typeof value === 'function' && !('resolve' in value)) {
    const body = String(value).replace(/^[^]*?=>/, '');
    return [String(value), `${key}: ${body.replaceAll(',', ' ')}`];
  }
  if (typeof value !== 'function' && !Array.isArray(value) && !isRecord(value)) return [];
  return Object.entries(value).flatMap(([name, part]) =>
    typeof value === 'function' && /resolve|execute/i.test(name) ? [] : sourcesIn(part, name),
  );
}

function scan(source: string): Literals & { readonly names: readonly string[] } {
  const found = { names: [] as string[], numbers: [] as number[], strings: [] as string[] };
  let minusEnd = -1;
  for (const { type, value, start, end } of tokensOf(source)) {
    if (type === tokTypes.plusMin && value === '-') minusEnd = end;
    else if (type === tokTypes.num) found.numbers.push(start === minusEnd ? -Number(value) : Number(value));
    else if (isRecord(value) && typeof value.pattern === 'string')
      found.strings.push(...matching(value.pattern));
    const isText = type === tokTypes.string || (type === tokTypes.template && value !== '');
    if (isText) found.strings.push(String(value));
    // A string may be a key, as in context['order-id'].
    if (isText || type === tokTypes.name || type.keyword) found.names.push(String(value));
  }
  return found;
}

/** A clause can be cut in the middle of a string or a pattern, so this resumes after each syntax error. */
function* tokensOf(source: string): Generator<Token & { readonly value?: unknown }> {
  for (let rest = source; rest;) {
    try {
      return yield* tokenizer(rest, { ecmaVersion: 'latest' });
    } catch (error) {
      if (!(error instanceof SyntaxError && 'pos' in error)) throw error;
      rest = rest.slice(Math.max(1, Number(error.pos)));
    }
  }
}

function merge(...all: (Literals | undefined)[]): Literals {
  const numbers = new Set(all.flatMap((each) => each?.numbers ?? []));
  const strings = new Set(all.flatMap((each) => each?.strings ?? []));
  return { numbers: [...numbers].filter(Number.isFinite).sort((a, b) => a - b), strings: [...strings] };
}
