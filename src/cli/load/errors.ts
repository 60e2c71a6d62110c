import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import { thrownAt } from './origin.ts';

/** What was thrown while a file loaded, as an error that names the file, the line and the cause. */
export function loadError(error: unknown, loading: string): KeelsonError {
  const { file = loading, line, cause } = explain(error);
  const shown = nameOf(file);
  const message = `${shown}${line ? `:${line}` : ''}: ${cause}${excerpt(file, line)}`;
  const code = isKeelsonError(error) ? error.code : 'load_failed';
  return (
    encodingError(file) ?? new KeelsonError(code, message, { details: { file: shown, line }, cause: error })
  );
}

/** Node reads every source file as UTF-8, and turns what is not into U+FFFD without a word. */
export function encodingError(file: string): KeelsonError | undefined {
  const bytes = readSource(file);
  if (isUtf8(bytes) && !bytes.includes(0)) return undefined;
  const lines = bytes.toString().split('\n');
  const line = lines.findIndex((text) => text.includes('\0') || text.includes('\ufffd')) + 1;
  const shown = nameOf(file);
  const message = `${shown} is not UTF-8, as source files must be. See line ${line}, and save it as UTF-8.`;
  return new KeelsonError('load_failed', message, { details: { file: shown, line } });
}

function nameOf(file: string): string {
  const near = relative('.', file);
  return near.startsWith(`..${sep}`) ? resolve(file) : near;
}

type Explanation = { readonly file?: string; readonly line?: number; readonly cause: string };

function explain(error: unknown): Explanation {
  const message = messageOf(error);
  const syntax = /^\w*Error: ([^]*?)\s*\n (.+):(\d+):\d+$/.exec(message);
  if (syntax) return { file: syntax[2], line: Number(syntax[3]), cause: syntax[1] ?? message };

  const [, name, importer] = /^Cannot find module '(.+)'\nRequire stack:\n- (.+)/.exec(message) ?? [];
  if (name && importer) {
    const lines = readSource(importer).toString().split('\n');
    const index = lines.findIndex((text) => text.includes(`'${name}'`) || text.includes(`"${name}"`));
    const fix = name.startsWith('.') ? 'Check the path.' : 'Is the package installed?';
    return { file: importer, line: index + 1 || undefined, cause: `Cannot find "${name}". ${fix}` };
  }
  const [, base] = /^File '(.+)' not found\.$/.exec(message) ?? [];
  if (base) {
    const fix = 'Install it, also in production: its options decide how files are compiled.';
    return {
      cause: `A tsconfig.json of this file, or of one that it imports, extends "${base}", which is missing. ${fix}`,
    };
  }
  // Compiled, an imported `name` reads `(0 , _module.name)`.
  return { ...thrownAt(error), cause: message.replace(/\(0 ?, _\w+\.(\w+)\)/g, '$1') };
}

function readSource(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch {
    return Buffer.alloc(0);
  }
}

function excerpt(file: string, line: number | undefined): string {
  const text = readSource(file).toString().split('\n')[(line ?? 0) - 1]?.trim();
  return text ? `\n  ${line} | ${text.slice(0, 160)}` : '';
}
