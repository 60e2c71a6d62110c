import { type Data, isList, isRecord } from '../core/data.ts';
import { scopeOf } from '../kernel/lookup.ts';
import type { RunState } from '../kernel/state.ts';
import type { Clues, Literals } from './samples/clues.ts';

/** One piece of a run's data. `kind` is set if a guard may read it: values of one kind look alike to guards. */
export type Fact = { readonly name: string; readonly value: unknown; readonly kind?: string };

const ELEMENTS_READ = 3;
const DEEPEST = 8;

/** Where a run stands, leaving out its data: the states that are at work, and what they wait for. */
export function controlOf(run: RunState, isFinal: (state: string) => boolean): string {
  if (run.ended) return 'done';
  const parts = Object.values(run.frames).map(({ route, item = [], position }) => {
    const scope = scopeOf(route);
    // Which final state a region chose is a fact, or seven regions with three ends would be 2,187 places.
    const working = position.active.filter((path) => !isFinal(scope + path));
    return `${item.join()}${scope}${working.sort().join()}`;
  });
  let next: { readonly at: number; readonly name: string } | undefined;
  for (const { command, owner, slot, status } of Object.values(run.tasks)) {
    if (command.type !== 'delay') {
      const { route = [], item = [], abandoned = '' } = run.invocations[owner] ?? {};
      parts.push(`${route.join()} ${item.join()} ${slot} ${status} ${abandoned}`);
    } else if (!next || command.at < next.at) next = { at: command.at, name: command.name ?? slot };
  }
  return `${parts.sort().join('|')} ${next?.name} ${run.cancelled?.code} ${run.stopped?.error?.code}`;
}

/** A run's data, flat. */
export function factsOf(run: RunState, clues: Clues, isFinal: (state: string) => boolean): Fact[] {
  const facts: Fact[] = [];
  const add = (name: string, field: string, value: Data, depth = 0): void => {
    if (isRecord(value)) {
      if (depth < DEEPEST)
        for (const key of Object.keys(value)) add(`${name}.${key}`, key, value[key], depth + 1);
      return;
    }
    const scalar = isList(value) ? value.length : value instanceof Date ? value.getTime() : value;
    const literals = clues.about(field);
    facts.push({ name, value: scalar, kind: literals && kindOf(scalar, literals, clues.wide) });
    if (!isList(value)) return;
    for (const item of value.slice(-ELEMENTS_READ)) add(`${name}[]`, field, item, depth + 1);
  };
  const flag = (name: string, value: string): void => void facts.push({ name, value, kind: value });

  for (const { route, item = [], position, visits, tagged } of Object.values(run.frames)) {
    const scope = scopeOf(route);
    const frame = `${scope}${item.join()}`;
    add(`${frame} context`, 'context', position.context);
    for (const [step, value] of Object.entries(visits))
      facts.push({ name: `${frame} visits ${step}`, value, kind: '' });
    for (const [state, paths] of Object.entries(position.history))
      flag(`${frame} history ${state}`, paths.join());
    for (const path of position.active) if (isFinal(scope + path)) flag(`${frame} in ${path}`, 'final');
    facts.push({ name: `${frame} tagged`, value: tagged?.tag });
  }
  for (const { route, item = [], input, memory } of Object.values(run.invocations)) {
    // An approval hands its input on, and a fan-out its items' results.
    add(`${route.join()} ${item.join()} input`, '', input);
    add(`${route.join()} ${item.join()} memory`, '', memory);
  }
  for (const { command, slot } of Object.values(run.tasks)) {
    if (command.type === 'delay')
      facts.push({ name: `timer ${command.name ?? slot}`, value: command.at - run.updatedAt });
  }
  for (const { covers, value } of run.grants) add(`grant ${covers}`, '', { value, given: true });
  return facts;
}

function kindOf(value: Data, { numbers, strings }: Literals, exact: boolean): string {
  if (typeof value === 'number') {
    if (exact || numbers.length === 0) return exact ? String(value) : String(Math.sign(value));
    const above = numbers.filter((point) => point < value).length;
    return `${above}${numbers.includes(value) ? '=' : ''}`;
  }
  if (typeof value !== 'string') return JSON.stringify(value) ?? '';
  if (exact || value === '' || strings.includes(value)) return `"${value}`;
  // With no literal in sight, the guard compares it with a constant or with another field.
  if (strings.length === 0 && numbers.length === 0) return `"${value.slice(0, 40)}`;
  return `${strings.findIndex((text) => value.includes(text))} ${numbers.filter((n) => n < value.length).length}`;
}
