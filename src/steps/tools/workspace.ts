import { lstat, readdir, realpath } from 'node:fs/promises';
import { isAbsolute, join, relative, sep } from 'node:path';

/** A folder, and the parts of it that may be written. `root` is a real path. */
export type Workspace = {
  readonly root: string;
  readonly writable: readonly string[];
  readonly protect: readonly string[];
};

// A hook or a setting written there would run with the next git command.
const ALWAYS_PROTECTED = '**/.git';
const UNLISTED = new Set(['.git', 'node_modules']);

/** The names in a path that a model gave. Throws unless it is relative and only goes down. */
export function namesOf(path: string): string[] {
  const names = path.split('/').filter((name) => name !== '' && name !== '.');
  if (/^(\/|[a-z]:)|[\\\0]/i.test(path) || names.includes('..')) {
    throw new Error(
      `${JSON.stringify(path)} is not allowed. Give a path inside the workspace, with / between its parts and no "..".`,
    );
  }
  return names;
}

/** The real path of something to read. A link is followed only as far as the workspace goes. */
export async function readablePath({ root }: Workspace, path: string): Promise<string> {
  const real = await realpath(join(root, ...namesOf(path)));
  const way = relative(root, real);
  if (way.split(sep)[0] === '..' || isAbsolute(way))
    throw new Error(`${path} is a link that leaves the workspace.`);
  return real;
}

/** The real path of a file to write. Throws unless the file that would change is the one that the lists allow. */
export async function writablePath({ root, writable, protect }: Workspace, path: string): Promise<string> {
  const names = namesOf(path);
  const name = names.join('/');
  const refuse = (reason: string): Error =>
    new Error(`${JSON.stringify(path)} may not be changed: ${reason}`);
  // Windows drops a final dot or space and reads a colon as a stream, and macOS ignores some invisible characters.
  if (names.length === 0 || names.some((each) => /[. ]$|[:\p{Cc}\p{Cf}]/u.test(each))) {
    throw refuse('it is not a plain file name.');
  }
  // Allowing is exact and protecting is not, so another spelling can only lose access.
  if (!writable.some((pattern) => covers(pattern, name))) {
    throw refuse(`the writable paths are ${writable.join(', ') || 'none'}.`);
  }
  if ([ALWAYS_PROTECTED, ...protect].some((pattern) => covers(fold(pattern), fold(name)))) {
    throw refuse('it is protected.');
  }
  let place = root;
  for (const each of names) {
    place = join(place, each);
    const found = await lstat(place).catch(unlessMissing);
    if (!found) break;
    if (found.isSymbolicLink()) throw refuse('it is a link, or lies behind one.');
    if ((await realpath(place)) !== place) throw refuse('it exists under another spelling.');
  }
  return join(root, ...names);
}

export function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}

function fold(text: string): string {
  return text.normalize('NFKC').toUpperCase().toLowerCase();
}

/** Whether a pattern names this path or a folder above it. `*` stands for part of a name, `**` for any folders. */
function covers(pattern: string, path: string): boolean {
  const parts = namesOf(pattern).map((name) =>
    name === '**' ? '(?:[^/]+/)*' : `${name.replace(/[\\^$.+?()[\]{}|]/g, '\\$&').replace(/\*+/g, '[^/]*')}/`,
  );
  return new RegExp(`^${parts.join('')}`).test(`${path}/`);
}

/** The files at or under a real path, in order, as the model names them. Links are not followed. */
export async function* filesUnder(workspace: Workspace, real: string): AsyncGenerator<string> {
  const found = await lstat(real);
  if (found.isFile()) yield relative(workspace.root, real).split(sep).join('/');
  if (!found.isDirectory()) return;
  for (const name of (await readdir(real)).sort()) {
    if (!UNLISTED.has(name)) yield* filesUnder(workspace, join(real, name));
  }
}
