import { type Data, equal, isRecord, own } from '../../core/data.ts';
import { formatDuration } from '../../core/duration.ts';
import { memoize } from '../../core/memoize.ts';
import type { Workflow } from '../../core/workflow.ts';
import { stepOf, workflowAt } from '../../kernel/lookup.ts';
import type { Invocation, RunState } from '../../kernel/state.ts';
import { wakeAt } from '../../kernel/time.ts';
import { isOpenAsk, isWork, placeOf } from '../../kernel/view.ts';
import { placeLabel } from '../../core/run.ts';
import { numbered, sampleLabel } from '../labels.ts';
import { clausesOf, type Clues } from '../samples/clues.ts';
import { type Samples, samplesOf } from '../samples/from-schema.ts';
import { editsOf, failuresOf, givenSamples, outputsOf } from '../samples/outcomes.ts';
import type { Act, Choice } from '../types.ts';
import { startRun, withInertSteps } from './replay.ts';

/** A choice, with what the search needs to know of it. */
export type Candidate = {
  readonly choice: Choice;
  /** The same for this choice in every item of a fan-out. */
  readonly key: string;
  /** The state that handles it, which stands for its parallel region. Empty for time and for a cancel. */
  readonly region: string;
  /** Its data is a guess, so what follows from it proves nothing. */
  readonly guessed: boolean;
};

type StepChoice = { readonly act: Act; readonly text: string; readonly guessed?: boolean };

