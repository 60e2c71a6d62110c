import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import {
  anthropic,
  approval,
  chart,
  check,
  code,
  createEngine,
  fanOut,
  llm,
  sqlite,
  workflow,
} from 'keelson';
import { follow } from 'keelson/client';
import { createApp } from 'keelson/server';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { describeInBrowser } from '../support/browser.ts';
import { mockAnthropic } from '../support/mock-anthropic.ts';
import { answerWorkflow, Reply } from './fixtures/answer.ts';
import { as, client, problem, recordingLogger, scratch, testApp, TOKENS } from './harness.ts';

const SITE = 'https://shop.example';
const tokens = [...TOKENS, { name: 'site', scopes: ['read', 'run'], secret: 'site-secret-0123456789' }];
const GOOD = {
  reply: 'We are open from nine to five on weekdays, <b>and</b> closed on Sundays.',
  confidence: 0.9,
};
const BAD = { reply: 'A first try, which the schema will send back to be repaired.', confidence: 7 };

function gate() {
  let open;
  const pause = new Promise((resolve) => (open = resolve));
  return { pause, open };
}

/** A server on a port, whose model is the real SDK against the mock. */
async function served(replies, { workflows = [answerWorkflow()], db = ':memory:', worker = 'all' } = {}) {
  const mock = await mockAnthropic(replies);
  const logger = recordingLogger();
  const model = anthropic(mock.options);
  const engine = await createEngine({ workflows, store: sqlite(db), model, logger, worker });
  const appFor = (origin) => createApp(engine, { tokens, logger, allowedOrigins: [origin] });
  let app = appFor(SITE);
  const server = createServer(getRequestListener((request, env) => app.fetch(request, env)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await engine.close({ grace: 0 });
    await mock.close();
  });
  const url = `http://127.0.0.1:${server.address().port}`;
  const api = client(url);
  const watch = async (id, body = {}) => (await api.post(`/v1/runs/${id}/watchers`, body, as('site'))).body;
  const ask = async () => watch((await engine.start('answer', { question: 'When?' })).id);
  const stream = ({ runId, token }) => api.stream(`/v1/runs/${runId}/progress`, bearing(token));
  return {
    ...api,
    engine,
    mock,
    server,
    url,
    logger,
    watch,
    ask,
    stream,
    allow: (origin) => (app = appFor(origin)),
  };
}

const keepAll = assign({ all: ({ event }) => event.output.results.map(({ output }) => output) });
const bearing = (token) => ({ Authorization: `Bearer ${token}` });

/** Reads on from `updates` to the first that is wanted. */
async function until(updates, wanted) {
  for (;;) {
    const { done, value } = await updates.next();
    if (done) throw new Error('The run ended first.');
    if (wanted(value)) return value;
  }
}

