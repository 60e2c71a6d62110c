import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { review } from '../../src/explore/review.ts';
import { chart, failedWith, workflow } from '../../src/index.ts';
import { failed, final, flow, make, nest, step } from './charts.ts';

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');
const examples = [
  ...read('../../docs/rules.md').matchAll(/^### (\S+)\n[^]*?```ts fragment\n([^]*?)```/gm),
].map(([, rule, code]) => [rule, ...code.split(/^(?=\/\/ Good)/m)]);

// Each kind of step fills in its own `base`.
const kinds = {
  code: make.work,
  llm: make.write,
  agent: make.roam,
  judge: make.grade,
  approval: make.review,
  check: make.verify,
};
const byName = (src, onDone, onError?) => ({ invoke: { src, onDone, onError } });
const names = {
  ...kinds,
  base: {},
  effect: (options) => options,
  assign,
  failedWith,
  z,
  Text: z.object({ text: z.string() }),
  blocked: new Set(['DE00']),
  isLongPalindrome: (text) =>
    text.split(' ').length === 5 && text === text.split('').toReversed().join('') && !text.includes('  '),
  row: (count, next) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, index) => [
        `s${index}`,
        byName('work', index + 1 < count ? `s${index + 1}` : next),
      ]),
    ),
};

function rulesBrokenBy(example) {
  const lines = example.split('\n');
  const declarations = lines.filter((line) => line.startsWith('const '));
  const declared = declarations.map((line) => line.split(' ')[1]);
  const body = lines.filter((line) => !declarations.includes(line)).join('\n');
  const isSetup = lines[0].includes('with setup()');
  const scope = { ...names, step: isSetup ? step : byName };
  // The examples are this project's own text.
  // oxlint-disable-next-line typescript/no-implied-eval
  const evaluate = new Function(
    ...Object.keys(scope),
    `${declarations.join('\n')}\nreturn [{ ${declared.join()} }, {\n${body}\n}];`,
  );
  const [changed, given] = evaluate(...Object.values(scope));
  for (const name of ['pay', 'save']) changed[name] = make[name](changed[name]);
  const actors = Object.fromEntries(
    Object.entries(make).map(([name, create]) => [name, changed[name] ?? create()]),
  );
  const states = { ...given, done: final, ...(body.includes("'failed'") && { failed }) };
  const definition = isSetup
    ? flow(states, { actors })
    : workflow({
        name: 'm',
        machine: chart({ input: z.object({ id: z.string() }), actors }).createMachine(nest(states)),
      });
  return review(definition, { prices: {} }).findings.map(({ rule }) => rule);
}

test('docs/rules.md has a section for every rule', () => {
  const rules = [...read('../../src/core/finding.ts').matchAll(/^ {2}\| '(.+)'/gm)].map(([, rule]) => rule);
  expect(rules).toContain('dead-end');
  expect(examples.map(([rule]) => rule)).toEqual(rules);
});

test.each(examples)('%s: the bad example breaks it, and the good one breaks nothing', (rule, bad, good) => {
  expect(rulesBrokenBy(bad)).toContain(rule);
  expect(rulesBrokenBy(good)).toEqual([]);
});
