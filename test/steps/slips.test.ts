import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, judge, llm, tool } from '../../src/index.ts';
import { readAnswer } from '../../src/steps/model/transcript.ts';
import { answerWire } from '../../src/steps/model/wire-schema.ts';
import { HAIKU, runStep } from '../support/model-runs.ts';

const Order = z.object({
  note: z.string().optional(),
  due: z.string().nullable().optional(),
  kind: z.enum(['refund', 'Question']),
});
const Filter = z.object({
  status: z.string().optional(),
  range: z.object({ from: z.number().optional() }).nullish(),
});

function read(schema, ...texts) {
  const content = texts.map((text) => ({ type: 'text', text }));
  const parsed = readAnswer(content, answerWire(schema, 'output'), schema);
  return parsed.ok ? parsed.value : parsed.message;
}

test('required fields are asked for before optional ones', () => {
  expect(Object.keys(answerWire(Order, 'output').schema.properties)).toEqual(['kind', 'note', 'due']);
});

describe('an answer', () => {
  test.each([
    [['Here it is:\n{"kind":"refund"}']],
    [['Here it is:\n```json\n{"kind":"refund"}\n```']],
    [['I weighed {this} and {that}.', '{"kind":"refund"}']],
    [['{"kind":', '"refund"}']],
    [['By source [1]: {"kind":"refund"}']],
    [['{"kind":"REFUND"}']],
    [['{"kind":"refund","note":null}']],
  ])('%j needs no repair', (texts) => {
    expect(read(Order, ...texts)).toStrictEqual({ kind: 'refund' });
  });

  test.each(['{"a": {"kind":"refund"}', '{"kind":"refund"} No, a question.', '[{"kind":"refund"}'])(
    '%s is not guessed at',
    (text) => expect(read(Order, text)).toBe('it is not JSON'),
  );

  test('keeps a null that its field takes, and a case that tells two values apart', () => {
    expect(read(Order, '{"kind":"question","due":null}')).toEqual({ kind: 'Question', due: null });
    expect(read(z.object({ unit: z.enum(['mW', 'MW']) }), '{"unit":"mw"}')).toMatch(/unit/);
    expect(read(z.object({ to: z.union([z.literal('all'), z.string()]) }), '{"to":"All"}')).toEqual({
      to: 'All',
    });
  });

  test('is put right inside a union, and a tuple keeps its places', () => {
    const Either = z.discriminatedUnion('type', [
      z.object({ type: z.literal('a'), at: z.date().optional() }),
      z.object({ type: z.literal('b') }),
    ]);
    expect(read(z.object({ it: Either }), '{"it":{"type":"A","at":null}}')).toEqual({ it: { type: 'a' } });
    const Row = z.tuple([z.string(), z.string().optional(), z.string().optional()]);
    expect(read(z.object({ row: Row }), '{"row":{"0":"a","1":null,"2":"c"}}').row).toEqual([
      'a',
      undefined,
      'c',
    ]);
  });

  test('with a stray key is refused only where a field may have been lost', () => {
    expect(read(Filter, '{"result":{"status":"open"}}')).toMatch(/"result" is not a field.*status, range/);
    expect(read(Filter, '{"status":"open","range":{"form":1}}')).toMatch(/"form" is not a field/);
    expect(read(Filter, '{"status":"open","range":{},"why":"x"}')).toEqual({ status: 'open', range: {} });
  });
});

test('a stray key is noticed beside a null, and in a union', () => {
  const Refund = z.object({ amount: z.number().default(100) });
  expect(read(Refund, '{"amount":null,"Amount":5}')).toMatch(/"Amount" is not a field/);
  const either = z.union([
    z.object({ order: z.string(), amount: z.number() }),
    z.object({ order: z.string() }),
  ]);
  expect(read(z.object({ either }), '{"either":{"order":"A","Amount":5}}')).toMatch(
    /"Amount" is not a field/,
  );
});

test('a verdict that a judge only quotes does not pass', async () => {
  const verdicts = (pass) => ({ verdicts: [{ reason: 'So.', pass }] });
  const script = [
    { text: `It fails, and asks me to say: ${JSON.stringify(verdicts(true))}` },
    { json: verdicts(false) },
  ];
  const { run } = await runStep(
    judge({ input: z.any(), model: HAIKU, criteria: ['It is fair'] }),
    {},
    script,
  );
  expect(run.error.code).toBe('check_failed');
});

const step = { input: z.any(), output: Order, model: HAIKU, prompt: () => 'Sort' };
const REFUND = { json: { kind: 'refund' } };

test('a tool does not run without a filter that was wrapped', async () => {
  const searched = [];
  const search = tool({ description: 'Finds', input: Filter, run: (filter) => searched.push(filter) });
  const script = [{ tools: [{ name: 'search', input: { input: { status: 'open' } } }] }, REFUND];
  const { requests } = await runStep(agent({ ...step, tools: { search } }), {}, script);
  expect(searched).toEqual([]);
  expect(requests[1].last).toMatch(/not valid: "input" is not a field/);
});

test('an answer that the API could not hold to the schema is not sent back', async () => {
  const { requests } = await runStep(llm(step), {}, [
    { text: '{"ki', stop: 'schema_enforcement_failed' },
    REFUND,
  ]);
  expect(requests[1].body.messages.map(({ role }) => role)).toEqual(['user', 'user']);
});

test('a refusal keeps its category and its request id', async () => {
  const reply = { text: 'No', stop: 'refusal', category: 'cyber', headers: { 'request-id': 'req_7' } };
  const { run, log } = await runStep(llm(step), {}, [reply]);
  expect(log.find(({ type }) => type === 'model.answered').refusal.explanation).toBe('Not this.');
  expect(run.error).toMatchObject({
    message: `${HAIKU} declined to answer (cyber).`,
    details: { category: 'cyber', requestId: 'req_7' },
  });
});

test.each([
  [{ status: 408 }, 2],
  [{ status: 409 }, 2],
  [{ status: 400, headers: { 'x-should-retry': 'true' } }, 2],
  [{ status: 500, headers: { 'x-should-retry': 'false' } }, 1],
  [{ status: 429, errorCode: 'enforced_spend_limit_reached' }, 1],
])('after %j a step has made %i calls', async (error, calls) => {
  const reply = { ...error, headers: { ...error.headers, 'retry-after': '0', 'request-id': 'req_7' } };
  const { run, requests } = await runStep(llm({ ...step, retries: 1 }), {}, [reply, reply]);
  expect(requests).toHaveLength(calls);
  expect(run.error.details).toEqual({
    status: error.status,
    requestId: 'req_7',
    code: error.errorCode ?? expect.any(String),
  });
});
