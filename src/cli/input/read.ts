import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { buffer } from 'node:stream/consumers';
import { withDates } from '../../core/dates.ts';
import { KeelsonError, messageOf } from '../../core/errors.ts';
import { invalid, type Schema } from '../../core/schema.ts';
import { decodeText } from '../../core/text.ts';
import { styled } from '../print/text.ts';
import type { Terminal } from '../terminal.ts';
import { type Source, withFields } from './fields.ts';
import { parseJson } from './json.ts';
import { shapeFor } from '../../core/shape-for.ts';
import { refuseStrays, straysIn } from '../../core/strays.ts';

export type Given = {
  /** The flag that took `json`, for errors. */
  readonly flag: string;
  /** JSON, `@file` or `-`. */
  readonly json?: string;
  readonly fields?: readonly string[];
  readonly schema?: Schema;
  /** What the fields are laid over when there is no `json`. */
  readonly base?: unknown;
  /** Refuses a field such as 9.800. Set it wherever no released script can have passed one as 9.8. */
  readonly refusesAmbiguous?: boolean;
};

/** A value given on the command line, or undefined if none was. */
export async function readValue(terminal: Terminal, given: Given): Promise<unknown> {
  const { flag, json, fields = [], schema, base, refusesAmbiguous } = given;
  const read = reader(terminal);
  const value = json === undefined ? undefined : await readJson(json, flag, read);
  checkNames(terminal, value, given);
  if (fields.length === 0) return withDates(schema, value);
  const whole = await withFields(json === undefined ? base : value, fields, shapeFor(schema), {
    read,
    refusesAmbiguous,
    warn: (message) => warn(terminal, message),
  });
  return withDates(schema, whole);
}

/** A field that the schema lacks is a mistake in JSON that was typed. A file may well hold more than is needed. */
export function checkNames(terminal: Terminal, value: unknown, { flag, json, schema }: Given): void {
  if (json === undefined) return;
  const strays = straysIn(value, shapeFor(schema));
  if (isTyped(json)) refuseStrays(strays, `${flag}, at`);
  else if (strays.length > 0) warn(terminal, `The schema does not keep ${invalid(strays).message}`);
}

function isTyped(json: string): boolean {
  return json !== '-' && !json.startsWith('@');
}

function warn(terminal: Terminal, message: string): void {
  terminal.note([styled('yellow', message)]);
}

type Read = (path: string) => Promise<Source>;

async function readJson(given: string, flag: string, read: Read): Promise<unknown> {
  if (isTyped(given)) {
    const hint = existsSync(given)
      ? `To read that file, write ${flag} @${given}.`
      : 'Put JSON in single quotes, and its keys and strings in double quotes.';
    return parseJson(given, flag, hint);
  }
  const { name, bytes } = await read(given.replace(/^@/, ''));
  return parseJson(decodeText(bytes, name), name);
}

const CAUSES = new Map([
  ['ENOENT', 'there is no such file. For a value that starts with @, write @@'],
  ['EISDIR', 'it is a folder'],
  ['EACCES', 'permission was denied'],
]);

function reader(terminal: Terminal): Read {
  let usedStdin = false;
  return async (path) => {
    if (path === '-') {
      if (usedStdin) throw new KeelsonError('invalid_input', 'Only one value can come from standard input.');
      usedStdin = true;
      return { name: 'Standard input', bytes: await buffer(terminal.host.stdin()) };
    }
    try {
      // No shell expands a ~ that follows an @.
      return { name: path, bytes: await readFile(path.replace(/^~(?=\/)/, homedir)) };
    } catch (error) {
      const code = error instanceof Error && 'code' in error ? String(error.code) : '';
      throw new KeelsonError(
        'invalid_input',
        `Cannot read ${path}: ${CAUSES.get(code) ?? messageOf(error)}.`,
      );
    }
  };
}
