import type { Entry } from '../core/log.ts';
import { memoize } from '../core/memoize.ts';
import { placeLabel, type Run } from '../core/run.ts';
import { keyOf, literal, variableFor } from './literal.ts';
import { type Happening, retell } from './retell.ts';

/** The source of a `testRun` call and of the calls that follow it, and the helpers that they use. */
type Scenario = { readonly lines: readonly string[]; readonly helpers: readonly string[] };

type Start = Pick<Run, 'workflow' | 'input' | 'offline' | 'startedBy'>;

/**
 * Writes a log as a test in which every step has a stand-in. Where steps overlapped, or something came
 * from outside while one ran, they are all `pending()`, and the test ends them in the order of the log.
 */
export function scenarioOf({ workflow, input, offline, startedBy }: Start, log: readonly Entry[]): Scenario {
  const { happenings, names, autos, unfinished } = retell(log);
  const simple = !unfinished && happenings.every(isInTurn);
  const waits = happenings.some(
    (each) => 'call' in each && each.call.startsWith('advance') && each.running.length > 0,
  );
  const needsNoTimeLimit =
    waits || [...autos.values()].some((rules) => [...rules.values()].includes('pending()'));

  const results = new Map<string, string[]>();
  for (const each of happenings)
    if ('step' in each) memoize(results, each.step.step, () => []).push(each.result);
  const held = waits ? 'pending({ timeout: false })' : 'pending()';
  const standIns = [
    ...[...names].map((name) => [name, simple ? inOrder(results.get(name) ?? [held]) : held] as const),
    ...[...autos].map(([name, rules]) => [name, inOrder([...rules.values()])] as const),
  ];
  const calls = happenings.flatMap((each) => {
    if ('call' in each) return each.call;
    const place = placeLabel(each.step);
    const shared = each.running.some((other) => placeLabel(other) === place && other.step !== each.step.step);
    return simple ? [] : `finish(${literal(shared ? `${place} ${each.step.step}` : place)}, ${each.result})`;
  });
  const used = [
    ...standIns.map(([, code]) => code),
    ...[...results.values(), ...autos.values()].flatMap((each) => [...each.values()]),
  ];
  return {
    lines: [
      `const scenario = await testRun(${variableFor(workflow)}, {`,
      ...(input === undefined ? [] : [`  input: ${literal(input)},`]),
      // An approval's `eligible` may ask who it was.
      ...(startedBy === null || autos.size === 0 ? [] : [`  by: ${literal(startedBy)},`]),
      ...(offline ? ['  offline: true,'] : []),
      ...(needsNoTimeLimit ? ['  budget: { time: Infinity },'] : []),
      '  steps: {',
      ...standIns.map(([name, code]) => `    ${keyOf(name)}: ${code},`),
      '  },',
      '});',
      ...calls.map((call) => `await scenario.${call};`),
    ],
    helpers: [
      ...['fails', 'pending', 'sequence'].filter((name) => used.some((code) => code.startsWith(`${name}(`))),
      'testRun',
    ],
  };
}

/** Whether it would come at this point by itself: nothing else runs, or only later items of its own fan-out. */
function isInTurn(happening: Happening): boolean {
  if ('call' in happening) return happening.running.length === 0;
  const { state, invocation } = happening.step;
  return happening.running.every(
    (other) =>
      other.invocation === invocation ||
      (other.item && other.state === state && other.invocation > invocation),
  );
}

function inOrder(standIns: readonly string[]): string {
  return new Set(standIns).size > 1 ? `sequence(${standIns.join(', ')})` : (standIns[0] ?? 'false');
}