describe('a token', () => {
  it('needs read, opens one route of one run, and is never logged', async () => {
    const { ask, get, post, logger } = await served(() => ({ json: GOOD }));
    const [mine, other] = [await ask(), await ask()];
    const headers = bearing(mine.token);
    expect(await post(`/v1/runs/${mine.runId}/watchers`, {}, as('runner'))).toMatchObject(
      problem(403, 'forbidden'),
    );
    expect((await get(`/v1/runs/${mine.runId}/progress`, headers)).body).toContain('"outcome":"verified"');
    for (const path of [`${other.runId}/progress`, 'missing/progress', mine.runId, `${mine.runId}/log`])
      expect(await get(`/v1/runs/${path}`, headers)).toMatchObject(problem(401, 'unauthorized'));
    expect((await post(`/v1/runs/${mine.runId}/watchers`, {}, headers)).status).toBe(401);
    const prolonged = mine.token.replace('kw1.1', 'kw1.2');
    for (const token of [prolonged, `${mine.token}x`, 'é', ''])
      expect((await get(`/v1/runs/${mine.runId}/progress`, bearing(token))).status).toBe(401);
    expect(JSON.stringify(logger.lines)).toContain('getProgress');
    expect(JSON.stringify(logger.lines)).not.toContain(mine.token.slice(-43));
  });

  it('ends its open stream when it expires', async () => {
    const { post, start, stream, get } = await testApp();
    const { id } = await start('payout', { amount: 1 });
    expect(await post(`/v1/runs/${id}/watchers`, { expires: '8d' })).toMatchObject(
      problem(400, 'limit_exceeded'),
    );
    vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const { token } = (await post(`/v1/runs/${id}/watchers`)).body;
    const events = await stream(`/v1/runs/${id}/progress`, bearing(token));
    const data = { status: 'waiting', state: 'reviewing', outcome: null, waitingFor: ['approval'] };
    expect(await events.next()).toEqual({ event: 'run', data });
    vi.advanceTimersByTime(3_600_000);
    expect(await events.rest()).toEqual([]);
    expect((await get(`/v1/runs/${id}/progress`, bearing(token))).status).toBe(401);
  });

  it('works on another server of that database, which shows no drafts, and not on another database', async () => {
    const [db, { pause, open }] = [join(scratch(), 'runs.db'), gate()];
    const worker = await served([{ json: GOOD, pause }], { db });
    const watcher = await worker.ask();
    await worker.mock.request(0);
    const events = await (await served([], { db, worker: 'none' })).stream(watcher);
    expect((await events.next()).data).toMatchObject({ step: 'write', status: 'draft' });
    open();
    const rest = await events.rest();
    expect(rest.filter(({ event }) => event !== 'run')).toMatchObject([
      { data: { status: 'final', value: GOOD } },
    ]);
    const stranger = await served([]);
    expect((await stranger.get(`/v1/runs/${watcher.runId}/progress`, bearing(watcher.token))).status).toBe(
      401,
    );
  });

  it('gets CORS headers for allowed origins only, on refusals too', async () => {
    const { call, get } = await served([]);
    const allowed = ({ status, headers }) => [status, headers.get('access-control-allow-origin')];
    const preflight = (Origin) => call('/v1/runs/x/progress', { method: 'OPTIONS', headers: { Origin } });
    expect(allowed(await preflight(SITE))).toEqual([204, SITE]);
    expect(allowed(await preflight('https://other.example'))).toEqual([403, null]);
    expect(allowed(await get('/v1/runs/x/progress', { Origin: SITE }))).toEqual([401, SITE]);
    expect(allowed(await get('/v1/runs/x/progress', { Origin: 'https://other.example' }))).toEqual([
      403,
      null,
    ]);
    expect(allowed(await get('/v1/runs', { Origin: SITE, ...as('site') }))).toEqual([200, null]);
  });
});

