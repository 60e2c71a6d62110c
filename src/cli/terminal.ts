import { styleText } from 'node:util';
import type { Logger } from '../core/logger.ts';
import { clip, harmless, type Line, spansOf } from './print/text.ts';

export type Output = {
  write(text: string): unknown;
  readonly isTTY?: boolean;
  readonly columns?: number;
};

/** The process, as the command line sees it. Tests pass their own. */
export type Host = {
  readonly stdin: () => AsyncIterable<Uint8Array>;
  readonly stdout: Output;
  readonly stderr: Output;
  /** What to type to start this program, for the commands that it suggests. */
  readonly command: string;
  /** Takes over SIGINT and SIGTERM. The first aborts the signal, and the second ends the process. */
  readonly interruption: () => AbortSignal;
  /** From now on an error that nothing catches is logged, and does not end the process. */
  readonly stayUp?: (logger: Logger) => void;
  /** Aborted when nobody reads standard output any more. */
  readonly unread: AbortSignal;
};

const CLEAR_LINE = '\r\u001b[2K';

/** Results go to standard output and everything else to standard error, always without escape codes of their own. */
export class Terminal {
  readonly host: Host;
  readonly json: boolean;
  #answered = false;
  #status = false;

  constructor(host: Host, json: boolean) {
    this.host = host;
    this.json = json;
  }

  /** A pipe has no edge, so nothing is cut or wrapped for it. */
  get width(): number {
    return columnsOf(this.host.stdout);
  }

  get noteWidth(): number {
    return columnsOf(this.host.stderr);
  }

  /** Whether a person is watching standard error. */
  get live(): boolean {
    return this.host.stderr.isTTY === true && process.env.TERM !== 'dumb';
  }

  /** The command's answer: with `--json` the value, of which only the first is printed, and otherwise the lines. */
  result(value: unknown, lines: () => readonly Line[]): void {
    if (!this.json) return this.print(lines());
    if (!this.#answered) this.#write(this.host.stdout, [JSON.stringify(value, null, 2)]);
    this.#answered = true;
  }

  /** Part of the answer for a person. */
  print(lines: readonly Line[]): void {
    if (!this.json) this.#write(this.host.stdout, lines);
  }

  note(lines: readonly Line[]): void {
    this.#write(this.host.stderr, lines);
  }

  /** A line that stays until the next thing is written. */
  status(line: Line): void {
    if (!this.live) return;
    this.host.stderr.write(CLEAR_LINE + paint(clip(line, this.noteWidth - 1), this.host.stderr));
    this.#status = true;
  }

  clearStatus(): void {
    if (this.#status) this.host.stderr.write(CLEAR_LINE);
    this.#status = false;
  }

  #write(output: Output, lines: readonly Line[]): void {
    this.clearStatus();
    if (lines.length > 0) output.write(lines.map((line) => `${paint(line, output)}\n`).join(''));
  }
}

function columnsOf(output: Output): number {
  return output.isTTY ? output.columns || 80 : Infinity;
}

function hasColour(output: Output): boolean {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  if (NO_COLOR) return false;
  return FORCE_COLOR ? FORCE_COLOR !== '0' : output.isTTY === true && TERM !== 'dumb';
}

function paint(line: Line, output: Output): string {
  const colour = hasColour(output);
  return spansOf(line)
    .map((span) => {
      if (typeof span === 'string') return harmless(span);
      const text = harmless(span.text);
      return colour && text ? styleText(span.style, text, { validateStream: false }) : text;
    })
    .join('');
}
