import { explainUnseen, hasUnseen } from '../../../server/unseen/explain.ts';
import { invokeAt, itemStep, obstacleTo, statesOf } from '../../core/chart-states.ts';
import type { Engine } from '../../core/engine.ts';
import type { Entry } from '../../core/log.ts';
import { parseWaitId, type Run } from '../../core/run.ts';
import { type Invocation, readLog } from '../../history/invocations.ts';
import { EXIT, exitStatusOf } from '../exit-status.ts';
import { type CommandLine, commandLine, type FieldsFor, nextCommands } from '../next.ts';
import { withRunReader } from '../open-engine.ts';
import type { Where } from '../options.ts';
import { type Beat, beatLines, type Layout, layoutFor } from '../print/beat.ts';
import { headline, standingLines } from '../print/run.ts';
import { Story } from '../print/story.ts';
import { field } from '../print/table.ts';
import { count, type Line, styled } from '../print/text.ts';
import { fromNow, valueLines } from '../print/value.ts';
import { follow } from '../progress.ts';
import { logOf } from '../read-run.ts';
import type { Terminal } from '../terminal.ts';

type Options = Where & { readonly follow?: boolean; readonly verbose?: boolean; readonly test?: boolean };

export async function show(terminal: Terminal, id: string, options: Options): Promise<number> {
  if (options.test) return (await import('./show-test.ts')).showTest(terminal, id, options);
  const { width } = terminal;
  const { verbose } = options;
  return withRunReader(options.db, async (engine) => {
    let run = await engine.get(parseWaitId(id)?.runId ?? id);
    let log = await logOf(engine, run);
    const story = new Story(verbose);
    const beats = log.flatMap((entry) => story.tell(entry) ?? []);
    const layout = layoutFor([...beats.map(({ place }) => place), ...story.active], width);
    terminal.print([
      headline(run),
      ...field('Started', [`${localTime(run.createdAt)}, ${fromNow(run.createdAt)}`], width),
      ...(run.input === undefined ? [] : field('Input', valueLines(run.input, verbose), width)),
      '',
      ...storyLines(beats, layout, verbose),
    ]);

    if (options.follow && run.status !== 'done') {
      const signal = AbortSignal.any([terminal.host.interruption(), terminal.host.unread]);
      const print = (lines: readonly Line[]): void => terminal.print(lines);
      await follow(terminal, engine, run.id, { story, layout, after: run.seq, print, signal });
      run = await engine.get(run.id);
      if (terminal.json || hasUnseen(run)) log = await logOf(engine, run);
    }

    const approvals = (await engine.approvals({ runId: run.id })).items;
    const line = commandLine(terminal, options);
    const fieldsFor = terminal.json ? NO_FIELDS : await fieldsFromWorkflow(run, options);
    const next = [...nextCommands(run, line, fieldsFor), ...(await replayCommand(engine, run, log, line))];
    terminal.result({ ...run, log }, () => [
      '',
      ...standingLines(run, { approvals, unseen: explainUnseen(run, log), next, whole: verbose }, width),
    ]);
    if (!options.follow) return EXIT.ok;
    return run.status === 'done' ? exitStatusOf(run) : EXIT.interrupted;
  });
}

const NO_FIELDS: FieldsFor = () => [];

/** Only the workflow knows the fields of an event or a settlement. If it will not load, the run is still shown. */
async function fieldsFromWorkflow(run: Run, { machines }: Where): Promise<FieldsFor> {
  if (!run.waitingFor.some(({ type }) => type === 'event' || type === 'settlement')) return NO_FIELDS;
  const { loadNamed } = await import('../load/workflows.ts');
  const { fieldsToAnswer } = await import('../input/needed.ts');
  const loaded = await loadNamed(machines, run.workflow).catch(() => undefined);
  return loaded ? (wait) => fieldsToAnswer(loaded.workflow, wait) : NO_FIELDS;
}

function localTime(time: string): string {
  return new Date(time).toLocaleString('sv-SE', { timeZoneName: 'short' });
}

const KEPT_AT_EACH_END = 30;

/** Names each new day, and folds what went well in the middle of a long run. */
function storyLines(beats: readonly Beat[], layout: Layout, whole = false): Line[] {
  const lines: Line[] = [];
  let folded = 0;
  let day = new Date(beats[0]?.at ?? 0).toDateString();
  for (const [index, beat] of beats.entries()) {
    const inMiddle = index >= KEPT_AT_EACH_END && index < beats.length - KEPT_AT_EACH_END;
    if (!whole && inMiddle && (beat.mark === 'done' || beat.mark === 'aside')) {
      folded++;
      continue;
    }
    if (folded > 0)
      lines.push(styled('dim', `         … ${count(folded, 'more line')}, which --verbose shows`));
    folded = 0;
    const today = new Date(beat.at).toDateString();
    if (today !== day) lines.push(styled('dim', localTime(beat.at).slice(0, 10)));
    day = today;
    lines.push(...beatLines(beat, layout));
  }
  return lines;
}

/** Trying the failed step by itself, where `replay` will do that, is the quickest way to test a fix. */
async function replayCommand(
  engine: Engine,
  run: Run,
  log: readonly Entry[],
  line: CommandLine,
): Promise<string[]> {
  const isCause = ({ state, status, traits }: Invocation): boolean =>
    status === 'failed' && state === run.error?.state && !traits.fanOut;
  const failed = run.error && readLog(log).all.findLast(isCause);
  const chart = failed && (await engine.chart(run.id).catch(() => undefined));
  const step = failed && chart && invokeAt(statesOf(chart), failed)?.step;
  return step && !obstacleTo(itemStep(step)) ? [line('replay', run.id, failed.state)] : [];
}
