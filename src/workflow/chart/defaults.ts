import { type AnyActorLogic, type AnyStateMachine, assign } from 'xstate';
import { type DataRecord, isRecord, own } from '../../core/data.ts';
import { milliseconds, parseDuration } from '../../core/duration.ts';
import { kindsOf, listedFields, type Side } from '../../core/fields.ts';
import { parse, type Schema } from '../../core/schema.ts';
import { attachedStep, type Traits } from '../../core/step.ts';
import { suggest } from '../../core/suggest.ts';
import { matchesEvent } from '../../core/workflow.ts';
import { type Copy, copying } from '../copy.ts';
import { isMachine, isWorkflow } from '../define.ts';
import { writesIn } from '../writes.ts';
import { badChart, type ChartSchemas, schemasOf } from './schemas.ts';

/* Fills in what a chart leaves out: its context, each step's input, each result's `assign`, and its output. */

export type Declarations = ChartSchemas &
  Partial<Omit<AnyStateMachine['implementations'], 'actors'>> & {
    readonly actors?: Readonly<Record<string, AnyActorLogic>>;
  };

type Branch = { readonly target?: unknown; readonly actions?: unknown };
type Branches = string | Branch | undefined | readonly (string | Branch | undefined)[];
type Invoke = { readonly src: unknown; readonly input?: unknown; readonly onDone?: Branches };

/** The parts of XState's configuration that get defaults. */
export type Config = {
  readonly states?: Readonly<Record<string, Config>>;
  readonly invoke?: Invoke | readonly Invoke[];
  readonly on?: Readonly<Record<string, Branches>>;
  readonly after?: object;
  readonly context?: unknown;
  readonly output?: unknown;
};

type Delays = AnyStateMachine['implementations']['delays'];

export function withDefaults(root: Config, declared: Declarations): { config: object; delays: Delays } {
  const given = listedFields(declared.input, 'out') ?? [];
  const delays = Object.fromEntries(
    Object.entries(declared.delays ?? {}).map(([name, delay]) => [
      name,
      typeof delay === 'function' ? delay : milliseconds(delay, `chart(): delays.${name}`),
    ]),
  );

  const fill = (state: Config, path: readonly string[]): Config => {
    const place = { declared, given, name: path.length > 0 ? `state "${path.join('.')}"` : 'the root state' };
    // To XState, '3d' is the name of a delay, and one that it does not know fires at once.
    for (const key of Object.keys(state.after ?? {})) {
      const ms = Number.isNaN(Number(key)) ? parseDuration(key) : undefined;
      if (ms !== undefined) delays[key] ??= ms;
    }
    const { states, invoke, on } = state;
    const invokes = [invoke ?? []].flat().map((each) => fillInvoke(each, place));
    return {
      ...state,
      ...(invoke && { invoke: Array.isArray(invoke) ? invokes : invokes[0] }),
      ...(on && { on: mapValues(on, (branches, event) => fillEvent(branches, event, place)) }),
      ...(states && { states: mapValues(states, (inner, key) => fill(inner, [...path, key])) }),
    };
  };
  const { context = initialContext(declared), output = declared.output && finalOutput(declared.output) } =
    root;
  return { config: { ...fill(root, []), context, output }, delays };
}

