import { itemStep } from '../core/chart.ts';
import { type Data, equal } from '../core/data.ts';
import { isKeelsonError, messageOf } from '../core/errors.ts';
import { invokesIn } from '../core/invokes.ts';
import type { Entry } from '../core/log.ts';
import { placeLabel, type Run } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import { faultFinder } from '../explore/findings/faults.ts';
import { isAt, resultOf, takenIn, withStandIns, withSteps } from '../explore/moves/replay.ts';
import { nextSigner, PERSON } from '../explore/moves/signers.ts';
import type { Act, End, Move, Path } from '../explore/types.ts';
import { Rig } from './rig.ts';
import { scenarioOf } from './scenario.ts';

export type PathOptions = {
  /** Must hold at the end of every path. It fails the path by throwing. */
  readonly expect?: (run: Run, context: { readonly path: Path; readonly log: readonly Entry[] }) => unknown;
  /** Also restarts the engine after every move's commit, and expects the same end. */
  readonly crash?: boolean;
};

/** `message` has the cause, the path, and a `testRun` call that reproduces it. */
export type PathFailure = { readonly reason: string; readonly message: string; readonly cause?: unknown };

type Result = Parameters<typeof resultOf>[1];

/** Takes one path on the real engine, with no step and no custom action run. Gives its failure, if it has one. */
export async function runPath(
  workflow: Workflow,
  path: Path,
  { expect, crash = false }: PathOptions,
): Promise<PathFailure | undefined> {
  // The engine would refuse a chart with a proved error, and hide which paths it breaks.
  const rig = new Rig<Result>({}, { actions: false, proofs: false });
  const held = withStandIns(
    workflow,
    (step) => async (_input, _args, ctx) => resultOf(step.traits, await rig.hold(ctx)),
  );
  try {
    await rig.start(withFreshOnceKeys(held), path.input);
    await follow(rig, workflow, path, crash);
    await expect?.(rig.run, { path, log: rig.log });
    return undefined;
  } catch (cause) {
    // No fault of this path's, and every other would repeat it.
    if (isKeelsonError(cause) && cause.code === 'missing_dependency') throw cause;
    const reason = messageOf(cause);
    const start = { workflow: workflow.name, input: path.input, offline: false, startedBy: null };
    const { lines } = scenarioOf(start, rig.log);
    const decides = path.moves.some(({ type }) => type === 'approve' || type === 'reject');
    const hasRule = invokesIn(workflow).some(({ step }) => itemStep(step).traits.signing?.eligible);
    const note =
      decides && hasRule ? ['// Give each decision a `by` and `roles` that `eligible` admits.'] : [];
    const moves = ['start', ...path.moves.map(({ label }) => label)].map(
      (label, index) => `${index + 1}. ${label}`,
    );
    const indented = (texts: readonly string[]): string => texts.map((text) => `  ${text}`).join('\n');
    return {
      reason,
      cause,
      message: `${reason}\n\nThe path:\n${indented(moves)}\n\nTo reproduce it:\n${indented([...note, ...lines])}`,
    };
  } finally {
    await rig.close();
  }
}

/** Samples repeat, so their `once` keys would too. A key that is not valid stays, and fails as it did in the search. */
function withFreshOnceKeys(workflow: Workflow): Workflow {
  let keys = 0;
  return withSteps(workflow, (real, name) => {
    const step = workflow.substitute?.(real, name) ?? real;
    const { onceKey } = step.traits;
    if (!onceKey) return step;
    const fresh = (input: Data): unknown => {
      const key = onceKey(input);
      return key && typeof key === 'string' ? `${key} #${++keys}` : key;
    };
    return { ...step, traits: { ...step.traits, onceKey: fresh } };
  });
}

async function follow(rig: Rig<Result>, workflow: Workflow, path: Path, crash: boolean): Promise<void> {
  const faultIn = faultFinder(workflow);
  const crashed = new Set<number>();
  let read = 0;
  let stopped = false;
  const failOnFault = (act?: Act): void => {
    const { error } = rig.run;
    const fault = faultIn(rig.log.slice(read), stopped ? undefined : error, act);
    if (fault) throw new Error(`${fault.rule} in "${fault.state}": ${fault.message}`);
    read = rig.log.length;
    stopped = error !== null;
  };

  failOnFault();
  for (const move of path.moves) {
    if (crash) {
      // A step that is in flight at three crashes is rightly blamed for them. So each suffers one, and then shutdowns.
      const fresh = rig.held.every(({ invocation }) => !crashed.has(invocation));
      if (fresh) for (const { invocation } of rig.held) crashed.add(invocation);
      await rig.restart(fresh ? 'kill' : 'close');
    }
    await make(rig, move);
    failOnFault(move);
  }
  if (crash) await rig.restart('kill');

  const { status, state, outcome, error } = rig.run;
  const end: End = {
    status: status !== 'done' && path.end.status !== 'done' ? path.end.status : status,
    state,
    outcome,
    error: error?.code ?? null,
  };
  if (!equal(end, path.end))
    throw new Error(`The run ended as ${JSON.stringify(end)}, not as ${JSON.stringify(path.end)}. ${SAME}`);
  const taken = new Set(takenIn(rig.log));
  const skipped = [path.start, ...path.moves].flatMap((each) => each.taken).find((id) => !taken.has(id));
  if (skipped !== undefined) throw new Error(`The run did not take "${skipped}". ${SAME}`);
}

const SAME = 'Does a guard or an assign read the time, a random number or something outside the run?';

async function make(rig: Rig<Result>, move: Move): Promise<unknown> {
  const { id } = rig.run;
  switch (move.type) {
    case 'time':
      return rig.advance(move.ms);
    case 'event':
      await rig.engine.send(id, move.event);
      break;
    case 'cancel':
      await rig.engine.cancel(id);
      break;
    case 'approve':
    case 'reject':
      await decide(rig, move);
      break;
    default:
      await answer(rig, move);
  }
  return rig.quiet();
}

/** The first to sign makes the move's edit, and the others confirm it. */
async function decide(rig: Rig<Result>, move: Extract<Move, { type: 'approve' | 'reject' }>): Promise<void> {
  const { type: decision, comment } = move;
  const wait = rig.run.waitingFor.find(
    (each) => each.type === 'approval' && placeLabel(each) === placeLabel(move),
  );
  if (wait?.type !== 'approval') throw notThere(rig.run, move);
  const value = move.type === 'approve' ? move.value : undefined;
  let { open } = await rig.engine.decide(wait.id, { decision, by: PERSON, value, comment });
  while (open)
    ({ open } = await rig.engine.decide(open.id, { decision, by: nextSigner(open.signedBy), comment }));
}

/** A crash leaves an effect that is not idempotent uncertain. The path then settles it, as a person would. */
async function answer(rig: Rig<Result>, move: Result & Move): Promise<void> {
  const doubt = rig.run.waitingFor.find((wait) => wait.type === 'settlement' && isAt(wait, move));
  if (doubt?.type === 'settlement') {
    const output = move.type === 'output' ? move.output : undefined;
    await rig.engine.settle(rig.run.id, {
      id: doubt.id,
      applied: move.type === 'output',
      output,
      by: PERSON,
    });
    if (move.type === 'output') return;
    await rig.quiet();
  }
  const held = rig.held.find((each) => isAt(each, move));
  // An effect that was abandoned and not applied is not tried again.
  if (!held && !doubt) throw notThere(rig.run, move);
  held?.resolve(move);
}

function notThere({ status, state }: Run, { label }: Move): Error {
  return new Error(`The next move is "${label}", but the run is ${status} in "${state}". ${SAME}`);
}