describe('the stream', () => {
  const secretive = {
    answer: Reply.extend({ notes: z.string() }),
    finish: ({ confidence }) => ({ reply: 'Hello', confidence }),
  };
  it.each([
    ['an unmarked step', { stream: false }, { json: { ...GOOD, reply: 'PRIVATE' } }, 'verified'],
    ['a field outside the schema', {}, { json: { notes: 'PRIVATE', ...GOOD } }, 'verified'],
    ['what finish drops', secretive, { json: { ...GOOD, reply: 'PRIVATE', notes: 'PRIVATE' } }, 'verified'],
    ["a check's reason", {}, { json: { ...GOOD, confidence: 0 } }, 'failed'],
    ['an error', {}, { status: 400, message: 'PRIVATE' }, 'failed'],
  ])('holds no prompt, and nothing of %s', async (_, options, reply, outcome) => {
    const { pause: delay, open } = gate();
    const { ask, stream } = await served([{ ...reply, delay }], { workflows: [answerWorkflow(options)] });
    const events = await stream(await ask());
    const first = await events.until(({ event }) => event === 'run');
    open();
    const all = [...first, ...(await events.rest())];
    expect(all.at(-1).data).toMatchObject({ status: 'done', outcome });
    expect(JSON.stringify(all)).not.toContain('PRIVATE');
  });

  it('starts afresh for a retry and a fallback, and withdraws the draft of a step that fails', async () => {
    const gates = [gate(), gate(), gate()];
    const text = (word) => ({ reply: `${word} `.repeat(20), confidence: 7 });
    const spare = { model: 'claude-haiku-5-5', input: z.object({ question: z.string() }), output: Reply };
    const fallback = llm({ ...spare, prompt: () => 'Again', repairs: 0, stream: true });
    const { ask, url } = await served(
      [
        { json: text('first'), pause: gates[0].pause, stop: 'pause_turn' },
        { json: text('retried'), pause: gates[1].pause },
        { json: text('fallen'), pause: gates[2].pause },
      ],
      { workflows: [answerWorkflow({ repairs: 0, fallback })] },
    );
    const updates = follow({ url, ...(await ask()) });
    for (const [index, word] of ['first', 'retried', 'fallen'].entries()) {
      const { steps } = await until(updates, ({ steps: [step] }) => step?.value?.reply?.includes(word));
      expect(steps).toMatchObject([{ status: 'draft', value: { reply: expect.stringMatching(`^${word}`) } }]);
      expect(Object.keys(steps[0].value)).toEqual(['reply']);
      gates[index].open();
    }
    const last = await until(updates, ({ status }) => status === 'done');
    expect(last.steps).toEqual([
      { id: 'write@writing', step: 'write', state: 'writing', status: 'withdrawn' },
    ]);
  });

  it('follows a run that was stopped in its fallback and retried, by the rules of the step at work', async () => {
    const spare = { model: 'claude-haiku-5-5', input: z.object({ question: z.string() }), output: Reply };
    const fallback = llm({ ...spare, prompt: () => 'Again', stream: true });
    const { pause, open } = gate();
    const { ask, engine, url, mock } = await served(
      ({ index, prompt }) =>
        index < 2
          ? { status: 400 }
          : { json: { ...GOOD, reply: prompt === 'Again' ? GOOD.reply : 'PRIVATE'.repeat(9) }, pause },
      { workflows: [answerWorkflow({ ...secretive, answer: Reply, fallback })] },
    );
    const watcher = await ask();
    expect(await engine.wait(watcher.runId)).toMatchObject({ outcome: 'failed', retryable: true });
    await engine.retry(watcher.runId);
    await mock.request(2);
    const all = [];
    for await (const update of follow({ url, ...watcher })) {
      all.push(update);
      open();
    }
    expect(all.at(-1)).toMatchObject({ outcome: 'verified', steps: [{ status: 'final' }] });
    expect(JSON.stringify(all)).not.toContain('PRIVATE');
  });

  it('keeps the items of a fan-out apart', async () => {
    const one = llm({
      model: 'claude-haiku-5-5',
      input: z.string(),
      output: z.string(),
      prompt: (word) => word,
      stream: true,
    });
    const machine = chart({
      input: z.object({}),
      output: z.array(z.string()),
      actors: { all: fanOut({ each: one, max: 2 }) },
    }).createMachine({
      initial: 'writing',
      states: {
        writing: {
          invoke: { src: 'all', input: () => ['a', 'b'], onDone: { target: 'done', actions: keepAll } },
        },
        done: { type: 'final' },
      },
      output: ({ context }) => context.all,
    });
    const { pause, open } = gate();
    const { engine, watch, url } = await served(
      ({ prompt }) => ({ json: { value: prompt.repeat(31) }, pause }),
      {
        workflows: [workflow({ name: 'many', machine })],
      },
    );
    const updates = follow({ url, ...(await watch((await engine.start('many', {})).id)) });
    const drafts = await until(updates, ({ steps }) => steps.filter(({ value }) => value).length === 2);
    open();
    const { steps } = await until(updates, ({ status }) => status === 'done');
    const both = (status, length) =>
      ['a', 'b'].map((word, index) => ({ item: [index], status, value: word.repeat(length) }));
    expect(drafts.steps).toMatchObject(both('draft', 12));
    expect(steps).toMatchObject(both('final', 31));
  });

  describe('leaves no value standing that the run refused or replaced', () => {
    const Text = z.object({ reply: z.string() });
    const Nothing = z.object({});
    const model = { model: 'claude-haiku-5-5', prompt: () => 'Hi', stream: true };
    const write = llm({ ...model, input: Nothing, output: Text, maxVisits: 2 });
    const run = (value) => ({ pass: !JSON.stringify(value).includes('BAD') });
    const actors = {
      write,
      each: fanOut({
        each: llm({ ...model, input: Nothing, output: Text }),
        max: 3,
        concurrency: 1,
        maxVisits: 2,
      }),
      review: check({ input: Text, run }),
      reviewAll: check({ input: z.array(Text), run }),
      ask: approval({ input: Text, editable: ['reply'] }),
      canned: code({ input: Nothing, output: Text, run: () => ({ reply: 'Canned' }) }),
    };
    const step = (src, onDone, more) => ({ invoke: { src, onDone, ...more } });
    async function following(states, replies) {
      const machine = chart({ input: Nothing, output: z.unknown(), actors }).createMachine({
        initial: 'first',
        states: { ...states, done: { type: 'final', tags: 'recovered' } },
        output: ({ context }) => context,
      });
      const api = await served(
        replies.map((reply) => ({ json: { reply } })),
        { workflows: [workflow({ name: 'flow', machine })] },
      );
      const { id } = await api.engine.start('flow', {});
      const updates = follow({ url: api.url, ...(await api.watch(id)) });
      const shown = async (status) => {
        const { steps } = await until(updates, (update) => update.status === status);
        return steps.flatMap(({ value }) => value?.reply ?? []);
      };
      const decide = async (decision) =>
        api.engine.decide((await api.engine.get(id)).waitingFor[0].id, decision);
      return { shown, decide };
    }

    it('with other code', async () => {
      const { shown } = await following({ first: step('write', 'other'), other: step('canned', 'done') }, [
        'A',
      ]);
      expect(await shown('done')).toEqual([]);
    });

    it('with a second try', async () => {
      const states = {
        first: step('write', 'checking'),
        checking: step('review', 'done', { onError: 'again' }),
        again: step('write', 'checking'),
      };
      expect(await (await following(states, ['BAD', 'Good'])).shown('done')).toEqual(['Good']);
    });

    it('with fewer items', async () => {
      const input = ({ context }) => (context.all ? [{}] : [{}, {}, {}]);
      const states = {
        first: step('each', { target: 'checking', actions: keepAll }, { input }),
        checking: step('reviewAll', 'done', { input: ({ context }) => context.all, onError: 'first' }),
      };
      const { shown } = await following(states, ['BAD', 'Good', 'Good', 'Good']);
      expect(await shown('done')).toEqual(['Good']);
    });

    it("with a person's edit", async () => {
      const { shown, decide } = await following(
        { first: step('write', 'asking'), asking: step('ask', 'done') },
        ['1250'],
      );
      expect(await shown('waiting')).toEqual(['1250']);
      await decide({ decision: 'approve', value: { reply: '125' } });
      expect(await shown('done')).toEqual([]);
    });

    it('until a person has overruled the check', async () => {
      const states = {
        first: step('write', 'checking'),
        checking: step('review', 'done', { onError: 'asking' }),
        asking: step('ask', 'done'),
      };
      const { shown, decide } = await following(states, ['BAD']);
      expect(await shown('waiting')).toEqual([]);
      await decide({ decision: 'approve' });
      expect(await shown('done')).toEqual(['BAD']);
    });
  });

  it('is no part of the chart', () => {
    expect(answerWorkflow().chart.hash).toBe(answerWorkflow({ stream: undefined }).chart.hash);
  });

  it('is followed with a new token once the last is refused', async () => {
    const { ask, url } = await served([{ json: GOOD }]);
    const { runId, token } = await ask();
    await expect(follow({ url, runId, token: 'old' }).next()).rejects.toMatchObject({ code: 'unauthorized' });
    await expect(follow({ url, runId, token: () => 'old' }).next()).rejects.toMatchObject({
      code: 'unauthorized',
    });
    const given = [() => 'old', () => Promise.reject(new TypeError('The site is away')), () => token];
    const last = await until(follow({ url, runId, token: () => given.shift()() }), ({ outcome }) => outcome);
    expect(last).toMatchObject({ outcome: 'verified', steps: [{ status: 'final', value: GOOD }] });
  });
});

