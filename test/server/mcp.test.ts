import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { chart, code, llm, sqlite, workflow } from 'keelson';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { serve } from '../../server/serve.ts';
import payout from './fixtures/payout.ts';
import { as, client, oneStep, problem, recordingLogger, scratch, testEngine, TOKENS } from './harness.ts';

const tokens = [
  ...TOKENS,
  ...['acme', 'other'].map((name) => ({
    name,
    tenant: name,
    scopes: ['read', 'run'],
    secret: `${name}-secret-0123456789`,
  })),
];
const taking = (name, input, run = () => null) =>
  oneStep(name, code({ input: z.unknown(), output: z.unknown(), run }), { input });
const Booked = z.object({ day: z.date() });
const booking = workflow({
  name: 'booking',
  machine: chart({ input: z.object({}), output: Booked, events: { book: Booked }, actors: {} }).createMachine(
    {
      initial: 'open',
      states: { open: { on: { book: 'booked' } }, booked: { type: 'final' } },
    },
  ),
});

async function connect(transport, mode) {
  const mcp = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
  await mcp.connect(transport);
  onTestFinished(() => mcp.close());
  const list = async () => (await mcp.listTools()).tools;
  const call = async (name, args = {}) => {
    const { isError, structuredContent, content } = await mcp.callTool({ name, arguments: args });
    return {
      isError,
      text: content[0].text,
      ...(structuredContent ?? { refused: JSON.parse(content[0].text).error }),
    };
  };
  // Listing first makes the client hold each result to its schema.
  return { call, list, tools: await list() };
}

async function served(workflows, mode = 'auto', options = {}) {
  const { engine } = await testEngine({ workflows, offline: true, ...options });
  const server = await serve({ engine, port: 0, tokens, logger: recordingLogger() });
  onTestFinished(() => server.close());
  const signIn = (name) =>
    connect(
      new StreamableHTTPClientTransport(new URL('/mcp', server.url), { requestInit: { headers: as(name) } }),
      mode,
    );
  return { engine, server, signIn };
}

