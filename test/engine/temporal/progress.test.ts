import { randomBytes } from 'node:crypto';
import { anthropic } from 'keelson';
import { createApp } from 'keelson/server';
import { expect, onTestFinished, test } from 'vitest';
import { answerWorkflow } from '../../server/fixtures/answer.ts';
import { client, problem } from '../../server/harness.ts';
import { mockAnthropic } from '../../support/mock-anthropic.ts';
import { describeTemporal, freshQueue } from '../../support/temporal.ts';

describeTemporal('progress on Temporal', () => {
  async function served(open, options) {
    const engine = await open({ workflows: [answerWorkflow()], ...options });
    onTestFinished(() => engine.close({ grace: 0 }));
    return { engine, ...client(createApp(engine)) };
  }

  test('a token needs the keys of encryption', async () => {
    const { engine, post } = await served(freshQueue(), { offline: true });
    const { id } = await engine.start('answer', { question: 'When?' });
    expect(await post(`/v1/runs/${id}/watchers`)).toMatchObject(
      problem(501, 'invalid_config', /Temporal.*KEELSON_KEYS/),
    );
  });

  test('a token from before a new key gives the draft, the final value and the outcome', async () => {
    let resume;
    const json = { reply: 'From nine to five, on every day but Sunday.', confidence: 1 };
    const mock = await mockAnthropic([{ json, pause: new Promise((resolve) => (resume = resolve)) }]);
    onTestFinished(() => mock.close());
    const [open, old, fresh] = [freshQueue(), ...[1, 2].map(() => randomBytes(32).toString('base64'))];
    const worker = await served(open, { model: anthropic(mock.options), encryption: { keys: [fresh, old] } });
    const issuer = await served(open, { worker: 'none', encryption: { keys: [old, fresh] } });
    const { id } = await worker.engine.start('answer', { question: 'When?' });
    await mock.request(0);
    const { token } = (await issuer.post(`/v1/runs/${id}/watchers`)).body;
    const events = await worker.stream(`/v1/runs/${id}/progress`, { Authorization: `Bearer ${token}` });
    const drafted = await events.until(({ event }) => event === 'draft');
    expect(drafted.at(-1).data.changes).toEqual([
      { path: ['reply'], set: expect.stringMatching(/^From nine/) },
    ]);
    resume();
    const rest = await events.rest();
    expect(rest.findLast(({ event }) => event === 'step').data).toMatchObject({
      status: 'final',
      value: json,
    });
    expect(rest.at(-1).data).toMatchObject({ status: 'done', outcome: 'verified' });
  });
});
