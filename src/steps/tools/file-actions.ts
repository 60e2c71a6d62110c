import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { lstat, mkdir, readFile, rename, rm, stat, unlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { decodeText } from '../../core/text.ts';
import { filesUnder, readablePath, unlessMissing, type Workspace, writablePath } from './workspace.ts';

/** `more` says that the list was cut short. */
export type Listing = { readonly files: readonly string[]; readonly more: boolean };

/** `skipped` names some of the files that could not be read as text. */
export type Matches = {
  readonly matches: readonly { readonly path: string; readonly line: number; readonly text: string }[];
  readonly skipped: readonly string[];
  readonly more: boolean;
};

const LARGEST_FILE = 10_000_000;
const PAGE = 40_000;
const MOST_FILES = 300;
const MOST_MATCHES = 50;
const MOST_SKIPPED = 20;
const EXCERPT = 400;

export async function list(workspace: Workspace, path: string): Promise<Listing> {
  const files: string[] = [];
  for await (const file of filesUnder(workspace, await readablePath(workspace, path))) {
    if (files.length === MOST_FILES) return { files, more: true };
    files.push(file);
  }
  return { files, more: false };
}

export async function read(workspace: Workspace, path: string, line: number): Promise<string> {
  const lines = decodeText(await readBytes(await readablePath(workspace, path), path), path).split('\n');
  if (line > lines.length) throw new Error(`${path} has only ${lines.length} lines.`);
  const rest = lines.slice(line - 1).join('\n');
  if (rest.length <= PAGE) return rest;
  const end = rest.lastIndexOf('\n', PAGE);
  if (end < 0) return `${rest.slice(0, PAGE)}\n[Line ${line} is cut short here.]`;
  const page = rest.slice(0, end);
  return `${page}\n[There is more. Read on from line ${line + page.split('\n').length} of ${lines.length}.]`;
}

async function readBytes(real: string, path: string): Promise<Buffer> {
  const found = await stat(real);
  if (!found.isFile()) throw new Error(`${path} is not a file.`);
  if (found.size > LARGEST_FILE) throw new Error(`${path} is over ${LARGEST_FILE} bytes, too large to read.`);
  return readFile(real);
}

export async function search(
  workspace: Workspace,
  under: string,
  query: string,
  signal: AbortSignal,
): Promise<Matches> {
  const wanted = query.normalize('NFKC').toLowerCase();
  const matches: Matches['matches'][number][] = [];
  const skipped: string[] = [];
  for await (const path of filesUnder(workspace, await readablePath(workspace, under))) {
    signal.throwIfAborted();
    const content = await readBytes(join(workspace.root, path), path)
      .then(decodeText)
      .catch(() => undefined);
    if (content === undefined && skipped.length < MOST_SKIPPED) skipped.push(path);
    for (const [index, text] of (content?.split('\n') ?? []).entries()) {
      const at = text.normalize('NFKC').toLowerCase().indexOf(wanted);
      if (at < 0) continue;
      if (matches.length === MOST_MATCHES) return { matches, skipped, more: true };
      const from = text.length > EXCERPT ? Math.max(0, at - EXCERPT / 2) : 0;
      matches.push({ path, line: index + 1, text: text.slice(from, from + EXCERPT) });
    }
  }
  return { matches, skipped, more: false };
}

/** Puts a new file in the old one's place: a crash leaves no half of it, and a hard link's other name keeps its content. */
export async function write(workspace: Workspace, path: string, content: string): Promise<string> {
  const real = await writablePath(workspace, path);
  const old = await lstat(real).catch(unlessMissing);
  if (old && !old.isFile()) throw new Error(`${path} is not a file.`);
  await mkdir(dirname(real), { recursive: true });
  const fresh = join(dirname(real), `.${randomUUID()}.tmp`);
  try {
    await writeFile(fresh, content, { flag: 'wx', mode: old?.mode, flush: true });
    await rename(fresh, real);
  } finally {
    await rm(fresh, { force: true });
  }
  return `Wrote ${path}.`;
}

export async function edit(
  workspace: Workspace,
  path: string,
  find: string,
  replace: string,
): Promise<string> {
  const bytes = await readBytes(await writablePath(workspace, path), path);
  if (!isUtf8(bytes)) throw new Error(`${path} is not UTF-8, so it can only be written whole.`);
  const text = bytes.toString();
  // The model was shown \n for every line ending.
  const crlf = text.includes('\r\n') && !(find.includes('\n') && text.includes(find));
  const asInFile = (part: string): string => (crlf ? part.replace(/\r?\n/g, '\r\n') : part);
  const [before, after] = [asInFile(find), asInFile(replace)];
  // After a crash an edit runs again, and one that only adds text would add it twice.
  if (after.includes(before) && text.includes(after) && !text.replace(after, '').includes(before)) {
    return `${path} already holds that text.`;
  }
  const parts = text.split(before);
  if (parts.length === 2) return write(workspace, path, parts.join(after));
  throw new Error(
    `The text to find must occur once in ${path}, and occurs ${parts.length - 1} times. Read the file again.`,
  );
}

export async function remove(workspace: Workspace, path: string): Promise<string> {
  await unlink(await writablePath(workspace, path));
  return `Deleted ${path}.`;
}
