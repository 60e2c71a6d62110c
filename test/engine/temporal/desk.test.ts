import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ask, flow, until, work, write } from '../../support/engine-flows.ts';
import { describeTemporal, freshQueue, temporalClient } from '../../support/temporal.ts';

const SECRET = 'the-private-iban';
const [OLD, NEW] = [randomBytes(32).toString('base64'), randomBytes(32).toString('base64')];

function opener() {
  const open = freshQueue();
  return async (workflow, options = {}) => {
    const engine = await open({ workflows: [workflow], ...options });
    onTestFinished(() => engine.close({ grace: 0 }));
    return engine;
  };
}

describeTemporal('many runs and tenants on Temporal', () => {
  test('what takes a commit over several runs is refused by name', async () => {
    const open = opener();
    const plain = flow({ waiting: until('GO') });
    await expect(open(flow({ step: work() }, { concurrency: { key: String, limit: 1 } }))).rejects.toThrow(
      'uses concurrency,',
    );
    await expect(open(flow({ pay: write(() => {}, { once: String }) }))).rejects.toThrow('uses once,');
    await expect(open(plain, { spend: [{ usd: 1, per: 'day' }] })).rejects.toThrow('uses spend,');
    const engine = await open(plain, { worker: 'none' });
    await expect(engine.deliver('flow', { type: 'GO' }, { labels: ['x'], hold: '1h' })).rejects.toThrow(
      'uses hold,',
    );
  });

  test('an approval has the count of the deployed code, also in a list', async () => {
    const open = opener();
    const old = await open(flow({ review: ask({ count: 2 }) }));
    const { id, waitingFor } = await old.wait((await old.start('flow', 1)).id);
    const engine = await open(flow({ review: ask({ count: 3 }) }), { worker: 'none' });
    expect((await engine.approvals({ runId: id })).items).toMatchObject([{ count: 3 }]);
    expect((await engine.approval(waitingFor[0].id)).count).toBe(3);
  });

  test("a history holds none of users' data in the clear, and needs its key", async () => {
    const open = opener();
    const schedule = { cron: '0 0 1 1 *', timezone: 'UTC' };
    const workflow = flow(
      { step: work(), review: ask(), failing: work((input) => Promise.reject(new Error(input))) },
      { schedule },
    );
    const onApproval = vi.fn(({ input }) => Promise.reject(new Error(input)));
    const first = await open(workflow, { encryption: { keys: [OLD] }, onApproval });
    const { id, waitingFor } = await first.wait((await first.start('flow', SECRET)).id);
    await vi.waitFor(() => expect(onApproval).toHaveBeenCalledTimes(2), { timeout: 20_000 });
    await first.close({ grace: 0 });

    for (const encryption of [undefined, { keys: [NEW] }])
      await expect(open(workflow, { encryption })).rejects.toMatchObject({ code: 'wrong_key' });
    const engine = await open(workflow, { encryption: { keys: [NEW, OLD] } });
    await engine.decide(waitingFor[0].id, { decision: 'approve', comment: SECRET });
    expect((await engine.wait(id)).error.message).toBe(SECRET);
    await vi.waitFor(
      async () => expect((await engine.runs()).items).toMatchObject([{ error: { message: SECRET } }]),
      { timeout: 20_000 },
    );
    expect((await engine.pauseSchedule('flow')).paused).toBe(true);

    const client = await temporalClient();
    onTestFinished(() => client.connection.close());
    const texts = [];
    const collect = (value) => {
      if (value instanceof Uint8Array || typeof value === 'string') texts.push(Buffer.from(value).toString());
      else if (value && typeof value === 'object') Object.values(value).forEach(collect);
    };
    collect(await client.workflow.getHandle(id).fetchHistory());
    expect(texts).toContain('binary/encrypted');
    expect(texts.filter((text) => text.includes(SECRET))).toEqual([]);

    const later = await open(workflow, { encryption: { keys: [NEW] }, worker: 'none' });
    await expect(later.get(id)).rejects.toMatchObject({ code: 'wrong_key' });
    expect((await later.chart((await later.start('flow', 1)).id)).name).toBe('flow');
  });
});
