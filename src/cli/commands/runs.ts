import { keyedId, type RunSummary } from '../../core/run.ts';
import { EXIT } from '../exit-status.ts';
import { dbExists, withReader } from '../open-engine.ts';
import { type FilterFlags, toFilter } from '../options.ts';
import { pageLines } from '../print/table.ts';
import type { Line } from '../print/text.ts';
import { dollars, fromNow, standing } from '../print/value.ts';
import type { Terminal } from '../terminal.ts';

export async function runs(
  terminal: Terminal,
  { db, search, ...flags }: FilterFlags & { db: string; search?: string },
): Promise<number> {
  const page = await withReader(db, (engine) => engine.runs({ ...toFilter(flags), search }));
  const columns: Record<string, (run: RunSummary) => Line> = {
    RUN: (run) => run.id,
    STATUS: standing,
    WORKFLOW: ({ workflow, tenant, key }) =>
      key === null ? workflow + (tenant ? `@${tenant}` : '') : keyedId({ workflow, tenant, key }),
    STATE: (run) => run.state,
    COST: (run) => (run.offline ? 'offline' : dollars(run.usage.usd)),
    STARTED: (run) => fromNow(run.createdAt),
    ...(page.items.some(({ labels }) => labels.length > 0) && { LABELS: (run) => run.labels.join(', ') }),
    ...(page.items.some(({ error }) => error) && { ERROR: (run) => run.error?.code ?? '' }),
  };
  terminal.result(page, () => pageLines(page, columns, terminal.width, 2));
  if (page.items.length === 0 && !terminal.json) {
    terminal.note([dbExists(db) ? 'No runs were found.' : `There is no database at ${db}.`]);
  }
  return EXIT.ok;
}
