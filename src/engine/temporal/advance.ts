import { isKeelsonError, KeelsonError, messageOf, runNotFound } from '../../core/errors.ts';
import type { Failure } from '../../core/failure.ts';
import type { Reported } from '../../kernel/input.ts';
import { inputsForUnstarted } from '../../kernel/unstarted.ts';
import { isWork } from '../../kernel/view.ts';
import { diff, patch } from '../../patch/index.ts';
import { needsUpgrade } from '../requests.ts';
import type { Host } from './host.ts';
import { decodeInput, STATE_TOO_LARGE, valueTooLarge } from './payloads.ts';
import type { AdvanceResult, InputRequest, RunMessage, WireError } from './protocol.ts';
import { type Base, type BuiltRevision, RevisionBuilder } from './revision-builder.ts';

type Refusals = (KeelsonError | undefined)[];

type Candidate = {
  readonly reply: AdvanceResult;
  readonly builder: RevisionBuilder;
  readonly built?: BuiltRevision;
};

/** Applies as many messages as fit into one revision. Throws if the run needs a worker with newer code. */
export function advanceRun(host: Host, base: Base, inbox: readonly RunMessage[], idle: boolean): Candidate {
  const { run } = base.doc;
  const workflow = host.catalog.get(run.workflow);
  if (run.version > workflow.version && inbox.some(({ type }) => type !== 'request')) {
    throw new Error(`Run ${run.id} needs a worker with version ${run.version} of "${run.workflow}".`);
  }
  const tryBuild = (apply: (builder: RevisionBuilder) => Refusals): Candidate => {
    const builder = new RevisionBuilder(host, workflow, base);
    const refusals = apply(builder).map((error) => (error ? toWireError(error) : null));
    const built = builder.build();
    const notStarted = inbox
      .slice(0, refusals.length)
      .flatMap((each) => (each.type === 'unbegun' ? each.task : []));
    // A task that was put on hold and released again within this revision is among its launches already.
    const started = new Set(built?.commit.start.map(({ task }) => task));
    const again = builder.launches(notStarted, 0).filter(({ task }) => !started.has(task));
    const reply = { type: 'advanced', refusals, again, wake: builder.wake, commit: built?.commit } as const;
    return { builder, built, reply };
  };
  const fits = ({ built }: Candidate): boolean => built?.fits !== false;

  let candidate = tryBuild((builder) => applyMessages(builder, inbox, idle));
  while (!fits(candidate) && candidate.reply.refusals.length > 1) {
    const half = inbox.slice(0, Math.floor(candidate.reply.refusals.length / 2));
    candidate = tryBuild((builder) => applyMessages(builder, half, idle));
  }
  const [first] = inbox;
  if (fits(candidate) || !first) return candidate;

  const failure = STATE_TOO_LARGE;
  if (first.type === 'request') return tryBuild(() => [new KeelsonError(failure.code, failure.message)]);
  // An effect's result is recorded all the same, if it fits by itself.
  candidate = tryBuild((builder) => [
    builder.apply({ type: 'halt', failure }) ?? applyMessage(builder, first, idle),
  ]);
  if (fits(candidate)) return candidate;
  return tryBuild((builder) => [halt(builder, failure, 'task' in first ? first.task : undefined)]);
}

function applyMessages(builder: RevisionBuilder, inbox: readonly RunMessage[], idle: boolean): Refusals {
  const refusals: Refusals = [];
  for (const each of inbox) {
    // Report all lost tasks in one input, or the first would let the others time out.
    if (each.type === 'lost') interrupt(builder, inbox, each.crashed);
    refusals.push(applyMessage(builder, each, idle));
    // `onEnd` reads the run at this revision, so a retry must go into the next.
    if (builder.ended) break;
  }
  // Last, because a launch moves the run's time past that of the results beside it.
  const tasks = inbox
    .slice(0, refusals.length)
    .flatMap((each) => (each.type === 'launched' ? each.tasks : []));
  if (tasks.length > 0) builder.apply({ type: 'launched', tasks });
  return refusals;
}

function interrupt(builder: RevisionBuilder, inbox: readonly RunMessage[], crashed: boolean): void {
  const lost = inbox.flatMap((each) => (each.type === 'lost' && each.crashed === crashed ? each.task : []));
  const tasks = lost.filter((id) => builder.run?.tasks[id] && isWork(builder.run.tasks[id]));
  if (tasks.length === 0) return;
  // A shutdown reports only tasks that had begun, and a worker of an earlier Keelson does not report launches.
  if (!crashed) builder.apply({ type: 'launched', tasks }, builder.run?.updatedAt);
  builder.apply({ type: 'interrupted', tasks, crashed });
}

/** Returns a refusal only for a request, because no caller waits on other messages. */
function applyMessage(
  builder: RevisionBuilder,
  message: RunMessage,
  idle: boolean,
): KeelsonError | undefined {
  switch (message.type) {
    case 'request':
      return applyRequest(builder, message);
    case 'result': {
      // The step's activity wrote it from a `Reported`.
      const result = patch(undefined, message.result) as Reported;
      const at = Math.min(message.at, builder.host.now());
      const refused = builder.apply({ type: 'result', task: message.task, result }, at);
      // If the task is still wanted, it counts as lost.
      if (refused) interrupt(builder, [{ type: 'lost', task: message.task, crashed: true }], true);
      break;
    }
    case 'oversized':
      if (builder.run?.tasks[message.task])
        halt(builder, valueTooLarge("A step's result", message.bytes), message.task);
      break;
    case 'lost':
      interrupt(builder, [message], message.crashed);
      break;
    case 'unbegun':
      for (const input of builder.run ? inputsForUnstarted(builder.run, message.task, 'Temporal', idle) : [])
        builder.apply(input);
      break;
    case 'full':
      halt(builder, STATE_TOO_LARGE);
      break;
    case 'cancelled':
      builder.apply({ type: 'cancel', by: 'Temporal' });
      break;
    case 'tick':
      builder.apply({ type: 'tick' });
      break;
    case 'launched':
  }
  return undefined;
}

function applyRequest(builder: RevisionBuilder, request: InputRequest): KeelsonError | undefined {
  const { runId, input, expires } = request;
  // A key that was freed and used again has the same Temporal workflow id.
  if (runId !== builder.run?.id) return runNotFound(runId);
  if (Date.now() > expires) {
    const message = `The request to run ${runId} reached a worker too late, and was not applied. Try again, and check that the hosts' clocks agree.`;
    return new KeelsonError('store_unavailable', message);
  }
  try {
    const refusal = builder.apply(decodeInput(input));
    if (refusal && needsUpgrade(builder.workflow, builder.run)) builder.apply({ type: 'tick' });
    return refusal;
  } catch (cause) {
    if (isKeelsonError(cause)) return cause;
    builder.host.report('An input could not be applied', cause, { runId });
    return new KeelsonError('internal', `Run ${runId} could not be advanced: ${messageOf(cause)}`);
  }
}

/** A stopped run waits for its effects, so the task whose result cannot be kept ends with the failure. */
function halt(builder: RevisionBuilder, failure: Failure, task?: number): undefined {
  builder.apply({ type: 'halt', failure });
  if (task === undefined) return;
  const message = `it returned, so it may have been applied, but its result was not kept. ${failure.message}`;
  builder.apply({ type: 'result', task, result: { type: 'failure', failure: { ...failure, message } } });
}

function toWireError({ code, message, details }: KeelsonError): WireError {
  return { code, message, details: diff(undefined, details) };
}
