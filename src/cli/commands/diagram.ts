import type { Chart } from '../../core/chart.ts';
import { chartHashesIn } from '../../core/log.ts';
import { chartsOf, type Taken, takenFrom } from '../../diagram/taken.ts';
import { EXIT } from '../exit-status.ts';
import { withRunReader } from '../open-engine.ts';
import type { Where } from '../options.ts';
import { logOf } from '../read-run.ts';
import type { Terminal } from '../terminal.ts';

type Options = Where & { readonly format: 'svg' | 'mermaid'; readonly run?: string; readonly open?: boolean };
type Subject = { readonly chart: Chart; readonly taken?: Taken };

export async function diagram(
  terminal: Terminal,
  target: string | undefined,
  options: Options,
): Promise<number> {
  const { format, run, db, machines } = options;
  const { chart, taken } = await (run === undefined ? loaded(target ?? machines, machines) : stored(run, db));
  const open = options.open ? 'all' : undefined;
  let text: string;
  if (format === 'mermaid') {
    text = (await import('../../diagram/mermaid.ts')).toMermaid(chart, { taken, open });
  } else {
    const placed = await (await import('../../diagram/layout.ts')).layout(chart, { open });
    text = (await import('../../diagram/svg.ts')).toSvg(placed, { taken });
  }
  terminal.result({ name: chart.name, format, diagram: text }, () => [text.trimEnd()]);
  return EXIT.ok;
}

async function loaded(target: string, machines: string): Promise<Subject> {
  const { loadOne } = await import('../load/workflows.ts');
  return { chart: (await loadOne(target, machines)).workflow.chart };
}

/** A run is drawn on the chart that it is under, whatever has become of the workflow's file. */
function stored(id: string, db: string): Promise<Subject> {
  return withRunReader(db, async (engine) => {
    const run = await engine.get(id);
    const [chart, log] = [await engine.chart(run.id), await logOf(engine, run)];
    const charts = await chartsOf(chartHashesIn(log), (hash) => engine.chart(run.id, hash));
    return { chart, taken: takenFrom(log, chart, charts) };
  });
}
