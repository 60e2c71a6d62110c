import type { Config } from '../config.ts';
import type { Engine } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import type { Run } from '../core/run.ts';
import type { Workflow } from '../core/workflow.ts';
import { EXIT, exitStatusOf } from './exit-status.ts';
import { loadConfig } from './load/config.ts';
import { loadNamed } from './load/workflows.ts';
import { missingKey, reachesModel } from './model-key.ts';
import { commandLine, nextCommands } from './next.ts';
import { withEngine, withRunReader } from './open-engine.ts';
import type { Where } from './options.ts';
import { lineLogger } from './print/logger.ts';
import { headline, nextLines, standingLines } from './print/run.ts';
import { layoutFor, Story } from './print/story.ts';
import { styled } from './print/text.ts';
import { follow } from './progress.ts';
import { placedSteps } from './steps.ts';
import type { Terminal } from './terminal.ts';

/** Does something to a run, and gives the run as it then is. `seen` is the last log entry from before. */
type Act = (engine: Engine, config: Config) => Promise<{ readonly run: Run; readonly seen: number }>;

/**
 * Acts on a stored run with its workflow loaded, and then carries it on. With `stops`, it is only being
 * ended, which must be possible without a model's key.
 */
export async function actOn(
  terminal: Terminal,
  id: string,
  where: Where,
  act: (engine: Engine, run: Run, workflow: Workflow) => Promise<Run>,
  { stops = false } = {},
): Promise<number> {
  const before = await withRunReader(where.db, (reader) => reader.get(id));
  const { workflow } = await loadNamed(where.machines, before.workflow);
  return carryOn(terminal, workflow, where, async (engine, config) => {
    if (!stops) requireKey(workflow, before, config);
    return { run: await act(engine, before, workflow), seen: before.seq };
  });
}

/** Refuses to carry a run on into a model step that would fail, or fall back, only because this shell has no key. */
export function requireKey(workflow: Workflow, run: Run, config: Config): void {
  const isOver = run.status === 'done' && !run.retryable;
  if (isOver || run.offline || !reachesModel(workflow, run.states) || !missingKey(config)) return;
  throw new KeelsonError(
    'missing_api_key',
    `Run ${run.id} has model steps ahead, and ANTHROPIC_API_KEY is not set. Set it: --offline is only for a new run. Nothing was changed.`,
  );
}

/** Acts, works on the run until it is at rest, and prints it. Gives the exit status. */
export async function carryOn(
  terminal: Terminal,
  workflow: Workflow,
  where: Where,
  act: Act,
): Promise<number> {
  const config = { logger: lineLogger(terminal, 'warn'), ...(await loadConfig()) };
  const line = commandLine(terminal, where);
  const rested = await withEngine(
    { db: where.db, worker: 'own', workflows: [workflow], config },
    async (engine) => {
      const {
        run: { id },
        seen,
      } = await act(engine, config);
      const run = await untilAtRest(terminal, engine, workflow, id, seen);
      if (run) return { run, approvals: (await engine.approvals({ runId: id })).items };
      terminal.note([
        styled('yellow', 'Stopping. An effect in flight may finish first; Ctrl-C again does not wait.'),
      ]);
      terminal.note(nextLines([line('resume', id)]));
      return id;
    },
  );

  if (typeof rested === 'string') {
    const run = await withRunReader(where.db, (reader) => reader.get(rested));
    terminal.result(run, () => ['', `Run ${run.id} is saved, in ${run.state}.`]);
    return EXIT.interrupted;
  }
  const { run, approvals } = rested;
  const troubled = run.error !== null || run.outcome === 'partial';
  const next = [...nextCommands(run, line), ...(troubled ? [line('show', run.id)] : [])];
  terminal.result(run, () => [headline(run), ...standingLines(run, { approvals, next }, terminal.width)]);
  return exitStatusOf(run);
}

/** Undefined if the user interrupts first. */
async function untilAtRest(
  terminal: Terminal,
  engine: Engine,
  workflow: Workflow,
  id: string,
  seen: number,
): Promise<Run | undefined> {
  const interrupted = terminal.host.interruption();
  const rested = new AbortController();
  const waiting = engine
    .wait(id, { signal: interrupted })
    .catch((error: unknown) => {
      if (!interrupted.aborted) throw error;
      return undefined;
    })
    .finally(() => rested.abort());
  const places = placedSteps(workflow).map(({ state }) => state);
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
  const [run] = await Promise.all([waiting, progress]);
  return interrupted.aborted ? undefined : run;
}
