import { agent, approval, check, code, effect, fanOut, judge, llm, tool, workflow } from 'keelson';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';
import { random } from '../support/generated-charts.ts';
import { dataFlows, pickFields } from './model-values.ts';

export const MODEL = 'simulated';
const OTHER_MODEL = 'simulated-other';
export const MAX_TOKENS = 1000;
/** A call costs at most ten cents, nearly all of it for output, so a budget that leaks is soon passed. */
const PRICE = { input: 0.001, output: 100 };
export const PRICES = { [MODEL]: PRICE, [OTHER_MODEL]: PRICE };

/** The same workflow, as five deploys have it. */
export const EDITIONS = {
  first: { prefix: 's', version: 1, later: 0 },
  edited: { prefix: 's', version: 1, later: 7 },
  renamed: { prefix: 't', version: 1, later: 7, migrate },
  stranding: { prefix: 't', version: 2, later: 7 },
  migrating: { prefix: 't', version: 2, later: 9, migrate },
};

function migrate({ state, context }) {
  const renamed = JSON.parse(JSON.stringify(state).replaceAll(/"s(\d+)"/g, '"t$1"'));
  const { amount, to, memo } = context;
  return { state: renamed, context: { ...context, amount: amount + 1, memo: `${memo} for ${to}` } };
}

/**
 * Few charts of steps picked freely end verified after a model step. So one in three takes a step from each of these
 * lists in turn, and then only the values that its gates saw decide.
 */
const PLAN = [
  ['model', 'model', 'child'],
  ['code', 'wait', 'wait', 'judge', 'model', 'child', 'both'],
  ['check', 'check', 'check', 'judge', 'judge', 'gate', 'code', 'child', 'both'],
  ['effect', 'effect', 'gate', 'child'],
  ['check'],
];

export const isPlanned = (seed) => seed % 3 === 1;

const Words = { to: z.string().optional(), memo: z.string().optional() };
/** `id` names one visit to one state, so the ledger can tell a repeat without the engine's keys. */
const Work = z.object({ id: z.string(), amount: z.number(), ...Words });
const Payment = Work.extend({ nth: z.number().optional() });
const Receipt = z.object({ receipt: z.string(), ...Words });
const Batch = z.array(Work);

const look = tool({ description: 'Looks.', input: z.object({}), run: () => 'seen' });

/**
 * A workflow that always comes to an end if people answer it. Its steps do what `deps.world` tells them.
 * Some of its charts try to pay twice, or to pay what nobody approved.
 */
