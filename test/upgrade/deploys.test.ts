import { approval, effect, llm, workflow } from 'keelson';
import { expect, test, vi } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { cluster } from '../engine/cluster.ts';

const Refund = z.object({ amount: z.number() });
const input = ({ context }) => context;

/** One edition of a workflow that asks a person, pays, and writes a note. */
function refund({
  asking = 'reviewing',
  prompt = () => 'Write.',
  guard = () => true,
  pay = vi.fn(),
  ...options
} = {}) {
  const actors = {
    review: approval({ input: Refund, covers: ['pay'] }),
    pay: effect({ input: Refund, output: z.any(), irreversible: true, run: (value) => void pay(value) }),
    note: llm({ input: Refund, output: z.object({}), model: 'claude-haiku-5-5', prompt }),
  };
  const states = {
    [asking]: { invoke: { src: 'review', input, onDone: 'paying' } },
    paying: { invoke: { src: 'pay', input, onDone: [{ guard, target: 'noting' }, { target: 'done' }] } },
    noting: { invoke: { src: 'note', input, onDone: 'done' } },
    done: { type: 'final' },
  };
  const machine = createMachine({ context: ({ input }) => input, initial: asking, states }, { actors });
  return workflow({ name: 'refund', machine, ...options });
}

const inCents = {
  version: 2,
  asking: 'checking',
  migrate: ({ state, context }) => ({
    state: state === 'reviewing' ? 'checking' : state,
    context: { amount: context.amount * 100 },
  }),
};

function deploys() {
  const { open, advance } = cluster();
  const tokens = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
  const call = vi.fn(async ({ model }) => ({
    type: 'answer',
    model,
    content: [{ type: 'text', text: '{}' }],
    stop: 'end',
    tokens,
  }));
  return { call, advance, deploy: (workflows) => open(workflows, { model: { call } }) };
}

const inbox = async (engine) => (await engine.approvals()).items;

async function approve(engine) {
  const [{ id, runId }] = await inbox(engine);
  await engine.decide(id, { decision: 'approve' });
  return engine.wait(runId);
}

const other = workflow({
  name: 'other',
  version: 7,
  machine: createMachine({ initial: 'done', states: { done: { type: 'final' } } }),
});

test.each([
  ['a prompt', [refund({ prompt: () => 'Write kindly.' })], ['Write kindly.']],
  ['a guard', [refund({ guard: () => false })], []],
  ['another workflow', [refund(), other], ['Write.']],
])('editing %s strands nothing, and the run goes on under the new code', async (_, next, prompts) => {
  const { deploy, call } = deploys();
  const old = await deploy(refund());
  await old.start('refund', { amount: 5 });
  const asked = await inbox(old);
  expect(asked).toHaveLength(1);
  await old.close();

  const engine = await deploy(next);
  expect(await inbox(engine)).toEqual(asked);
  expect(await approve(engine)).toMatchObject({ status: 'done', error: null });
  expect(call.mock.calls.map(([{ messages }]) => messages[0].content[0].text)).toEqual(prompts);
});

test('a run that does not fit waits visibly, and migrate asks again for a value that it changed', async () => {
  const { deploy } = deploys();
  const old = await deploy(refund());
  const { id, waitingFor } = await old.start('refund', { amount: 5 });
  await old.close();

  const careless = await deploy(refund({ asking: 'checking' }));
  expect((await careless.runs({ needs: 'migration' })).items).toMatchObject([{ id, state: 'reviewing' }]);
  await expect(approve(careless)).rejects.toMatchObject({ code: 'needs_migration' });
  await careless.close();

  const pay = vi.fn();
  const engine = await deploy(refund({ ...inCents, pay }));
  await expect(engine.decide(waitingFor[0].id, { decision: 'approve' })).rejects.toMatchObject({
    code: 'approval_closed',
  });
  expect(await inbox(engine)).toMatchObject([{ state: 'checking', input: { amount: 500 } }]);
  expect(await approve(engine)).toMatchObject({ state: 'done', version: 2 });
  expect(pay.mock.calls).toEqual([[{ amount: 500 }]]);
});

test('a run keeps each chart that it ran under, so its history still draws', async () => {
  const { deploy } = deploys();
  const old = await deploy(refund());
  const { id } = await old.start('refund', { amount: 5 });
  await old.close();
  const engine = await deploy(refund(inCents));
  await approve(engine);

  const { from, to } = (await engine.log(id)).find(({ type }) => type === 'run.upgraded');
  const paths = async (hash) => (await engine.chart(id, hash)).states.map(({ path }) => path);
  expect(await paths(from)).toContain('reviewing');
  expect(await paths(to)).toContain('checking');
});

test('an old worker leaves a migrated run to the new ones', async () => {
  const { deploy } = deploys();
  const pay = vi.fn();
  const old = await deploy(refund({ pay }));
  await old.start('refund', { amount: 5 });
  const engine = await deploy(refund(inCents));
  await expect(approve(old)).rejects.toMatchObject({ code: 'needs_migration' });
  expect((await approve(engine)).state).toBe('done');
  expect(pay).not.toHaveBeenCalled();
});

test('a run that an old worker started during the overlap is upgraded by an input that it refuses', async () => {
  const { deploy } = deploys();
  const old = await deploy(refund());
  const engine = await deploy(refund(inCents));
  await old.start('refund', { amount: 5 });
  await old.close();
  await expect(approve(engine)).rejects.toMatchObject({ code: 'approval_closed' });
  expect(await inbox(engine)).toMatchObject([{ input: { amount: 500 } }]);
  expect((await approve(engine)).state).toBe('done');
});

test('a stranded run gives the reason of the latest deploy', async () => {
  const { deploy, advance } = deploys();
  const old = await deploy(refund());
  const { id } = await old.start('refund', { amount: 5 });
  await old.close();
  await deploy(refund({ version: 2 }));
  const engine = await deploy(refund({ version: 2, migrate: () => ({}) }));
  const { seq, waitingFor } = await engine.get(id);
  expect(waitingFor[0].reason).toContain('it must return { state, context }');
  await advance('1m');
  expect((await engine.get(id)).seq).toBe(seq);
});
