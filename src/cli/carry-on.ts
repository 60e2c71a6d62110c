import { setTimeout as sleep } from 'node:timers/promises';
import { explainUnseen, hasUnseen } from '../../server/unseen/explain.ts';
import { invokesIn } from '../core/invokes.ts';
import type { DecidedRun, Engine } from '../core/engine.ts';
import { isKeelsonError } from '../core/errors.ts';
import type { Run } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import { EXIT, exitStatusOf } from './exit-status.ts';
import { fieldsToAnswer } from './input/needed.ts';
import { loadConfig } from './load/config.ts';
import { loadNamed } from './load/workflows.ts';
import { commandLine, nextCommands } from './next.ts';
import { openEngine, withRunReader } from './open-engine.ts';
import type { CarryOptions } from './options.ts';
import { layoutFor } from './print/beat.ts';
import { lineLogger } from './print/logger.ts';
import { type Extras, headline, nextLines, standingLines } from './print/run.ts';
import { Story } from './print/story.ts';
import { styled } from './print/text.ts';
import { follow } from './progress.ts';
import { logOf } from './read-run.ts';
import type { Terminal } from './terminal.ts';

/** The run that was acted on, and the `seq` of its last log entry from before. */
type Acted = { readonly id: string; readonly seen: number } & Pick<DecidedRun, 'approval' | 'open'>;
type Standing = { readonly run: Run } & Pick<Extras, 'approvals' | 'unseen'>;

// An effect that timed out may still answer, and leaving at once would lose the answer.
const OVERDUE_GRACE = 5000;
const SPEND_NOTE_AFTER = 5000;

/** Acts on a stored run with its workflow loaded, and then carries it on. */
export async function actOn(
  terminal: Terminal,
  id: string,
  options: CarryOptions,
  act: (engine: Engine, run: Run, workflow: Workflow) => Promise<DecidedRun | void>,
): Promise<number> {
  const run = await withRunReader(options.db, (reader) => reader.get(id));
  const { workflow } = await loadNamed(options.machines, run.workflow);
  return carryOn(terminal, workflow, options, async (engine) => {
    const { approval, open } = (await act(engine, run, workflow)) ?? {};
    return { id: run.id, seen: run.seq, approval, open };
  });
}

/** Acts, works on the run until it is at rest, and prints it. Gives the exit status. */
export async function carryOn(
  terminal: Terminal,
  workflow: Workflow,
  options: CarryOptions,
  act: (engine: Engine) => Promise<Acted>,
): Promise<number> {
  const config = { logger: lineLogger(terminal, 'warn'), ...(await loadConfig()) };
  const line = commandLine(terminal, options);
  const interrupted = terminal.host.interruption();
  const engine = await openEngine({ db: options.db, worker: 'own', workflows: [workflow], config });
  let standing: Standing;
  let approval: Acted['approval'];
  let open: Acted['open'];
  let { grace } = options;
  try {
    const acted = await act(engine);
    ({ approval, open } = acted);
    await untilAtRest(terminal, engine, workflow, acted, interrupted);
    standing = await standingOf(engine, acted.id);
    if (interrupted.aborted) {
      const stopping =
        'Stopping. An effect in flight may finish first; a second Ctrl-C does not wait for it.';
      terminal.note([styled('yellow', stopping), ...nextLines([line('resume', acted.id)])]);
    } else if (isUncertain(standing.run)) {
      grace ??= OVERDUE_GRACE;
      terminal.status(styled('dim', 'Waiting a moment for the late result of an effect'));
    }
  } finally {
    await engine.close({ grace });
  }

  const { id, seq: seen } = standing.run;
  if (interrupted.aborted || isUncertain(standing.run)) {
    standing = await withRunReader(options.db, (reader) => standingOf(reader, id));
  }
  const { run, ...extras } = standing;
  const result: DecidedRun = { ...run, approval, open };
  if (interrupted.aborted) {
    terminal.result(result, () => [`Run ${id} is saved, in ${run.state}.`]);
    return EXIT.interrupted;
  }
  if (run.seq > seen)
    return carryOn(terminal, workflow, options, () => Promise.resolve({ id, seen, approval, open }));

  const troubled = run.error !== null || run.outcome === 'partial';
  const next = nextCommands(run, line, (wait) => fieldsToAnswer(workflow, wait));
  if (troubled) next.push(line('show', id));
  terminal.result(result, () => [headline(run), ...standingLines(run, { ...extras, next }, terminal.width)]);
  return exitStatusOf(run);
}

async function standingOf(engine: Engine, id: string): Promise<Standing> {
  const run = await engine.get(id);
  const approvals = (await engine.approvals({ runId: id })).items;
  return { run, approvals, unseen: hasUnseen(run) ? explainUnseen(run, await logOf(engine, run)) : [] };
}

function isUncertain(run: Run): boolean {
  return run.waitingFor.some(({ type }) => type === 'settlement');
}

/** Also ends when the user interrupts, or when the run needs a key that this shell does not have. */
async function untilAtRest(
  terminal: Terminal,
  engine: Engine,
  workflow: Workflow,
  { id, seen }: Acted,
  interrupted: AbortSignal,
): Promise<void> {
  const rested = new AbortController();
  const waiting = engine
    .wait(id, { signal: interrupted })
    .catch((error: unknown) => {
      if (interrupted.aborted) return;
      // What was asked for is already done, so this must not read as a refusal.
      if (!isKeelsonError(error) || error.code !== 'missing_api_key') throw error;
      terminal.note([styled('yellow', KEYLESS)]);
    })
    .finally(() => rested.abort());
  const places = invokesIn(workflow).map(({ scope, state }) => scope + state);
  const progress =
    terminal.live &&
    follow(terminal, engine, id, {
      story: new Story(),
      layout: layoutFor(places, terminal.noteWidth),
      after: 0,
      quietUntil: seen,
      print: (lines) => terminal.note(lines),
      signal: rested.signal,
    }).then(() => terminal.note(['']));
  await Promise.all([waiting, progress, noteWaitForSpend(terminal, engine, id, rested.signal)]);
}

/** `wait` does not end for it, and the runs ahead may have no worker. */
async function noteWaitForSpend(
  terminal: Terminal,
  engine: Engine,
  id: string,
  rested: AbortSignal,
): Promise<void> {
  while (await sleep(SPEND_NOTE_AFTER, true, { signal: rested }).catch(() => false)) {
    const run = await engine.get(id).catch(() => undefined);
    if (run?.waitingFor.some((wait) => wait.type === 'turn' && wait.for === 'spend'))
      return terminal.note([styled('yellow', WAITS_FOR_SPEND)]);
  }
}

const WAITS_FOR_SPEND =
  'Its next call waits for other runs, which have reserved what is left of spend. If no process is at work on them, start `keelson worker`.';

const KEYLESS =
  'The run is saved, but its next step needs a model, and ANTHROPIC_API_KEY is not set here. ' +
  'Set it and resume, or leave the run to a server that has it. --offline is only for a new run.';
