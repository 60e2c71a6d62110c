import { BATCH_FACTOR, inputTokens, priceOf, roundUsd, totalTokens, type WorstCase } from '../core/cost.ts';
import { digest } from '../core/digest.ts';
import type { Failure } from '../core/failure.ts';
import { memoize } from '../core/memoize.ts';
import type { ModelRequest, ModelResult, Tokens } from '../core/model.ts';
import { unpricedOption } from '../core/provider-options.ts';
import { toUnits } from '../core/spend.ts';
import { chargeFor } from '../cost/charge.ts';
import { worstCase } from '../cost/worst-case.ts';
import { stopTimeout } from './batch.ts';
import { awaitsClaims, useClaims } from './claims.ts';
import { claimSpend, spendQuotas } from './spend.ts';
import type { Task } from './state.ts';
import type { Transaction } from './transaction.ts';

export function overBudget(limit: string, message: string): Failure {
  return {
    code: 'budget_exceeded',
    message: `${message} Raise budget.${limit} to go on.`,
    details: { limit },
  };
}

/**
 * Releases held model calls, oldest first, while their worst cases fit beside those in flight.
 * Gives the call that cannot fit even alone, once nothing is in flight: stopping sooner would waste those.
 */
export function releaseCalls(
  tx: Transaction,
): { readonly task: Task; readonly failure: Failure } | undefined {
  const calls = tx.tasks.all().filter((task) => task.command.type === 'model' && !task.result);
  if (calls.length === 0) return undefined;
  const quotas = spendQuotas(tx);
  for (const call of calls) {
    const isUnsent = call.status === 'active' && call.queued && !tx.started?.includes(call.id);
    if (isUnsent && !call.refused) claimSpend(tx, call, quotas);
  }
  const refused = calls.find((task) => task.refused);
  if (refused?.refused) {
    const inFlight = calls.some(({ id, status }) => status === 'active' && !awaitsClaims(tx.tasks.get(id)));
    return inFlight ? undefined : { task: refused, failure: refused.refused };
  }
  const reserved = { usd: 0, tokens: 0, calls: 0 };
  const reserve = (worst: WorstCase): void => {
    reserved.usd += worst.usd ?? 0;
    reserved.tokens += totalTokens(worst.tokens);
    reserved.calls++;
  };
  for (const call of calls) if (call.status === 'active' && call.reserved) reserve(call.reserved);

  for (const task of calls) {
    if (task.status !== 'held' || task.command.type !== 'model') continue;
    const { request } = task.command;
    const batched = tx.run.batch === true && tx.models?.takesBatches(request.model) === true;
    const worst = worstCase(request, tx.prices, batched ? BATCH_FACTOR : 1);
    const failure = doesNotFit(tx, request, worst, reserved);
    if (failure) return reserved.calls === 0 ? { task, failure } : undefined;
    reserve(worst);
    claimSpend(tx, release(tx, task, worst, batched), quotas);
  }
  return undefined;
}

function doesNotFit(
  { run: { limits, usage }, prices, shared }: Transaction,
  request: ModelRequest,
  worst: WorstCase,
  reserved: { readonly usd: number; readonly tokens: number },
): Failure | undefined {
  if (limits.modelCalls !== null && usage.modelCalls + 1 > limits.modelCalls) {
    return overBudget('modelCalls', `All ${limits.modelCalls} model calls are used.`);
  }
  const tokens = usage.inputTokens + usage.outputTokens;
  if (limits.tokens !== null && tokens + reserved.tokens + totalTokens(worst.tokens) > limits.tokens) {
    return overBudget(
      'tokens',
      `The next call could take ${totalTokens(worst.tokens)} tokens, and ${tokens} of ${limits.tokens} are used.`,
    );
  }
  if (limits.usd === null && !shared?.spend.length) return undefined;
  const price = priceOf(prices, request.model);
  const option = price && unpricedOption(request, price);
  if (worst.usd === undefined || option) {
    const [limit, name, fix] = shared?.spend.length
      ? ['spend', 'spend', 'Leave it out.']
      : ['usd', 'budget.usd', 'Set that to Infinity.'];
    const message = option
      ? `${option} may cost more than a call reserves, so ${name} cannot be kept. ${fix}`
      : `Model "${request.model}" has no price, so ${name} cannot be kept. Add it to the engine's prices.`;
    return { code: 'budget_exceeded', message, details: { limit } };
  }
  if (limits.usd === null || roundUsd(usage.usd + reserved.usd + worst.usd) <= limits.usd) return undefined;
  return overBudget(
    'usd',
    `The next call could cost $${worst.usd} (maxTokens is ${request.maxTokens}), and $${usage.usd} of $${limits.usd} is spent.`,
  );
}