function mapValues<Value>(
  record: Readonly<Record<string, Value>>,
  change: (value: Value, key: string) => Value,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

function initialContext({ input, context }: Declarations): unknown {
  const problem =
    'input does not list its fields. Make it a z.object(), or give the machine a `context` function.';
  const fields = recordFields(input, 'out', problem);
  const both = listedFields(context, 'out')?.find((name) => fields?.includes(name));
  if (both) throw badChart(`"${both}" is a field of both input and context. Keep one.`);
  // A default may be a function, which each run calls anew.
  const initial = (): DataRecord => {
    const parsed = parse(context, {});
    if (parsed.ok && isRecord(parsed.value)) return parsed.value;
    const reason = parsed.ok ? '' : ` ${parsed.message}`;
    throw badChart(
      `context is a z.object() whose fields each have a .default() or are .optional().${reason}`,
    );
  };
  initial();
  return copying({ from: ['input'], fields: fields ?? [], initial });
}

function finalOutput(output: Schema): unknown {
  return reading(
    output,
    'output does not list its fields. Make it a z.object(), or give the machine an `output` function.',
  );
}

/** The function that gives a schema its fields from the context. */
function reading(schema: Schema, problem: string): unknown {
  const fields = recordFields(schema, 'in', problem);
  return fields && copying({ from: ['context'], fields });
}

/** The fields of a schema that must be an object's, or undefined for one of nothing. */
function recordFields(schema: Schema | undefined, side: Side, problem: string): string[] | undefined {
  const kinds = kindsOf(schema, side);
  if (kinds.every((kind) => kind === 'void' || kind === 'undefined')) return undefined;
  const fields = listedFields(schema, side);
  if (fields && kinds.includes('object')) return fields;
  throw badChart(problem);
}

/** A state, with the fields of the run's input. */
type Place = { readonly declared: Declarations; readonly given: readonly string[]; readonly name: string };

function fillInvoke(invoke: Invoke, place: Place): Invoke {
  const { src } = invoke;
  const { actors = {} } = place.declared;
  const actor: unknown = typeof src === 'string' ? own(actors, src) : src;
  const step = typeof src === 'string' ? `"${src}"` : 'its step';
  if (typeof actor !== 'object' || actor === null)
    throw badChart(
      `${place.name} invokes ${step}, which is not in actors. ${suggest(String(src), Object.keys(actors))}`,
    );
  const traits = traitsOf(actor);
  const lacksInput = `in ${place.name}, the input of ${step} does not list its fields. Give the invoke an \`input\`.`;
  if (traits.fanOut && !('input' in invoke)) throw badChart(lacksInput);
  const input = 'input' in invoke ? invoke.input : traits.input && reading(traits.input, lacksInput);
  const onDone = withWrites(invoke.onDone, place, () => {
    const copy = resultOf(traits, `in ${place.name}, the output of ${step}`);
    if (traits.model || traits.fallback?.traits.model) protectInput(copy, place, `the model of ${step}`);
    return [copy];
  });
  return { ...invoke, input, ...(onDone && { onDone }) };
}

/** An actor without schemas, such as a promise, gets no defaults. */
function traitsOf(actor: object): Partial<Traits> {
  const { input, output } = (isWorkflow(actor) ? actor : isMachine(actor) && schemasOf(actor)) || {};
  return attachedStep(actor)?.traits ?? { input, output };
}

function resultOf({ approval, gate, output }: Partial<Traits>, what: string): Copy {
  if (approval) return { from: ['event', 'output', 'value'], fields: approval.editable };
  return { from: ['event', 'output'], fields: gate || !output ? [] : writtenFields(output, what) };
}

function writtenFields(schema: Schema, what: string): readonly string[] {
  const fields = listedFields(schema, 'out');
  if (fields) return fields;
  throw badChart(
    `${what} does not list its fields. Make it a z.object(), or give the branch its own \`assign\`.`,
  );
}

function fillEvent(branches: Branches, descriptor: string, place: Place): Branches {
  return withWrites(branches, place, (branch) =>
    // With no target and no actions, it is how XState forbids an event.
    branch.target === undefined && branch.actions === undefined
      ? []
      : Object.entries(place.declared.events ?? {})
          .filter(([type]) => matchesEvent(descriptor, type))
          .map(([event, schema]) => {
            const fields = writtenFields(schema, `in ${place.name}, the event "${event}"`);
            const copy = { from: ['event'], fields: fields.filter((name) => name !== 'type'), event };
            protectInput(copy, place, `the event "${event}"`);
            return copy;
          }),
  );
}

/** What a run was started with is trusted, so neither a model nor a sender replaces it unnoticed. */
function protectInput({ fields }: Copy, { given, name }: Place, writer: string): void {
  const taken = fields.find((field) => given.includes(field));
  if (taken === undefined) return;
  throw badChart(
    `in ${name}, ${writer} would overwrite "${taken}", a field of the input. Rename one of them, or give the branch its own \`assign\`.`,
  );
}

/** Puts the copies first in each branch that writes nothing itself, so that its other actions see them. */
function withWrites(
  branches: Branches,
  { declared }: Place,
  copies: (branch: Branch) => readonly Copy[],
): Branches {
  const fill = (given: string | Branch | undefined): typeof given => {
    const branch = typeof given === 'string' ? { target: given } : given;
    if (!branch || writesIn(branch.actions, declared.actions ?? {}).length > 0) return given;
    const writes = copies(branch).flatMap((copy) => (copy.fields.length > 0 ? assign(copying(copy)) : []));
    return writes.length > 0 ? { ...branch, actions: [...writes, ...[branch.actions ?? []].flat()] } : given;
  };
  return isList(branches) ? branches.map(fill) : fill(branches);
}

function isList(branches: Branches): branches is Extract<Branches, readonly unknown[]> {
  return Array.isArray(branches);
}
