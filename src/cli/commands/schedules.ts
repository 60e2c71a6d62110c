import type { ScheduleStatus } from '../../core/engine.ts';
import { KeelsonError } from '../../core/errors.ts';
import { EXIT } from '../exit-status.ts';
import { loadConfig } from '../load/config.ts';
import { loadOne, loadWorkflows } from '../load/workflows.ts';
import { forReading, withEngine } from '../open-engine.ts';
import type { Where } from '../options.ts';
import { pageLines } from '../print/table.ts';
import { type Line, styled } from '../print/text.ts';
import { fromNow } from '../print/value.ts';
import type { Terminal } from '../terminal.ts';

const COLUMNS: Record<string, (schedule: ScheduleStatus) => Line> = {
  WORKFLOW: (schedule) => schedule.workflow,
  CRON: (schedule) => schedule.cron,
  ZONE: (schedule) => schedule.timezone,
  NEXT: ({ paused, next: [at] }) => (paused ? styled('yellow', 'paused') : at ? fromNow(at) : 'never'),
  LAST: ({ recent: [last] }) =>
    last ? `${fromNow(last.at)}, ${last.runId ?? `skipped: ${last.skipped}`}` : '',
};

export async function schedules(
  terminal: Terminal,
  action: 'list' | 'pause' | 'resume',
  name: string | undefined,
  { db, machines }: Where,
): Promise<number> {
  if (action !== 'list' && name === undefined) {
    throw new KeelsonError('invalid_request', `Say which: keelson schedules ${action} <workflow>.`);
  }
  const loaded = name === undefined ? await loadWorkflows(machines) : [await loadOne(name, machines)];
  const workflows = loaded.map(({ workflow }) => workflow);
  const opening = {
    ...(action === 'list' ? forReading(db) : { db }),
    workflows,
    config: await loadConfig(),
  };
  const items = await withEngine({ ...opening, worker: 'none' }, (engine) => {
    if (action === 'list') return engine.schedules();
    const change = action === 'pause' ? 'pauseSchedule' : 'resumeSchedule';
    return Promise.all(workflows.map((workflow) => engine[change](workflow.name)));
  });
  terminal.result(action === 'list' ? { items } : items[0], () =>
    pageLines({ items, next: null }, COLUMNS, terminal.width),
  );
  if (items.length === 0 && !terminal.json) terminal.note([`No workflow in ${machines} has a schedule.`]);
  return EXIT.ok;
}
