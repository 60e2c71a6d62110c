// How long the compiler takes over a chart() workflow of many steps, against the built package.
//   node bench/types.mjs [--steps 30] [--rounds 5] [--tsc node_modules/typescript/bin/tsc]
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { figure, MACHINE, median, positive, table } from './engine/report.mjs';

const ROOT = join(import.meta.dirname, '..');
const { values: flags } = parseArgs({
  options: {
    steps: { type: 'string', default: '30' },
    rounds: { type: 'string', default: '5' },
    tsc: { type: 'string', default: join(ROOT, 'node_modules/typescript/bin/tsc') },
  },
});

/** Each step reads what the one before it wrote, and has guards on its output, the context and its failure. */
function source(count) {
  const indexes = Array.from({ length: count }, (_, index) => index + 1);
  const fields = (n) =>
    `z.object({ text${n}: z.string(), cents${n}: z.int(), kind${n}: z.enum(['a', 'b']) })`;
  const step = (n) => {
    const schemas = `input: ${fields(n - 1)}, output: ${fields(n)}`;
    const run = `run: ({ cents${n - 1} }) => ({ text${n}: '', cents${n}: cents${n - 1}, kind${n}: 'a' as const })`;
    return [
      `effect({ ${schemas}, ${run} })`,
      `llm({ ${schemas}, model: 'claude-haiku-5-5', prompt: ({ text${n - 1} }) => text${n - 1} })`,
      `code({ ${schemas}, ${run} })`,
    ][n % 3];
  };
  const state = (n) => `state${n}: { invoke: {
    src: 'step${n}',
    onDone: [
      { guard: ({ event }) => event.output.cents${n} > 100, target: 'failed' },
      { guard: 'is${n}', target: 'done' },
      '${n < count ? `state${n + 1}` : 'done'}',
    ],
    onError: { guard: failedWith('step_failed'), target: 'failed' },
  } },`;
  return `import { chart, code, effect, failedWith, llm, workflow } from 'keelson';
import { z } from 'zod';
${indexes.map((n) => `const step${n} = ${step(n)};`).join('\n')}
export default workflow({
  name: 'long',
  machine: chart({
    input: ${fields(0)},
    output: ${fields(count)}.partial(),
    actors: { ${indexes.map((n) => `step${n}`).join(', ')} },
    guards: { ${indexes.map((n) => `is${n}: ({ context }) => context.kind${n - 1} === 'b'`).join(', ')} },
  }).createMachine({
    initial: 'state1',
    states: { ${indexes.map(state).join('\n')} done: { type: 'final' }, failed: { type: 'final', tags: 'failed' } },
  }),
});
`;
}

// Inside the project, so that 'keelson' is its built package.
mkdirSync(join(ROOT, '.keelson'), { recursive: true });
const folder = mkdtempSync(join(ROOT, '.keelson/types-'));
const tsc = (...args) => execFileSync(process.execPath, [flags.tsc, ...args], { encoding: 'utf8' });
try {
  const compilerOptions = {
    module: 'nodenext',
    target: 'es2023',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const rows = [1, positive('steps', flags.steps)].map((steps) => {
    writeFileSync(join(folder, 'long.ts'), source(steps));
    const reports = Array.from({ length: positive('rounds', flags.rounds) }, () =>
      tsc('-p', folder, '--noEmit', '--extendedDiagnostics'),
    );
    const seconds = (name) =>
      figure(median(reports.map((report) => parseFloat(report.split(`${name} time:`)[1]))), 2);
    return { steps: figure(steps), 'checking, s': seconds('Check'), 'in all, s': seconds('Total') };
  });
  console.log(`TypeScript ${tsc('--version').trim().split(' ').at(-1)}, ${MACHINE}\n\n${table(rows)}`);
} finally {
  rmSync(folder, { recursive: true });
}
