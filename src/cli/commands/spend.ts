import { bucketLabel, limitLabel, type SpendStatus } from '../../core/spend.ts';
import { EXIT } from '../exit-status.ts';
import { loadConfig } from '../load/config.ts';
import { requireDb, withReader } from '../open-engine.ts';
import { table } from '../print/table.ts';
import { type Line, styled } from '../print/text.ts';
import { dollars } from '../print/value.ts';
import type { Terminal } from '../terminal.ts';

export async function spend(
  terminal: Terminal,
  { db, tenant }: { db: string; tenant?: string },
): Promise<number> {
  // Under a mistyped path it would seem that nothing was spent.
  requireDb(db);
  const { spend: limits, encryption } = await loadConfig();
  const items = await withReader(db, (engine) => engine.spend({ tenant }), {
    config: { spend: limits, encryption },
  });
  terminal.result({ items, next: null }, () =>
    items.flatMap((each) => limitLines(each, terminal.width)).slice(1),
  );
  if (items.length === 0 && !terminal.json)
    terminal.note([`The configuration has no limit of spend${tenant === undefined ? '' : ' by tenant'}.`]);
  return EXIT.ok;
}

function limitLines(limit: SpendStatus, width: number): Line[] {
  const rows = limit.buckets.map((bucket) => [
    bucketLabel(limit, bucket),
    ...[bucket.spent, bucket.reserved, Math.max(0, limit.usd - bucket.spent - bucket.reserved)].map(dollars),
  ]);
  return [
    '',
    [styled('bold', limitLabel(limit, dollars)), `  ${limit.period}, ${limit.timezone}`],
    ...(rows.length > 0 ? table(['FOR', 'SPENT', 'RESERVED', 'LEFT'], rows, width) : ['Nothing is spent.']),
  ];
}
