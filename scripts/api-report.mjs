// The public API as one page, read from the built declarations. Run as a script, it rewrites the report.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { ENTRY_POINTS } from './entry-points.mjs';

// TypeScript 7 has no stable compiler API, so this is the older compiler that API Extractor brings.
const ts = createRequire(createRequire(import.meta.url).resolve('@microsoft/api-extractor'))('typescript');

export const REPORT = 'api-report.md';

/** The report's text, and the exported names that lack a doc comment or, if they can be called, an example. */
export function readApi() {
  const scratch = mkdtempSync(join(tmpdir(), 'keelson-api-'));
  try {
    const config = configure(scratch);
    const compilerState = CompilerState.create(config);
    const { succeeded } = Extractor.invoke(config, { compilerState, localBuild: true, messageCallback });
    if (!succeeded) throw new Error('API Extractor could not read the declarations in dist/.');
    const entries = ENTRY_POINTS.map(({ name, types }) => ({
      name,
      exported: exportsOf(compilerState.program, types),
    }));
    const names = (lacks) =>
      entries.flatMap(({ name, exported }) =>
        exported.filter(lacks).map((each) => `${each.name} in ${name}`),
      );
    return {
      report: page(entries, readFileSync(join(scratch, 'all.api.md'), 'utf8')),
      undocumented: names(({ documented }) => !documented),
      withoutExample: names(({ callable, hasExample }) => callable && !hasExample),
    };
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

/** API Extractor takes one entry point. Given one that joins ours, it lists each shared type once. */
function configure(scratch) {
  const joined = join(scratch, 'all.d.ts');
  const lines = ENTRY_POINTS.map(
    ({ types }) => `export * from ${JSON.stringify(types.replace(/d\.ts$/, 'js'))};`,
  );
  writeFileSync(joined, lines.join('\n'));
  const compilerOptions = {
    module: 'preserve',
    target: 'es2023',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
  };
  return ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: joined,
      newlineKind: 'lf',
      compiler: { overrideTsconfig: { compilerOptions, files: [joined] } },
      apiReport: {
        enabled: true,
        includeForgottenExports: true,
        reportFileName: 'all',
        reportFolder: scratch,
        reportTempFolder: join(scratch, 'temp'),
      },
      messages: { compilerMessageReporting: { default: { logLevel: 'error' } } },
    },
  });
}

function messageCallback(message) {
  message.handled = message.logLevel !== 'error';
}

function exportsOf(program, file) {
  const checker = program.getTypeChecker();
  const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
  return symbols
    .map((symbol) => {
      const declared = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
      return {
        name: symbol.name,
        isValue: Boolean(declared.flags & ts.SymbolFlags.Value),
        documented: declared.getDocumentationComment(checker).length > 0,
        callable: Boolean(declared.flags & (ts.SymbolFlags.Function | ts.SymbolFlags.Class)),
        hasExample: declared.getJsDocTags(checker).some((tag) => tag.name === 'example'),
      };
    })
    .sort((a, b) => a.name.localeCompare(b.name, 'en'));
}

function page(entries, extracted) {
  const names = (exported, isValue) =>
    exported.flatMap((each) => (each.isValue === isValue ? `\`${each.name}\`` : [])).join(', ');
  const declarations = /^```ts\n([^]*)^```$/m
    .exec(extracted)[1]
    // Without comments, so that only a change of shape shows in a diff.
    .replace(/^ *\/\*\*[^]*?\*\/\n/gm, '')
    .replace(/^ *\/\/ (@public|\(undocumented\)|\(No @packageDocumentation).*\n/gm, '');
  return `# The public API

\`npm run api\` writes this page from the built package, and a test fails when the two differ.

| entry point | values | types |
|---|---|---|
${entries.map(({ name, exported }) => `| \`${name}\` | ${names(exported, true)} | ${names(exported, false)} |`).join('\n')}

A declaration without \`export\` is a shape that these reach. Its name cannot be imported, and may change.

\`\`\`ts
${declarations.trim()}
\`\`\`
`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(REPORT, readApi().report);
