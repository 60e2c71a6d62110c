import { createJiti, type Jiti, type TransformOptions, type TransformResult } from 'jiti';
import { redirect } from './redirect.ts';
import { compile, swcConfig } from './swc.ts';
import { compilerOptionsOf } from './tsconfig.ts';

const EXTENSIONS = ['.js', '.mjs', '.cjs', '.ts', '.tsx', '.mts', '.cts', '.jsx'];
const LINK = 'keelson:link';

/** jiti resolves and runs the files that `entry` imports, and SWC compiles what a tsconfig bears on. */
export function createLoader(entry: string, virtualModules: Readonly<Record<string, unknown>>): Jiti {
  const link =
    (file: string, load: (name: unknown, options: unknown) => unknown) => (name: unknown, options: unknown) =>
      load(typeof name === 'string' ? redirect(name, file, entry) : name, options);
  return createJiti(entry, {
    // Inherited, so that getters stay unread.
    virtualModules: Object.create(virtualModules, { [LINK]: { value: { link } } }),
    extensions: EXTENSIONS,
    tsconfigPaths: true,
    fsCache: false,
    transform: (options) => ({ code: linked(transform(entry, options)) }),
  });
}

/** jiti has no hook for resolving, so each module starts by wrapping the two functions that it imports with. */
function linked(code: string): string {
  const strict = /^\s*["']use strict["']/.test(code) ? '"use strict";' : '';
  const wrap = `const { link } = require("${LINK}"); jitiImport = link(__filename, jitiImport); require = Object.assign(link(__filename, require), require);`;
  return `${strict}{ ${wrap} }${code}`;
}

function transform(entry: string, options: TransformOptions): string {
  const { filename = entry, source } = options;
  const plain = createJiti(entry);
  const jsc = swcConfig(filename, source, compilerOptionsOf(filename));
  if (!jsc) return plain.transform(options);
  const throughSwc = (): TransformResult => {
    const { code, keepLines } = compile(filename, source, jsc);
    const babel = { comments: false, plugins: [keepLines] };
    return plain.options.transform?.({ ...options, source: code, ts: false, babel }) ?? { code };
  };
  // jiti's cache goes by the source alone, and this makes a change of options a miss.
  const key = `${source}\n${JSON.stringify(jsc)}`;
  return createJiti(entry, { transform: throughSwc }).transform({ ...options, source: key });
}
