import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { KeelsonError } from '../../core/errors.ts';
import { casesFromRuns, type Found } from '../../evaluate/cases/from-runs.ts';
import { formatOf } from '../../evaluate/cases/read.ts';
import { csvWriter, jsonLinesWriter } from '../../evaluate/cases/write.ts';
import { EXIT } from '../exit-status.ts';
import { loadOne } from '../load/workflows.ts';
import { withRunReader } from '../open-engine.ts';
import { type FilterFlags, toFilter, type Where } from '../options.ts';
import { count, harmless, wrap } from '../print/text.ts';
import type { Terminal } from '../terminal.ts';
import { writing } from '../writing.ts';

type Options = Where &
  FilterFlags & {
    readonly out?: string;
    readonly format?: 'csv' | 'jsonl';
    readonly expect?: readonly string[];
    readonly unlabelled?: boolean;
  };

type Tally = Record<'written' | Found['kind'], number>;

export async function cases(
  terminal: Terminal,
  target: string,
  step: string,
  options: Options,
): Promise<number> {
  const { out, limit = Infinity, unlabelled = false } = options;
  const expects = options.expect && [...new Set(options.expect)];
  if (out === undefined && terminal.json)
    throw new KeelsonError(
      'invalid_request',
      'With --json, give --out a file for the cases. For JSON Lines, use --format jsonl.',
    );
  if (out !== undefined && existsSync(out))
    throw new KeelsonError(
      'invalid_request',
      `${out} is there already, and may hold labels. Choose another name, or remove it.`,
    );
  const format = out === undefined ? options.format : formatOf(out);
  const { workflow } = await loadOne(target, options.machines);
  const source = casesFromRuns(workflow, step, expects);
  const writer = format === 'jsonl' ? jsonLinesWriter : csvWriter(source.types, expects);

  // The file gets its name once it is whole.
  const draft = `${out}.${process.pid}.tmp`;
  const { stdout, unread } = terminal.host;
  const write = (text: string): void => {
    terminal.clearStatus();
    if (out === undefined) stdout.write(stdout.isTTY ? harmless(text) : text);
    else {
      writing(out, () => {
        mkdirSync(dirname(out), { recursive: true });
        writeFileSync(draft, text, { flag: 'a' });
      });
    }
  };
  const tally: Tally = {
    written: 0,
    approved: 0,
    corrected: 0,
    unlabelled: 0,
    outdated: 0,
    repeated: 0,
    disputed: 0,
  };
  try {
    await withRunReader(options.db, async (engine) => {
      for await (const found of source.read(engine, toFilter({ ...options, limit: undefined }))) {
        if (tally.written >= limit || unread.aborted) break;
        tally[found.kind]++;
        if (!('case' in found) || (found.kind === 'unlabelled' && !unlabelled)) continue;
        write((tally.written++ === 0 ? writer.head : '') + writer.line(found.case));
      }
    });
    if (out !== undefined && tally.written > 0) writing(out, () => renameSync(draft, out));
  } finally {
    if (out !== undefined && existsSync(draft)) rmSync(draft);
  }

  terminal.result({ file: tally.written > 0 ? out : null, ...tally }, () => []);
  if (!terminal.json)
    terminal.note(summaryOf(tally, options).flatMap((text) => wrap(text, terminal.noteWidth)));
  return EXIT.ok;
}

function summaryOf(
  { written, approved, corrected, unlabelled, outdated, repeated, disputed }: Tally,
  options: Options,
): string[] {
  const others = `${count(unlabelled, 'case')} that no person approved`;
  return [
    written === 0
      ? 'No cases were written.'
      : `Wrote ${count(written, 'case')}${options.out ? ` to ${options.out}` : ''}. A person approved ${approved} and corrected ${corrected}.`,
    unlabelled > 0 &&
      (options.unlabelled
        ? `Nothing is expected of ${others}: fill that in.`
        : `Left out ${others}. --unlabelled writes those too.`),
    outdated > 0 && `Left out ${count(outdated, 'case')} whose input the step no longer takes.`,
    repeated > 0 && `Left out ${count(repeated, 'case')} with the input of a newer one.`,
    disputed > 0 &&
      `Left out ${count(disputed, 'older case')} that people labelled otherwise for the same input.`,
  ].filter((line) => line !== false);
}
