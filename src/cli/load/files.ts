import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import { suggest } from '../../core/suggest.ts';

const SOURCE = /\.[cm]?[jt]s$/;
const NOT_A_WORKFLOW = /^[._]|\.(test|test-d|spec|bench|config|d)\.[cm]?[jt]s$/;
const EVALUATION = /\.eval\.[cm]?[jt]s$/;
const DEFAULT_EXPORT = /\bexport\s+default\b|\bdefault\s*[,}]|\bmodule\.exports\b|\bexports\.default\b/;

/** Whether a file of this name is looked at when its folder is loaded. */
export function isCandidate(file: string): boolean {
  return SOURCE.test(file) && !NOT_A_WORKFLOW.test(basename(file));
}

/**
 * The files that `path` stands for. In a folder, a file with no default export is not even imported,
 * so a script that lies beside the workflows never runs by accident. A NUL may hide an export, so such
 * a file is listed, and the loader refuses it before it runs.
 */
export function workflowFiles(path: string): string[] {
  try {
    return filesAt(path);
  } catch (error) {
    if (isKeelsonError(error)) throw error;
    throw new KeelsonError('load_failed', `Cannot read ${path}: ${messageOf(error)}`, { cause: error });
  }
}

function filesAt(path: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new KeelsonError('load_failed', `There is no file or folder ${path}. ${instead(path)}`);
  if (!stats.isDirectory()) {
    if (SOURCE.test(path)) return [path];
    throw new KeelsonError('load_failed', `${path} is not a workflow file, which ends in .ts, .js or .mjs.`);
  }
  return readdirSync(path)
    .filter(isCandidate)
    .sort()
    .map((name) => join(path, name))
    .filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile())
    .filter((file) => {
      const source = readFileSync(file, 'utf8');
      // The name alone does not make an evaluation: a workflow's file could have it before there were any.
      if (EVALUATION.test(file) && source.includes('keelson/testing')) return false;
      return DEFAULT_EXPORT.test(source) || source.includes('\0');
    });
}

function instead(path: string): string {
  const folder = dirname(path);
  const isFolder = statSync(folder, { throwIfNoEntry: false })?.isDirectory();
  const names = isFolder ? readdirSync(folder) : [];
  const hint = suggest(
    basename(path),
    names.filter((name) => isCandidate(name) && !EVALUATION.test(name)),
  );
  return folder !== '.' && !hint.startsWith('There are none')
    ? hint
    : 'Give the path of your workflows, or make a first one with `keelson init`.';
}