/** A queued call is counted already, which reserves it under `modelCalls`. Users see it from its launch. */
function release(tx: Transaction, { id }: Task, reserved: WorstCase, batched: boolean): Task {
  const task = tx.tasks.update(id, {
    status: 'active',
    reserved,
    createdAt: tx.now,
    ...(batched && { batch: {} }),
  });
  if (batched) stopTimeout(tx, task);
  tx.run.usage = { ...tx.run.usage, modelCalls: tx.run.usage.modelCalls + 1 };
  if (!task.queued) logCall(tx, task);
  return task;
}

const digests = new WeakMap<object, string>();

/** Logs the request of a task that begins now, if it is a model call. */
export function logCall(tx: Transaction, { id, owner, command, batch }: Task): void {
  if (command.type !== 'model') return;
  const { model, maxTokens, system, schema, messages } = command.request;
  const { logged = 0 } = tx.invocations.get(owner);
  const invocation = tx.invocations.update(owner, { logged: messages.length });
  const prompt =
    logged === 0
      ? { system, schema: schema && memoize(digests, schema, () => digest(schema)), messages }
      : { messages: messages.slice(logged) };
  tx.logStep(invocation, {
    type: 'model.called',
    task: id,
    model,
    maxTokens,
    ...(batch && { batch: true }),
    ...prompt,
  });
}

/** Replaces a call's reservation with what it used. */
export function charge(tx: Transaction, task: Task, result: ModelResult): void {
  const invocation = tx.invocations.get(task.owner);
  const { requestId } = result;
  const spent = { ...spend(tx, task, result), ...(requestId && { requestId }) };
  if (result.type !== 'answer') {
    const { type: reason, message, status, code } = result;
    tx.logStep(invocation, {
      type: 'model.failed',
      reason,
      message,
      status,
      ...(code && { code }),
      ...spent,
    });
    return;
  }
  const { model, content, stop, refusal } = result;
  tx.logStep(invocation, {
    type: 'model.answered',
    model,
    content,
    stop,
    ...(refusal && { refusal }),
    ...spent,
  });
  const { models = [] } = invocation;
  if (!models.includes(model)) tx.invocations.update(invocation.id, { models: [...models, model] });
}

/** A call that was never launched is free. Any other may have completed, so it is charged its whole reservation. */
export function dropCall(tx: Transaction, task: Task): void {
  if (task.queued) {
    tx.run.usage = { ...tx.run.usage, modelCalls: tx.run.usage.modelCalls - 1 };
    return;
  }
  const message = 'The call was cut off before its usage was known.';
  const spent = spend(tx, task);
  tx.logStep(tx.invocations.get(task.owner), {
    type: 'model.failed',
    reason: 'abandoned',
    message,
    ...spent,
  });
}

type Spent = { task: number; tokens: Tokens; usd: number; estimated: boolean; ms: number };

function spend(tx: Transaction, task: Task, result?: ModelResult): Spent {
  if (task.command.type !== 'model' || !task.reserved)
    throw new TypeError(`Task ${task.id} is no model call.`);
  const discount = task.batch ? BATCH_FACTOR : 1;
  const sent = { request: task.command.request, reserved: task.reserved, discount };
  const { tokens, usd, estimated } = chargeFor(sent, result, tx.prices);
  useClaims(tx, task, toUnits(usd));
  const { usage } = tx.run;
  tx.run.usage = {
    modelCalls: usage.modelCalls,
    inputTokens: usage.inputTokens + inputTokens(tokens),
    outputTokens: usage.outputTokens + tokens.output,
    usd: roundUsd(usage.usd + usd),
  };
  return { task: task.id, tokens, usd, estimated, ms: tx.now - task.createdAt };
}
