import { createInterface } from 'node:readline/promises';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type BulkVerb, PAST, RUNS_PER_SECOND, runsTo, whyNotNow } from '../core/bulk.ts';
import type { Engine, RunFilter } from '../core/engine.ts';
import { isKeelsonError, KeelsonError } from '../core/errors.ts';
import { suggest } from '../core/suggest.ts';
import type { Workflow } from '../core/workflow.ts';
import { EXIT } from './exit-status.ts';
import { loadConfig } from './load/config.ts';
import { loadWorkflows } from './load/workflows.ts';
import { requireDb, withEngine } from './open-engine.ts';
import { type FilterFlags, toFilter, type Where } from './options.ts';
import { count, styled } from './print/text.ts';
import type { Terminal } from './terminal.ts';

export type BulkOptions = Where &
  FilterFlags & { readonly all?: boolean; readonly yes?: boolean; readonly rate?: number };

/** What a command does to each run of many. */
export type Bulk = {
  readonly verb: BulkVerb;
  readonly act: (engine: Engine, id: string) => Promise<unknown>;
};

type Skipped = { readonly id: string; readonly reason: string };

const BULK_FLAGS = [
  'workflow',
  'tenant',
  'label',
  'status',
  'outcome',
  'state',
  'needs',
  'since',
  'until',
  'yes',
  'rate',
] as const;

/** Throws unless the command is for one run with no filter, or for `--all` with no run. */
export function checkTarget(id: string | undefined, options: BulkOptions): void {
  const stray = BULK_FLAGS.find((name) => options[name] !== undefined);
  if (id === undefined && !options.all)
    throw badUse('Give a run, or --all with the filters of `keelson runs`.');
  if (id !== undefined && options.all) throw badUse('Give a run or --all, not both.');
  if (id !== undefined && stray) throw badUse(`--${stray} goes with --all, not with one run.`);
}

/** Counts the runs, asks, and then acts on those very runs, a few each second. Workers carry them on. */
export async function actOnAll(terminal: Terminal, options: BulkOptions, bulk: Bulk): Promise<number> {
  const { db, rate = RUNS_PER_SECOND } = options;
  if (rate < 1) throw badUse('--rate must be 1 or more.');
  requireDb(db);
  const workflows = (await loadWorkflows(options.machines)).map(({ workflow }) => workflow);
  const filter = toFilter(options);
  checkNames(filter, workflows);
  const opening = { db, worker: 'none', workflows, config: await loadConfig() } as const;
  // Opening to write would migrate the database, before anyone has said yes.
  const ids = await withEngine({ ...opening, existing: 'read' }, async (engine) => {
    await checkValues(engine, filter);
    const found: string[] = [];
    for await (const { id } of runsTo(bulk.verb, engine, filter)) found.push(id);
    // Oldest first, so that runs join a line in the order in which they first came.
    return found.reverse();
  });
  if (ids.length === 0) {
    terminal.result({ matched: 0, done: [], skipped: [] }, () => [`There is no run to ${bulk.verb}.`]);
    return EXIT.ok;
  }
  await confirm(terminal, `${count(ids.length, 'run')} to ${bulk.verb}`, ids, options.yes);

  return withEngine({ ...opening, existing: 'write' }, async (engine) => {
    const interrupted = terminal.host.interruption();
    const [done, skipped]: [string[], Skipped[]] = [[], []];
    for (const [index, id] of ids.entries()) {
      if (index > 0) await sleep(1000 / rate);
      if (interrupted.aborted) break;
      terminal.status(`${index} of ${ids.length}`);
      const reason = await actOnOne(engine, id, filter, bulk);
      if (reason) skipped.push({ id, reason });
      else done.push(id);
    }
    terminal.result({ matched: ids.length, done, skipped }, () => [
      ...skipped.map(({ id, reason }) => styled('yellow', `${id}: ${reason}`)),
      `${PAST[bulk.verb]} ${done.length} of ${count(ids.length, 'run')}.`,
      ...(done.length > 0 ? ['What is left to do in them needs `keelson worker` or `keelson serve`.'] : []),
    ]);
    return interrupted.aborted ? EXIT.interrupted : skipped.length > 0 ? EXIT.failed : EXIT.ok;
  });
}

/** A mistyped name would match nothing, which reads as nothing to do. */
function checkNames({ workflow, state }: RunFilter, workflows: readonly Workflow[]): void {
  const named = workflows.filter(({ name }) => (workflow ?? name) === name);
  if (workflow !== undefined && named.length === 0) {
    const names = workflows.map(({ name }) => name);
    throw new KeelsonError(
      'workflow_not_found',
      `There is no workflow "${workflow}". ${suggest(workflow, names)}`,
    );
  }
  const states = named.flatMap(({ chart }) => chart.states.map(({ path }) => path)).filter(Boolean);
  if (state !== undefined && !states.includes(state))
    throw badUse(`There is no state "${state}". ${suggest(state, [...new Set(states)])}`);
}

async function checkValues(engine: Engine, { tenant, labels = [] }: RunFilter): Promise<void> {
  const isUnknown = async (filter: RunFilter): Promise<boolean> =>
    (await engine.runs({ ...filter, limit: 1 })).items.length === 0;
  if (tenant !== undefined && (await isUnknown({ tenant })))
    throw badUse(`No run at all has the tenant "${tenant}". Check its spelling.`);
  for (const label of labels) {
    if (await isUnknown({ labels: [label] }))
      throw badUse(`No run at all has the label "${label}". Check its spelling.`);
  }
}

async function confirm(
  terminal: Terminal,
  found: string,
  ids: readonly string[],
  yes = false,
): Promise<void> {
  const refusal = new KeelsonError(
    'invalid_request',
    `Found ${found}, and changed nothing. Add --yes to go on.`,
    {
      details: { matched: ids.length },
    },
  );
  if (!yes && (!terminal.live || terminal.json)) throw refusal;
  terminal.note([`Found ${found}.${yes ? '' : ' Go on? (y/N)'}`]);
  if (yes) return;
  for await (const answer of createInterface({ input: Readable.from(terminal.host.stdin()) })) {
    if (/^y(es)?$/i.test(answer.trim())) return;
    break;
  }
  throw refusal;
}

/** Gives the reason if the run was left alone. It may have moved on since it was counted. */
async function actOnOne(
  engine: Engine,
  id: string,
  filter: RunFilter,
  bulk: Bulk,
): Promise<string | undefined> {
  try {
    const reason = whyNotNow(bulk.verb, await engine.get(id), filter);
    if (!reason) await bulk.act(engine, id);
    return reason;
  } catch (error) {
    if (!isKeelsonError(error) || error.code === 'store_unavailable') throw error;
    return error.message;
  }
}

function badUse(message: string): KeelsonError {
  return new KeelsonError('invalid_request', message);
}