describeInBrowser('the example page', (browser) => {
  it('follows a run from another origin, across a reconnect and a repair', async () => {
    const [first, second] = [gate(), gate()];
    const api = await served([
      { json: BAD, pause: first.pause },
      { json: GOOD, pause: second.pause },
    ]);
    const env = { KEELSON_URL: api.url, KEELSON_TOKEN: 'site-secret-0123456789', PORT: '0' };
    const site = spawn(process.execPath, ['docs/examples/site.mjs'], { env });
    onTestFinished(() => void site.kill());
    const origin = String(await once(site.stdout, 'data')).trim();
    api.allow(origin);
    const page = await browser().newPage();
    onTestFinished(() => page.close());
    await page.goto(origin);
    await page.evaluate(() => {
      const status = document.querySelector('#status');
      window.said = [];
      new MutationObserver(() => window.said.push(status.textContent)).observe(status, { childList: true });
    });
    await page.getByLabel('Your question').fill('When are you open?');
    await page.getByRole('button').click();
    const shown = async (status, start) =>
      page.locator(`#reply[data-status=${status}]`, { hasText: start }).textContent();

    const draft = await shown('draft', 'A first try');
    expect(BAD.reply.startsWith(draft) && draft !== BAD.reply).toBe(true);
    api.server.closeAllConnections();
    await page.waitForFunction(
      () => window.said.includes('Reconnecting…') && window.said.at(-1) !== 'Reconnecting…',
    );
    expect(await shown('draft', 'A first try')).toBe(draft);

    first.open();
    expect(await shown('draft', 'We are open')).toMatch(/^We are open/);
    second.open();
    expect(await shown('verified', 'Sundays')).toBe(GOOD.reply);
    expect(await page.getByRole('status').textContent()).toBe('Checked');
    expect(api.mock.rejected).toEqual([]);

    await page.route('**/ask', () => {});
    await page.getByRole('button').click();
    expect(await page.locator('#status, #reply').allTextContents()).toEqual(['Asking…', '']);
  });
});