describe.each(['auto', 'legacy'])('over HTTP, with version negotiation %s', (mode) => {
  it('starts a run once for each key, and leaves its approval to a person', async () => {
    const { engine, signIn } = await served([payout], mode);
    const { call, tools } = await signIn('acme');
    expect(tools.map(({ name }) => name)).toEqual(['payout', 'get_run', 'send_event']);
    expect(tools[0].inputSchema).toMatchObject({ required: ['amount'], properties: { idempotencyKey: {} } });
    const args = { amount: 5, due: '2030-05-01', idempotencyKey: 'k' };
    const [first, second] = await Promise.all([call('payout', args), call('payout', args)]);
    const { runId } = first;
    expect(second).toMatchObject({
      runId,
      verified: false,
      outcome: null,
      output: null,
      waitingFor: [{ type: 'approval' }],
    });
    expect(first.text).toMatch(/^NOT FINISHED.*a person's approval/);
    expect(await call('payout', { ...args, amount: 6 })).toMatchObject({
      isError: true,
      refused: 'key_reused',
    });
    expect(await call('payout', { amount: -1 })).toMatchObject({ isError: true, refused: 'invalid_input' });
    for (const type of ['approve', 'xstate.done.actor.0.(machine).reviewing'])
      expect(await call('send_event', { runId, event: { type } })).toMatchObject({ isError: true });
    expect((await engine.runs()).items).toMatchObject([{ tenant: 'acme', status: 'waiting' }]);
    expect(await engine.get(runId)).toMatchObject({
      startedBy: 'acme',
      input: { due: new Date('2030-05-01') },
    });

    await engine.decide(first.waitingFor[0].id, { decision: 'approve' });
    expect(await call('get_run', { runId })).toMatchObject({
      isError: false,
      verified: true,
      output: { amount: 5 },
    });
  });

  it('answers a waiting call with its run when the server stops', async () => {
    let began;
    const begun = new Promise((resolve) => (began = resolve));
    const { server, signIn } = await served([taking('slow', undefined, () => new Promise(began))], mode);
    const pending = (await signIn('acme')).call('slow');
    await begun;
    await server.close();
    expect(await pending).toMatchObject({
      status: 'running',
      verified: false,
      text: expect.stringMatching(/^NOT FINISHED/),
    });
  });
});

it('keeps tenants and scopes apart', async () => {
  const { server, signIn } = await served([booking]);
  const [acme, other, runner, reader] = await Promise.all(['acme', 'other', 'runner', 'reader'].map(signIn));
  const { runId, waitingFor } = await acme.call('booking', { idempotencyKey: 'k' });
  expect(waitingFor).toMatchObject([{ event: 'book', payload: { required: ['day'] } }]);
  const event = { type: 'book', day: '2030-05-01' };
  expect((await other.call('booking', { idempotencyKey: 'k' })).runId).not.toBe(runId);
  expect(await other.call('get_run', { runId })).toMatchObject({ refused: 'run_not_found' });
  expect(await other.call('send_event', { runId, event })).toMatchObject({ refused: 'run_not_found' });

  expect(reader.tools.map(({ name }) => name)).toEqual(['get_run']);
  expect(await reader.call('booking')).toMatchObject({ refused: 'forbidden' });
  expect(await runner.call('get_run', { runId })).toMatchObject({ refused: 'forbidden' });
  expect(await runner.call('send_event', { runId, event })).toMatchObject({
    status: 'done',
    withheld: true,
    output: null,
  });
  expect(await reader.call('get_run', { runId })).toMatchObject({
    output: { day: '2030-05-01T00:00:00.000Z' },
  });

  const { post, get } = client(server.url);
  expect(await post('/mcp', {})).toMatchObject(problem(401, 'unauthorized'));
  expect(await post('/mcp', {}, as('finance'))).toMatchObject(problem(403, 'forbidden'));
  expect(await post('/mcp', {}, { ...as('acme'), Origin: 'https://a.example' })).toMatchObject(
    problem(403, 'forbidden'),
  );
  expect(await post('/mcp', '['.repeat(200), as('acme'))).toMatchObject(problem(400, 'limit_exceeded'));
  expect((await get('/mcp', as('acme'))).status).toBe(405);
});

it('wraps an input that has no room for the key, and renames what MCP cannot name', async () => {
  const Tree = z.object({
    get kids() {
      return z.array(Tree);
    },
  });
  const cases = [
    ['get_run', z.string().transform((text) => `${text}!`), 'hi', 'hi!'],
    ['règlement', z.object({ idempotencyKey: z.number() }), { idempotencyKey: 1 }],
    ['支払い', z.array(z.date()), ['2030-05-01'], [new Date('2030-05-01')]],
    ['tree', Tree, { kids: [{ kids: [] }] }],
  ];
  const { engine, signIn } = await served(cases.map(([name, schema]) => taking(name, schema)));
  const { call, tools } = await signIn('acme');
  expect(tools.map(({ name }) => name).join(' ')).toMatch(
    /^get_run_\w{8} reglement_\w{8} workflow_\w{8} tree get_run send_event$/,
  );
  expect(tools[3].inputSchema.properties.input.properties.kids.items).toEqual({ $ref: '#/properties/input' });
  for (const [index, [name, , input, stored = input]] of cases.entries()) {
    expect(tools[index]).toMatchObject({ title: name, inputSchema: { required: ['input'] } });
    const { runId } = await call(tools[index].name, { input, idempotencyKey: 'k' });
    expect(await engine.get(runId)).toMatchObject({ workflow: name, key: 'k', input: stored });
  }
  expect(await call('tree', { kids: [] })).toMatchObject({ refused: 'invalid_request' });
});

it('never lets another ending pass for a verified one', async () => {
  const model = { model: 'claude-haiku-5-5', input: z.unknown(), output: z.string(), prompt: () => 'Hi' };
  const broken = code({
    input: z.object({}),
    output: z.object({}),
    run: () => Promise.reject(new Error('No')),
  });
  const caught = chart({ input: z.object({}), actors: { broken } }).createMachine({
    initial: 'trying',
    states: {
      trying: { invoke: { src: 'broken', onDone: 'done', onError: 'done' } },
      done: { type: 'final' },
    },
  });
  const { signIn } = await served([
    oneStep('unverified', llm({ ...model, offline: () => 'Hello' })),
    workflow({ name: 'partial', machine: caught }),
    taking('failed', undefined, () => Promise.reject(new Error('No'))),
  ]);
  const { call } = await signIn('acme');
  for (const outcome of ['unverified', 'partial', 'failed']) {
    const text = expect.stringMatching(`^${outcome.toUpperCase()}:`);
    expect(await call(outcome)).toMatchObject({
      outcome,
      text,
      verified: false,
      isError: outcome !== 'unverified',
    });
  }
});

it("gives an output that the client's validator reads differently from Zod", async () => {
  const fields = z.object({
    code: z.string().regex(/^ab$/i),
    range: z.string().regex(new RegExp('^\\d\\-\\d$')),
    link: z.url(),
    pattern: z.number(),
  });
  const machine = chart({ input: fields, output: fields, actors: {} }).createMachine({
    initial: 'done',
    states: { done: { type: 'final' } },
  });
  const { call } = await (await served([workflow({ name: 'echo', machine })])).signIn('acme');
  const output = { code: 'AB', range: '1-2', link: 'https://example.com/é é', pattern: 1 };
  expect(await call('echo', output)).toMatchObject({ isError: false, output });
});

it('refuses an argument that would be dropped, and starts nothing', async () => {
  const order = z.object({ options: z.object({ dryRun: z.boolean().optional() }).optional() });
  const { engine, signIn } = await served([
    taking('order', order),
    taking('any', z.looseObject({})),
    booking,
  ]);
  const { call } = await signIn('acme');
  for (const [tool, args, advice] of [
    ['order', { idempotency_key: 'k' }, 'idempotencyKey'],
    ['any', { IdempotencyKey: 'k' }, 'idempotencyKey'],
    ['order', { options: { dry_run: true } }, 'dryRun'],
  ])
    expect(await call(tool, args)).toMatchObject({
      refused: 'invalid_input',
      text: expect.stringContaining(advice),
    });
  expect((await engine.runs()).items).toEqual([]);
  const { runId } = await call('booking');
  const event = { type: 'book', day: '2030-05-01', nights: 2 };
  expect(await call('send_event', { runId, event })).toMatchObject({ refused: 'invalid_input' });
});

const giving = (schema, value) =>
  workflow({
    name: 'giving',
    machine: chart({ input: z.object({}), output: schema, actors: {} }).createMachine({
      initial: 'done',
      states: { done: { type: 'final' } },
      output: () => value,
    }),
  });

it("gives a repeated key its run, whatever today's code gives out", async () => {
  const db = join(scratch(), 'runs.db');
  const callWith = async (schema, value) => {
    const { signIn } = await served([giving(schema, value)], 'auto', { store: sqlite(db) });
    return (await signIn('acme')).call('giving', { idempotencyKey: 'k' });
  };
  const { runId } = await callWith(z.object({ paid: z.number() }), { paid: 5 });
  expect(await callWith(z.object({ fee: z.number() }), { fee: 1 })).toMatchObject({
    runId,
    output: { paid: 5 },
  });
});

it('leaves out an output that would cost the client its connection, and says so', async () => {
  const { call } = await (await served([giving(z.string(), 'x'.repeat(1_000_000))])).signIn('acme');
  expect(await call('giving')).toMatchObject({
    status: 'done',
    output: null,
    text: expect.stringContaining('left out'),
  });
});

it('serves the workflows of the latest reload', async () => {
  const { server, signIn } = await served([payout]);
  const { call, list } = await signIn('acme');
  server.swap((await testEngine({ workflows: [booking] })).engine);
  expect((await list())[0].name).toBe('booking');
  expect(await call('payout', { amount: 1 })).toMatchObject({ refused: 'not_found' });
});

describe('keelson mcp', () => {
  function command(...flags) {
    // Inside the project, so that the workflow finds its packages.
    mkdirSync('.keelson', { recursive: true });
    const folder = mkdtempSync(resolve('.keelson/mcp-'));
    onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
    writeFileSync(
      join(folder, 'noisy.ts'),
      `import { chart, code, workflow } from 'keelson';
      import { z } from 'zod';
      console.log('loading');
      const input = z.object({ hang: z.boolean() });
      const output = z.object({ tenant: z.string().optional() });
      const work = code({ input, output, run({ hang }, { tenant }) {
        process.stdout.write('working');
        return hang ? new Promise(() => {}) : { tenant };
      } });
      export default workflow({ name: 'noisy', machine: chart({ input, output, actors: { work } }).createMachine({
        initial: 'a', states: { a: { invoke: { src: 'work', onDone: 'b' } }, b: { type: 'final' } } }) });`,
    );
    return [
      resolve('dist/src/cli/main.js'),
      'mcp',
      join(folder, 'noisy.ts'),
      '--db',
      join(folder, 'runs.db'),
      ...flags,
    ];
  }

  it.each(['auto', 'legacy'])('serves the official client (%s), whatever a step prints', async (mode) => {
    const args = command('--tenant', 'acme');
    const { call } = await connect(
      new StdioClientTransport({ command: process.execPath, args, stderr: 'ignore' }),
      mode,
    );
    const first = await call('noisy', { hang: false, idempotencyKey: 'k' });
    expect(first).toMatchObject({ status: 'done', output: { tenant: 'acme' } });
    expect(await call('noisy', { hang: false, idempotencyKey: 'k' })).toEqual(first);
  });

  it.each(['signal', 'end of input'])('stops cleanly at a %s, having written only messages', async (how) => {
    const child = spawn(process.execPath, command('--grace', '0s'));
    onTestFinished(() => void child.kill('SIGKILL'));
    const lines = [];
    createInterface(child.stdout).on('line', (line) => lines.push(line));
    const send = (id, method, params) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
    send(1, 'initialize', {
      protocolVersion: '2025-06-18',
      capabilities: {},
      clientInfo: { name: 't', version: '1' },
    });
    send(2, 'tools/call', { name: 'noisy', arguments: { hang: true } });
    await new Promise((resolve) =>
      child.stderr.on('data', (text) => String(text).includes('working') && resolve()),
    );
    if (how === 'signal') child.kill('SIGTERM');
    else child.stdin.end();
    expect(await once(child, 'close')).toEqual([0, null]);
    const replies = lines.map((line) => JSON.parse(line).result.structuredContent?.status);
    expect(replies).toEqual(how === 'signal' ? [undefined, 'running'] : [undefined]);
  });
});
