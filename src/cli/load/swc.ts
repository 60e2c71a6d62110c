import { createRequire, SourceMap } from 'node:module';
import { messageOf } from '../../core/errors.ts';
import type { CompilerOptions } from './tsconfig.ts';

/** JavaScript, and a Babel plugin that puts it back on the lines of its source. */
type Compiled = { readonly code: string; readonly keepLines: object };

type Position = { line: number; column: number };
type BabelNode = { loc?: { start: Position; end: Position } | null };
type Babel = { types: { traverseFast(node: BabelNode, visit: (node: BabelNode) => void): void } };

/** Decorators have always loaded in a project with no tsconfig, in their older form. */
const NO_TSCONFIG: CompilerOptions = {
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
  target: 'esnext',
};

/** How SWC must compile the file, or undefined if no option bears on it. SWC is slow to start, and most files need none. */
export function swcConfig(file: string, source: string, options = NO_TSCONFIG): object | undefined {
  const isTypeScript = /\.[cm]?tsx?$/.test(file);
  const hasJsx = file.endsWith('x');
  if (!hasJsx && !(isTypeScript && (options.verbatimModuleSyntax || /\bclass\b/.test(source))))
    return undefined;
  const { experimentalDecorators = false, target = 'esnext' } = options;
  return {
    target: 'esnext',
    parser: isTypeScript
      ? { syntax: 'typescript', tsx: hasJsx, decorators: true }
      : { syntax: 'ecmascript', jsx: true, decorators: true },
    experimental: { keepImportAttributes: true },
    transform: {
      ...(experimentalDecorators
        ? { legacyDecorator: true, decoratorMetadata: options.emitDecoratorMetadata ?? false }
        : { decoratorVersion: '2023-11' }),
      useDefineForClassFields: options.useDefineForClassFields ?? !/^es([356]|201\d|202[01])$/i.test(target),
      verbatimModuleSyntax: options.verbatimModuleSyntax ?? false,
      react:
        options.jsx === 'react'
          ? { runtime: 'classic', pragma: options.jsxFactory, pragmaFrag: options.jsxFragmentFactory }
          : { runtime: 'automatic', importSource: options.jsxImportSource },
    },
  };
}

export function compile(file: string, source: string, jsc: object): Compiled {
  const swc: typeof import('@swc/wasm') = createRequire(import.meta.url)('@swc/wasm');
  try {
    const { code, map = '' } = swc.transformSync(source, {
      jsc,
      swcrc: false,
      sourceMaps: true,
      isModule: 'unknown',
    });
    return { code, keepLines: keepLines(new SourceMap(JSON.parse(map))) };
  } catch (cause) {
    const [, problem, line] = /^\s*\S+ (.*)[^]*?^ *(\d+) \|.*\n *: .*\^/m.exec(messageOf(cause)) ?? [];
    // In the form of jiti's own syntax errors.
    throw new Error(line ? `ParseError: ${problem}\n ${file}:${line}:0` : messageOf(cause), { cause });
  }
}

/** Babel prints each node on the line that it came from, so stack traces then need no source map. */
function keepLines(map: SourceMap): (babel: Babel) => object {
  const original = ({ line, column }: Position): Position => {
    const entry = map.findEntry(line - 1, column);
    return { line: 'originalLine' in entry ? entry.originalLine + 1 : 1, column };
  };
  return ({ types }) => ({
    pre: ({ ast }: { ast: BabelNode }) =>
      types.traverseFast(ast, (node) => {
        node.loc &&= { start: original(node.loc.start), end: original(node.loc.end) };
      }),
  });
}
