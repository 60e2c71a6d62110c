import { expect, test } from 'vitest';
import { z } from 'zod';
import { handoff, llm } from '../../src/index.ts';
import { HAIKU, runStep } from '../support/model-runs.ts';

const Lead = handoff({
  name: z.string(),
  site: z.url().describe('Their site.'),
  tags: z.array(z.string()),
  staff: z.number(),
  note: z.string().optional(),
  parent: z.string().nullable(),
});
const lead = {
  name: 'Acme',
  site: 'https://acme.example',
  tags: ['tools'],
  staff: 0,
  note: '',
  parent: null,
};
const finder = (output) => llm({ input: z.object({}), output, model: HAIKU, prompt: () => 'Find a lead' });

test('zero, and blanks in fields that are not required, are whole', () => {
  expect(Lead.parse(lead)).toEqual(lead);
  expect(Lead.verdict(lead)).toEqual({ pass: true });
});

test.each([
  ['name', ''],
  ['name', ' \n\u00A0\u200B'],
  ['name', undefined],
  ['site', ''],
  ['site', null],
  ['tags', []],
  ['staff', null],
])('%s of %j is blank: named by the verdict, and null in a draft', (field, value) => {
  const given = { ...lead, [field]: value };
  expect(Lead.safeParse(given).success).toBe(false);
  expect(Lead.verdict(given)).toEqual({ pass: false, reason: `${field} is blank.` });
  expect(Lead.draft.parse(given)).toEqual({ ...lead, [field]: null });
});

test('a verdict names every blank field, or else what is wrong', () => {
  expect(Lead.verdict({ ...lead, name: '', tags: [] }).reason).toBe('name, tags are blank.');
  expect(Lead.verdict({ ...lead, site: 'acme' }).reason).toBe('site: Invalid URL');
});

test('a coerced field, where null would become 1970, is refused', () => {
  expect(() => handoff({ since: z.coerce.date() })).toThrow('handoff(): since uses z.coerce');
});

test('omit and extend keep the rule', () => {
  const Short = Lead.omit({ tags: true }).extend({ more: z.string() });
  expect(Short.safeParse({ ...lead, more: '' }).success).toBe(true);
  expect(Short.safeParse({ ...lead, more: '', name: '' }).success).toBe(false);
});

test.each([
  ['a handoff', Lead],
  ['its draft', Lead.draft],
])('asked for %s, a model is always free to say that it has none', async (_name, schema) => {
  const { requests } = await runStep(finder(schema), {}, [{ json: lead }]);
  const { site } = requests[0]!.body.output_config!.format!.schema.properties;
  expect(site.anyOf).toMatchObject([{ type: 'string' }, { type: 'null' }]);
  expect(JSON.stringify(site)).toMatch(/Their site/);
  expect(JSON.stringify(site)).toMatch(/Never make one up/);
});

test('a blank field fails the step by name, and is never sent back for repair', async () => {
  const { run } = await runStep(finder(z.object({ leads: z.array(Lead) })), {}, [
    { json: { leads: [{ ...lead, site: null, staff: 'x' }] } },
  ]);
  expect(run).toMatchObject({
    usage: { modelCalls: 1 },
    error: { code: 'invalid_output', message: expect.stringContaining('leads[0].site is blank') },
  });
});

test('the repair of a value such as "unknown" offers null', async () => {
  const { run, requests } = await runStep(finder(Lead.draft), {}, [
    { json: { ...lead, site: 'unknown' } },
    { json: { ...lead, site: null } },
  ]);
  expect(requests[1]!.last).toMatch(/Do not make anything up.*give null/);
  expect(run.output).toMatchObject({ site: null });
});
