import { entriesOf } from '../../server/pages.ts';
import type { Engine } from '../core/engine.ts';
import type { Entry } from '../core/log.ts';
import { beatLines, type Layout } from './print/beat.ts';
import type { Story } from './print/story.ts';
import { type Line, styled } from './print/text.ts';
import type { Terminal } from './terminal.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const TEXT_SHOWN = 40;

type Following = {
  readonly story: Story;
  readonly layout: Layout;
  /** The `seq` of the last entry that `story` has been told. */
  readonly after: number;
  /** Entries up to this `seq` were seen before, and are not printed again. */
  readonly quietUntil?: number;
  readonly print: (lines: readonly Line[]) => void;
  readonly signal: AbortSignal;
};

/** Prints a run's story as it happens, over a line that shows the steps at work, until it ends or `signal` aborts. */
export async function follow(
  terminal: Terminal,
  engine: Engine,
  id: string,
  following: Following,
): Promise<void> {
  const { story, layout, quietUntil = 0, print, signal } = following;
  let { after } = following;
  let text = '';
  let frame = 0;
  const tell = (entry: Entry): void => {
    after = entry.seq;
    text = '';
    const beat = story.tell(entry);
    if (beat && entry.seq > quietUntil) print(beatLines(beat, layout));
  };
  const spinner = setInterval(() => {
    const doing = story.active.join(', ') || 'waiting';
    const mark = styled('cyan', SPINNER.charAt(frame++ % SPINNER.length));
    terminal.status(['         ', mark, ` ${doing}  `, styled('dim', text)]);
  }, FRAME_MS);
  try {
    for await (const entry of engine.watch(id, { after, signal })) {
      if (entry.type === 'text') text = (text + entry.text).slice(-TEXT_SHOWN);
      else tell(entry);
    }
    for await (const entry of entriesOf(engine, id, after)) tell(entry);
  } finally {
    clearInterval(spinner);
    terminal.clearStatus();
  }
}