export function generatedWorkflow(seed, { prefix, version, later, migrate }) {
  const { below, chance, pick } = random(seed);
  const flows = dataFlows(seed);
  const delay = () => pick([200, 900, 2500, 7000, 3_600_000, 40 * 86_400_000]) + later;
  let count = 0;

  function limits(retries) {
    return {
      timeout: chance(isPlanned(seed) ? 0.1 : 0.3) ? pick([400, 2000, 8000]) : undefined,
      retries: retries ? below(3) : undefined,
    };
  }

  function functionStep(kind, irreversible = false) {
    const options = limits(kind !== 'once');
    const [bound, gives] = [Object.keys(Work.shape), flows.giving()];
    const run = (input, ctx) =>
      ctx.deps.world.work({ kind, irreversible, bound, gives, ...options }, input, ctx);
    const common = { input: Payment, output: Receipt, ...options, run };
    if (kind === 'code') return code(common);
    return effect({ ...common, irreversible, idempotent: kind === 'idempotent' });
  }

  function modelStep() {
    const options = {
      input: Work,
      output: Receipt,
      model: MODEL,
      maxTokens: MAX_TOKENS,
      ...limits(true),
      prompt: (_, { runId, idempotencyKey }) => `${runId} ${idempotencyKey}`,
      fallback: chance(0.2) ? functionStep('code') : undefined,
    };
    return chance(0.25) ? agent({ ...options, tools: { look }, maxTurns: 3 }) : llm(options);
  }

  function checkStep() {
    const fields = flows.gateFields();
    const run = (input, ctx) => ({ pass: ctx.deps.world.passes(pickFields(input, fields), ctx) });
    return check({ input: Work, run });
  }

  function judgeStep() {
    const fields = flows.gateFields();
    return judge({
      input: Work,
      model: chance(0.6) ? OTHER_MODEL : MODEL,
      maxTokens: MAX_TOKENS,
      criteria: ['It is right'],
      ...limits(true),
      prompt: (input, { runId, idempotencyKey }) =>
        `${runId} ${idempotencyKey} ${JSON.stringify(pickFields(input, fields))}`,
    });
  }

  const anyEffect = (irreversible?) => functionStep(pick(['once', 'idempotent']), irreversible);

  const anyKind = () => pick(['code', 'model', 'model', 'effect', 'effect', 'effect', 'check', 'child']);

  function anyStep(depth, kind = anyKind(), plan?) {
    if (kind === 'model') return modelStep();
    if (kind === 'effect') return anyEffect();
    if (kind === 'child' && depth < 2) return chart(depth + 1, `child${++count}`, plan);
    if (kind === 'check') return checkStep();
    if (kind === 'judge') return judgeStep();
    return functionStep('code');
  }

  const many = (each) =>
    fanOut({
      each,
      max: 4,
      concurrency: 1 + below(4),
      tolerate: below(3),
      timeout: chance(0.15) ? 3000 : undefined,
    });

  function chart(depth, name, wholePlan?) {
    const actors = {};

    function invoking(step, input, onDone, actor = `step${++count}`) {
      actors[actor] = step;
      const caught = chance(0.55);
      const kept = { actions: flows.keeping(), ...onDone };
      return { invoke: { src: actor, input, onDone: kept, ...(caught && { onError: onDone.target ?? {} }) } };
    }

    /** An approval, and the irreversible effect that it covers. */
    function gate(n, work, next) {
      const [batch, cheat] = [chance(0.3), pick(['no', 'no', 'no', 'twice', 'more', 'regardless'])];
      const review = approval({
        input: batch ? Batch : Work,
        covers: [`pay${n}`],
        editable: batch ? [] : ['amount'],
        expires: chance(0.5) ? delay() - later : undefined,
        auto: chance(0.2) ? (input, ctx) => ctx.deps.world.autoApproves(input, ctx) : undefined,
      });
      const pay = batch ? many(anyEffect(true)) : anyEffect(true);
      const shown = cheat === 'more' && n % 2 === 0 ? (args) => ({ ...work(args), memo: undefined }) : work;
      const asked = batch ? items(shown) : shown;
      const paying = (change, target) => {
        const input = (args) => {
          const value = args.context.approved[n] ?? asked(args);
          return batch ? value.map(change) : change(value);
        };
        return invoking(pay, input, { target }, `pay${n}`);
      };
      const keep = assign(({ context, event }) => ({
        approved: { ...context.approved, [n]: event.output.value },
      }));
      const asking = invoking(review, asked, { target: 'paying', actions: keep });
      if (asking.invoke.onError && cheat !== 'regardless') asking.invoke.onError = 'end';
      const more = (value) => (value.memo === undefined ? { memo: 'added' } : { amount: value.amount + 100 });
      const raised = (value) => (cheat === 'more' ? { ...value, ...more(value) } : value);
      const states = {
        asking,
        paying: paying(raised, cheat === 'twice' ? 'again' : 'end'),
        again: paying((value) => ({ ...value, nth: 2 }), 'end'),
        end: { type: 'final' },
      };
      return { initial: 'asking', states, onDone: next };
    }

    function items(work) {
      const length = 1 + below(4);
      return (args) =>
        Array.from({ length }, (_, item) => ({ ...work(args), id: `${work(args).id}i${item}` }));
    }

    /** A step of the plan's first list. A child or a pair of regions also takes one of the second. */
    function plannedBody(n, work, next, plan) {
      const kind = pick(plan[0]);
      const inner = plan
        .slice(0, 2)
        .map((kinds) => kinds.filter((each) => !['child', 'both'].includes(each)));
      if (kind === 'gate') return gate(n, work, next);
      if (kind === 'wait') return { after: { [pick([2500, 7000]) + later]: next } };
      if (kind === 'both') {
        const [left, right] = inner.map((kinds) => sequence(1, [kinds]));
        return { type: 'parallel', states: { left, right }, onDone: next };
      }
      const step = anyStep(depth, kind, inner);
      const fans = plan.length > 1 && chance(0.15);
      return invoking(fans ? many(step) : step, fans ? items(work) : work, { target: next });
    }

    function body(n, next, nesting, plan) {
      const fields = flows.someFields();
      const work = ({ context }) => ({
        id: `${context.id}.${n}v${context.visits[n]}`,
        amount: context.amount,
        ...pickFields(context, fields),
      });
      if (plan) return plannedBody(n, work, next, plan);
      const kind = pick(['step', 'step', 'step', 'gate', 'gate', 'fan', 'both', 'both', 'wait', 'stay']);
      if (kind === 'gate') return gate(n, work, next);
      if (kind === 'fan') return invoking(many(anyStep(depth)), items(work), { target: next });
      if (kind === 'both' && nesting < 1) {
        const states = { left: sequence(nesting + 1), right: sequence(nesting + 1) };
        return { type: 'parallel', states, onDone: next };
      }
      const leaving = depth === 0 && chance(0.5) ? { on: { GO: next } } : { after: { [delay()]: next } };
      if (kind === 'wait') return leaving;
      // The step ends, and its state stays active.
      if (kind === 'stay') return { ...invoking(anyStep(depth), work, {}), ...leaving };
      return invoking(anyStep(depth), work, { target: next });
    }

    function sequence(nesting, plan?) {
      const length = plan?.length ?? 1 + below(depth + nesting > 0 ? 2 : 4);
      const numbers = Array.from({ length }, () => ++count);
      const states = { end: { type: 'final', tags: plan ? ['recovered'] : chance(0.05) ? ['failed'] : [] } };
      for (const [index, n] of numbers.entries()) {
        const next = index + 1 < numbers.length ? prefix + numbers[index + 1] : 'end';
        const state = body(n, next, nesting, plan?.slice(index));
        state.entry = assign(({ context }) => ({
          visits: { ...context.visits, [n]: (context.visits[n] ?? 0) + 1 },
          approved: { ...context.approved, [n]: undefined },
        }));
        // These leave the state, or enter it again, whatever its step is doing.
        if (chance(plan ? 0.05 : 0.2)) state.after = { [delay()]: next, ...state.after };
        if (depth === 0 && chance(0.2)) state.on = { ...state.on, SKIP: next };
        if (depth === 0 && chance(0.15))
          state.on = { ...state.on, AGAIN: { target: prefix + n, reenter: true } };
        states[prefix + n] = state;
      }
      return { initial: prefix + numbers[0], states };
    }

    const { initial, states } = sequence(0, wholePlan);
    const on = {};
    if (depth === 0) {
      on.NOTE = { actions: assign(({ context, event }) => ({ heard: [...context.heard, event.note] })) };
      const input = ({ context }) => ({ id: `${context.id}.undo`, amount: 0 });
      states.undoing = invoking(anyEffect(), input, { target: 'end' });
      if (chance(0.4)) on['keelson.cancel'] = '.undoing';
    }
    const context = ({ input }) => ({
      to: 'us',
      memo: 'none',
      ...input,
      visits: {},
      approved: {},
      heard: [],
    });
    const budget = {
      usd: pick([0.15, 0.35, 5]),
      modelCalls: pick([2, 5, 500]),
      steps: pick([4, 10_000, 10_000, 10_000]),
      tokens: pick([7000, Infinity, Infinity]),
      time: pick([3000, 1_200_000, Infinity]),
    };
    const output = flows.output(depth);
    const machine = createMachine({ id: name, initial, states, on, context, output }, { actors });
    return workflow({
      name,
      machine,
      input: Work,
      budget: wholePlan ? { usd: 5 } : budget,
      version,
      migrate,
    });
  }

  return chart(0, 'generated', isPlanned(seed) ? PLAN : undefined);
}