/** Code that spreads an event, passes it on, returns it or destructures it. */
const WHOLE_EVENT = /\.\.\.event\b|[(,] ?event[,)]|=> event\b(?!\.)|\{[^{}]*\} = event\b(?!\.)|event: \{/;

/** Lists what can happen next to a run of one workflow. */
export class Choices {
  readonly #workflow: Workflow;
  readonly #clues: Clues;
  readonly #cache = new Map<string, readonly Candidate[]>();
  readonly #samples = new Map<unknown, Samples>();
  /** By event, the states that have a transition for it. */
  readonly #handlers = new Map<string, string[]>();

  /** `workflow` has its real steps, whose timeouts and fallbacks say how they can fail. */
  constructor(workflow: Workflow, clues: Clues) {
    this.#workflow = workflow;
    this.#clues = clues;
    for (const { trigger, source } of workflow.chart.transitions) {
      if (trigger.type === 'event') memoize(this.#handlers, trigger.event, () => []).push(source);
    }
  }

  inputs(): { readonly input: Data; readonly label: string; readonly guessed: boolean }[] {
    const { name, input: schema, samples, machine } = this.#workflow;
    const given = givenSamples(schema, samples, `Workflow "${name}"`);
    const { context } = machine.config;
    const { values, guessed } = samplesOf(schema, given, 'input', this.#clues);
    const takesInput = schema || given.length > 0 || (typeof context === 'function' && context.length > 0);
    if (!takesInput && !this.#readsInitEvent(values))
      return [{ input: undefined, label: 'start', guessed: false }];
    // A context that spreads its input wants an object, though it names no field.
    const inputs = guessed && !schema && !values.some(isRecord) ? [{}, ...values] : values;
    const labels = numbered(inputs.map((input) => this.#described('start', input, inputs, 'input')));
    return inputs.map((input, index) => ({ input, label: labels[index] ?? '', guessed }));
  }

  /** The source cannot tell the first event's `input` from another's, so this tries whether it matters. */
  #readsInitEvent(inputs: readonly Data[]): boolean {
    const { code } = this.#clues;
    if (!/\bevent\??\.input\b/.test(code) && !WHOLE_EVENT.test(code)) return false;
    const workflow = withInertSteps(this.#workflow);
    const startedWith = (input: Data): Data => {
      const change = startRun(workflow, input);
      if ('refused' in change) return change.refused.message;
      const { frames, invocations, stopped } = change.run;
      const given = Object.values(invocations).map((invocation) => invocation.input);
      return [frames[0]?.position, given, stopped?.error?.message];
    };
    const without = startedWith(undefined);
    return inputs.some((input) => !equal(startedWith(input), without));
  }

  at(run: RunState): Candidate[] {
    if (run.ended) return [];
    const lists = Object.values(run.tasks).flatMap((task) => {
      const invocation = run.invocations[task.owner];
      if (invocation && isOpenAsk(task)) return [this.#decisions(invocation)];
      return invocation && isWork(task) ? [this.#results(invocation)] : [];
    });
    // Two invocations of one step, the first an abandoned effect, share a list. A move goes to the older.
    const steps = [...new Set(lists)].flat();
    const events = run.accepts.flatMap((type) => this.#events(run, type));
    return [...steps, ...events, ...this.#timeAndCancel(run)];
  }

  #results(invocation: Invocation): readonly Candidate[] {
    const { route, step, within } = invocation;
    const key = `${route.join('/')} ${invocation.item?.join() ?? ''}`;
    return memoize(this.#cache, key, () => {
      const target = { ...placeOf(invocation), step };
      const { traits } = stepOf(this.#workflow, { route, within });
      const guards = this.#guardsOn('error', route);
      // A guard that looks at the message needs a failure that has it.
      const messages = guards.some((clause) => /\bmessage\b/.test(clause))
        ? this.#clues.about('message')?.strings
        : [];
      const worded = (messages ?? []).map((message) => ({ code: 'step_failed', message }) as const);
      const errors = [...failuresOf(traits, guards.join()), ...worded].map((error): StepChoice => ({
        act: { type: 'error', ...target, error },
        text: `fails with ${error.code}`,
      }));
      if (traits.approval) {
        return stepCandidates(invocation, [
          { act: { type: 'auto', ...target, approves: false }, text: 'asks a person' },
          { act: { type: 'auto', ...target, approves: true }, text: 'is approved automatically' },
          ...errors,
        ]);
      }
      const where = `Workflow "${this.#workflow.name}", step "${step}"`;
      const { values, guessed } = memoize(this.#samples, traits, () => outputsOf(traits, where, this.#clues));
      const outputs = values.map((output): StepChoice => ({
        act: { type: 'output', ...target, output },
        text: traits.gate ? 'passes' : this.#described('succeeds', output, values, 'output'),
        guessed,
      }));
      return stepCandidates(invocation, [...outputs, ...errors]);
    });
  }

  /** The clauses of the guards on a step's `onDone` or `onError`. */
  #guardsOn(type: 'done' | 'error', route: Invocation['route']): string[] {
    return workflowAt(this.#workflow, route.slice(0, -1))
      .chart.transitions.filter(({ trigger }) => trigger.type === type && trigger.invoke === route.at(-1))
      .flatMap(({ guard }) => clausesOf(guard));
  }

  #decisions(invocation: Invocation): readonly Candidate[] {
    const target = { ...placeOf(invocation), step: invocation.step };
    const { traits } = stepOf(this.#workflow, invocation);
    const samples = traits.approval?.editable.length
      ? memoize(this.#samples, traits, () => samplesOf(traits.input, [], 'value', this.#clues))
      : undefined;
    const edits = editsOf(traits, invocation.input, samples?.values ?? []).map((value): StepChoice => ({
      act: { type: 'approve', ...target, value },
      text: `is approved, edited (${sampleLabel(value, undefined, () => true)})`,
      guessed: samples?.guessed,
    }));
    // A guard that looks at the comment needs a decision that has one.
    const commented = (type: 'approve' | 'reject', text: string): StepChoice[] => {
      const guards = this.#guardsOn(type === 'approve' ? 'done' : 'error', invocation.route);
      if (!guards.some((clause) => /comment/i.test(clause))) return [];
      const comments = new Set(['A comment', ...(this.#clues.about('comment')?.strings ?? [])]);
      return [...comments].map((comment) => ({
        act: { type, ...target, comment },
        text: `${text}, with the comment ${JSON.stringify(comment)}`,
      }));
    };
    return stepCandidates(invocation, [
      { act: { type: 'approve', ...target }, text: 'is approved' },
      ...edits,
      ...commented('approve', 'is approved'),
      { act: { type: 'reject', ...target }, text: 'is rejected' },
      ...commented('reject', 'is rejected'),
    ]);
  }

  #events(run: RunState, descriptor: string): readonly Candidate[] {
    const { events } = this.#workflow;
    const region = this.#handler(run, descriptor) ?? '';
    return memoize(this.#cache, `${region} on ${descriptor}`, () => {
      const type = descriptor.replace(/\*$/, 'other');
      const { values, guessed } = samplesOf(events && own(events, type), [], 'event', this.#clues);
      // Nothing is guessed about an event whose payload no code reads.
      const passedOn = WHOLE_EVENT.test(this.#clues.code);
      const labels = numbered(values.map((payload) => this.#described(`event ${type}`, payload, values, '')));
      return values.map((payload, index): Candidate => {
        const fields = isRecord(payload) ? payload : {};
        const label = labels[index] ?? '';
        const unsure = guessed && (Object.keys(fields).length > 0 || passedOn);
        const choice: Choice = { type: 'event', event: { ...fields, type }, label };
        return { choice, key: `${region} ${label}`, region, guessed: unsure };
      });
    });
  }

  /** The innermost active state that has a transition for this event. */
  #handler(run: RunState, event: string): string | undefined {
    const active = run.frames[0]?.position.active ?? [];
    return this.#handlers.get(event)?.findLast((source) => source === '' || active.includes(source));
  }

  #timeAndCancel(run: RunState): Candidate[] {
    // A stopped run only waits for its effects, and time would merely make them uncertain.
    if (run.stopped) return [];
    const choices: Choice[] = [];
    const at = wakeAt(run);
    const ms = Math.max(0, (at ?? 0) - run.updatedAt);
    if (at !== null) choices.push({ type: 'time', ms, label: `${formatDuration(ms)} pass` });
    // An unhandled cancel ends every run alike, so it is not worth a path.
    if (!run.cancelled && this.#handler(run, 'keelson.cancel') !== undefined)
      choices.push({ type: 'cancel', label: 'the run is cancelled' });
    return choices.map((choice) => ({ choice, key: choice.type, region: '', guessed: false }));
  }

  #described(verb: string, value: Data, among: readonly Data[], whole: string): string {
    const detail = sampleLabel(value, among[0], (field) => this.#clues.about(field || whole) !== undefined);
    return detail && among.length > 1 ? `${verb} (${detail})` : verb;
  }
}

function stepCandidates(invocation: Invocation, choices: readonly StepChoice[]): Candidate[] {
  const { state, route, step } = invocation;
  const suffix = route.at(-1)?.endsWith(']') ? ` ${step}` : '';
  const texts = numbered(choices.map(({ text }) => text));
  return choices.map(({ act, guessed = false }, index) => ({
    choice: { ...act, label: `${placeLabel(invocation)}${suffix} ${texts[index]}` },
    key: `${state}${suffix} ${texts[index]}`,
    region: state,
    guessed,
  }));
}
