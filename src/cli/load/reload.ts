import { readdirSync, statSync } from 'node:fs';
import { register } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import { isRecord } from '../../core/data.ts';
import { isKeelsonError } from '../../core/errors.ts';
import { cachedFiles, forget } from './cache.ts';
import { CONFIG_FILES } from './config.ts';
import { isCandidate } from './files.ts';
import { OWN_FOLDERS } from './origin.ts';

// jiti leaves plain JavaScript to Node, which never forgets a module. This hook, which runs on Node's
// loader thread, gives the user's files a new URL for each load, and reports which were imported.
const FRESH_IMPORTS = `
  let shared;
  export const initialize = (data) => void (shared = data);
  export async function resolve(specifier, context, next) {
    const found = await next(specifier, context);
    const { url } = found;
    const isOwn = url.includes('/node_modules/') || shared.own.some((folder) => url.startsWith(folder));
    if (isOwn || !url.startsWith('file:') || url.includes('?')) return found;
    shared.port.postMessage(url);
    return { ...found, url: url + '?load=' + Atomics.load(shared.loads, 0) };
  }`;

/**
 * Knows which of the user's files the workflows at a path were loaded from, and whether any has changed.
 * It compares their times instead of watching, which also works across containers and editors' renames.
 */
export class Sources {
  readonly #path: string;
  readonly #loads = new Int32Array(new SharedArrayBuffer(4));
  readonly #channel = new MessageChannel();
  readonly #imported = new Set<string>();
  #stamps = new Map<string, string>();
  #broken = false;

  constructor(path: string) {
    this.#path = resolve(path);
    const port = this.#channel.port2;
    const own = OWN_FOLDERS.map((folder) => pathToFileURL(folder).href);
    register(`data:text/javascript,${encodeURIComponent(FRESH_IMPORTS)}`, {
      data: { port, own, loads: this.#loads },
      transferList: [port],
    });
  }

  get changed(): boolean {
    return this.#files().some((file) => stampOf(file) !== (this.#stamps.get(file) ?? ''));
  }

  /** Runs `load` with the user's files forgotten, and notes those that it read. */
  async fresh<T>(load: () => Promise<T>): Promise<T> {
    forget(cachedFiles());
    Atomics.add(this.#loads, 0, 1);
    // Taken first, so that a save during the load counts as a change.
    const before = this.#files().map((file) => [file, stampOf(file)] as const);
    try {
      const loaded = await load();
      this.#broken = false;
      return loaded;
    } catch (error) {
      this.#broken = true;
      const file = isKeelsonError(error) && isRecord(error.details) && error.details.file;
      if (typeof file === 'string') this.#imported.add(resolve(file));
      throw error;
    } finally {
      for (const file of cachedFiles()) this.#imported.add(file);
      for (let sent; (sent = receiveMessageOnPort(this.#channel.port1));) {
        this.#imported.add(fileURLToPath(sent.message));
      }
      this.#stamps = new Map([...this.#files().map((file) => [file, stampOf(file)] as const), ...before]);
    }
  }

  /** After an error the cure may be a file that does not exist yet, or a package, so more is looked at. */
  #files(): string[] {
    const settings = [...CONFIG_FILES, 'tsconfig.json', ...(this.#broken ? ['package.json'] : [])];
    const inFolder = sourcesIn(this.#path, this.#broken ? 3 : 0);
    return [...settings.map((file) => resolve(file)), ...inFolder, ...this.#imported];
  }
}

function sourcesIn(folder: string, depth: number): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (!entry.isDirectory()) return isCandidate(path) ? [path] : [];
      return depth > 0 && !/^\.|^node_modules$/.test(entry.name) ? sourcesIn(path, depth - 1) : [];
    });
  } catch {
    // It is a file, or is not there yet.
    return [folder];
  }
}

function stampOf(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  return stats ? `${stats.mtimeMs} ${stats.size} ${stats.ino}` : '';
}
