import { resolve } from 'node:path';
import * as xstate from 'xstate';
import * as zod from 'zod';
import * as keelson from '../../index.ts';
import { cachedFiles, forget } from './cache.ts';
import { encodingError, loadError } from './errors.ts';
import { createLoader } from './loader.ts';

/** What users' files get for these names: the copies that are running, unless `redirect.ts` finds a package's own Zod 3. */
const RUNNING_COPIES = {
  keelson,
  xstate,
  zod,
  'zod/v4': zod,
  // Next.js provides this marker itself, and its package throws anywhere else.
  'server-only': {},
  // jiti awaits what it is given, so these load only when a file imports them.
  get 'keelson/testing'() {
    return import('../../testing/index.ts');
  },
  get 'keelson/postgres'() {
    return import('../../store/postgres/index.ts');
  },
  get 'keelson/server'() {
    return import('../../../server/index.ts');
  },
};

/** A user's file's default export. If it will not load, the error names the file, the line and the cause. */
export async function importDefault(file: string): Promise<unknown> {
  const path = resolve(file);
  refuseMangled([path]);
  const known = new Set(cachedFiles());
  try {
    return await createLoader(path, RUNNING_COPIES).import(path, { default: true });
  } catch (error) {
    throw loadError(error, file);
  } finally {
    // What it imports is known only now. A mangled file is the first thing to mend, whatever else went wrong.
    refuseMangled(cachedFiles().filter((each) => !known.has(each)));
  }
}

function refuseMangled(files: readonly string[]): void {
  const error = files
    .filter((file) => !file.endsWith('.node'))
    .map(encodingError)
    .find(Boolean);
  if (!error) return;
  // Otherwise the next workflow that imports one of them would get it from the cache, unchecked.
  forget(files);
  throw error;
}
