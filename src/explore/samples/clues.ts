import type { ChartGuard } from '../../core/chart.ts';
import { isRecord } from '../../core/data.ts';
import type { Workflow } from '../../core/workflow.ts';
import { chartsOf } from '../charts.ts';
import { matching } from './strings.ts';

export type Literals = { readonly numbers: readonly number[]; readonly strings: readonly string[] };

/** What a chart's source text says about the values that matter to it. */
export type Clues = {
  /** What guards compare a field of this name with. Undefined if no guard reads it. */
  about(field: string): Literals | undefined;
  /** The source of every guard and of all other chart code. */
  readonly code: string;
  /** Array lengths at which a fan-out behaves differently. */
  readonly lengths: readonly number[];
  /** Whether to try values beyond those that the source suggests. */
  readonly wide: boolean;
};

const TOKEN =
  /\/\/.*|\/\*[^]*?\*\/|(?<quote>['"`])(?<text>(?:\\.|(?!\k<quote>)[^\\])*)\k<quote>|(?<=(?:^|[(=>!&|,:])\s*)\/(?<pattern>(?:\\.|[^\\/\n])+)\/[a-z]*|(?<name>[\p{L}_$][\p{L}\p{N}_$]*)|(?<number>-?(?:\d[\d_]*(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?)/gu;
const LONGEST_LIST = 2001;

/** With `wide`, every field is taken to be compared with every literal, wherever it stands. */
export function readClues(workflow: Workflow, wide = false): Clues {
  const workflows = chartsOf(workflow).map((each) => each.workflow);
  const clauses = workflows.flatMap(({ chart }) =>
    chart.transitions.flatMap(({ guard }) => clausesOf(guard)),
  );
  const others = workflows.flatMap(({ machine: { config, implementations } }) =>
    sourcesIn([config, implementations.actions, implementations.delays]),
  );
  const code = [...clauses, ...others].join('\n');

  const byField = new Map<string, Literals>();
  const add = (field: string, literals: Literals): void => {
    byField.set(field, merge(byField.get(field), literals));
  };
  for (const clause of new Set(clauses)) {
    const { names, ...literals } = tokens(clause);
    for (const name of names) add(name, literals);
  }
  // `score: event.output.confidence` makes what is known of `score` true of `confidence`.
  const copies = [...new Set(others)].flatMap((source) => [...source.matchAll(/(\w+):(?=([^,]*))/g)]);
  for (const [, target = '', expression = ''] of [...copies, ...copies]) {
    const literals = byField.get(target);
    if (!literals) continue;
    for (const [, field = ''] of expression.matchAll(/\.(\w+)\b(?!\??\.(?!length)\w+\b(?!\())/g))
      add(field, literals);
  }

  const everything = wide ? merge(undefined, tokens(code)) : undefined;
  const fanOuts = workflows.flatMap(({ invokes }) =>
    [...invokes.values()].flatMap(({ step }) => step.traits.fanOut ?? []),
  );
  const lengths = fanOuts.flatMap(({ max, tolerate }) => [
    ...(tolerate < max ? [tolerate + 1] : []),
    ...(code.includes('too_many_items') || tolerate >= max ? [max + 1] : []),
  ]);
  return {
    about: (field) => everything ?? byField.get(field),
    code,
    lengths: lengths.filter((length) => length <= LONGEST_LIST),
    wide,
  };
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
  if (key === 'src' || key === 'meta' || key === 'types') return [];
  if (typeof value === 'function' && !('resolve' in value)) {
    return [
      String(value),
      `${key}: ${String(value)
        .replace(/^[^]*?=>/, '')
        .replaceAll(',', ' ')}`,
    ];
  }
  if (typeof value !== 'function' && !Array.isArray(value) && !isRecord(value)) return [];
  return Object.entries(value).flatMap(([name, part]) =>
    typeof value === 'function' && /resolve|execute/i.test(name) ? [] : sourcesIn(part, name),
  );
}

function tokens(source: string): Literals & { readonly names: readonly string[] } {
  const found = { names: [] as string[], numbers: [] as number[], strings: [] as string[] };
  for (const { groups: { text, pattern, name, number } = {} } of source.matchAll(TOKEN)) {
    if (name !== undefined) found.names.push(name);
    else if (number !== undefined) found.numbers.push(Number(number.replaceAll('_', '')));
    else if (pattern !== undefined) found.strings.push(...matching(pattern));
    else if (text !== undefined) {
      found.strings.push(unescaped(text));
      // It may be a key, as in context['order-id'].
      found.names.push(text);
    }
  }
  return found;
}

function unescaped(text: string): string {
  return text.replace(/\\(?:u([\da-f]{4})|(.))/gi, (_all, code: string | undefined, char: string) =>
    code ? String.fromCharCode(parseInt(code, 16)) : ({ n: '\n', t: '\t' }[char] ?? char),
  );
}

function merge(a: Literals | undefined, b: Literals): Literals {
  return {
    numbers: [...new Set([...(a?.numbers ?? []), ...b.numbers])]
      .filter(Number.isFinite)
      .sort((x, y) => x - y),
    strings: [...new Set([...(a?.strings ?? []), ...b.strings])],
  };
}
