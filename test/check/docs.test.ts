import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { review } from '../../src/explore/review.ts';
import { failedWith } from '../../src/index.ts';
import { failed, final, flow, make, step } from './charts.ts';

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
};
const names = {
  ...kinds,
  base: {},
  effect: (options) => options,
  assign,
  failedWith,
  step,
  z,
  isLongPalindrome: (text) =>
    text.split(' ').length === 5 && text === text.split('').toReversed().join('') && !text.includes('  '),
  row: (count, next) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, index) => [
        `s${index}`,
        step('work', index + 1 < count ? `s${index + 1}` : next),
      ]),
    ),
};

function rulesBrokenBy(example) {
  const lines = example.split('\n');
  const declarations = lines.filter((line) => line.startsWith('const '));
  const declared = declarations.map((line) => line.split(' ')[1]);
  const body = lines.filter((line) => !declarations.includes(line)).join('\n');
  // The examples are this project's own text.
  // oxlint-disable-next-line typescript/no-implied-eval
  const evaluate = new Function(
    ...Object.keys(names),
    `${declarations.join('\n')}\nreturn [{ ${declared.join()} }, {\n${body}\n}];`,
  );
  const [actors, states] = evaluate(...Object.values(names));
  for (const name of ['pay', 'save']) actors[name] = make[name](actors[name]);
  const definition = flow(
    { ...states, done: final, ...(body.includes("'failed'") && { failed }) },
    { actors },
  );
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
