import { digest } from '../../core/digest.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Failure } from '../../core/failure.ts';
import type { ModelFailure } from '../../core/model.ts';
import { MAX_PROBES, type Next, type StepEnv } from '../../core/step.ts';
import type { Conversation, Script } from './conversation.ts';
import { detailsOf } from './failures.ts';

/* What a step does while its model is unavailable: its retries, and then, with patience, its probes. */

/** It lasts from a failed call to the next answer. `last` is what the step would fail with. */
export type Outage = { readonly since: number; readonly last: Failure };

type Move = Next<Conversation>;

export const PAUSE_SLOT = 'pause';

const FIRST_PAUSE = 500;
const LONGEST_PAUSE = 60_000;
const LONGEST_RETRY_AFTER = 86_400_000;

export function retry(script: Script, before: Conversation, failure: ModelFailure, env: StepEnv): Move {
  const { message, retryAfter } = failure;
  const last: Failure = { code: 'model_unavailable', message, details: detailsOf(failure) };
  const state = { ...before, outage: { since: before.outage?.since ?? env.now, last } };
  const asked = retryAfter === undefined ? undefined : Math.min(retryAfter, LONGEST_RETRY_AFTER);
  if (state.retries >= script.retries) return probe(script, state, asked ?? 0, env);

  const retries = state.retries + 1;
  const backoff = Math.min(FIRST_PAUSE * 2 ** state.retries, LONGEST_PAUSE);
  const ms = Math.round((asked ?? backoff) * (1 + jitter(env) * (asked === undefined ? 1 : 0.25)));
  const notes = [{ note: 'retry', data: { attempt: retries, of: script.retries, message, ms } }];
  return { ...pause({ ...state, retries }, env.now + ms), notes };
}

function probe(script: Script, state: Conversation & { outage: Outage }, asked: number, env: StepEnv): Move {
  const { outage, probes = 0, retries } = state;
  const patience = env.model?.patience(outage.last);
  const end = outage.since + (patience ?? 0);
  if (probes < MAX_PROBES && env.now + asked < end) {
    const at = Math.max(nextProbe(outage.since, end, MAX_PROBES - probes - 1, env), env.now + asked);
    const notes = probes === 0 ? [{ note: 'patience', data: { ms: end - env.now } }] : [];
    return { ...pause({ ...state, probes: probes + 1 }, at), notes };
  }
  const tried = retries ? ` Gave up after ${retries} ${retries > 1 ? 'retries' : 'retry'}.` : '';
  const waited = ` It was still unavailable after ${formatDuration(env.now - outage.since)}, and patience is ${formatDuration(patience ?? 0)}.`;
  const advice = patience === 0 ? " To wait out an outage, set patience, such as '30m'." : '';
  const message = `${outage.last.message}${patience ? waited : tried + advice}`;
  return resumable(state, { ...outage.last, message });
}

/** The pause that replaces a call, while other runs' calls show that the model is still unavailable. */
export function holdBack({ model }: Script, state: Conversation, env: StepEnv): Move | undefined {
  const { outage, probes = 0 } = state;
  if (!outage || !env.model?.isDown(model, outage.since)) return undefined;
  const end = outage.since + (env.model.patience(outage.last) ?? 0);
  return env.now < end ? pause(state, nextProbe(outage.since, end, MAX_PROBES - probes, env)) : undefined;
}

/** Spreads this probe and `later` more geometrically, so that the delay after an outage is a small part of its length. */
function nextProbe(since: number, end: number, later: number, env: StepEnv): number {
  if (later === 0) return end;
  const elapsed = Math.max(env.now - since, 2000);
  const growth = Math.max(((end - since) / elapsed) ** (1 / (later + 1)) - 1, 0.05);
  return Math.min(env.now + Math.round(Math.max(elapsed * growth, 1000) * (0.5 + jitter(env))), end);
}

/** A failure after which `retry` goes on from this turn. Before any answer it begins again, with a new prompt. */
export function resumable(state: Conversation, { details, ...rest }: Failure): Move {
  const failure = details === undefined ? rest : { ...rest, details };
  if (state.messages.length <= 1) return { type: 'failure', failure };
  return { type: 'failure', failure, resume: { state: afresh(state), slot: PAUSE_SLOT } };
}

/** A `retry` renews the patience of every step that was waiting, and not only of the one that gave up. */
export function sinceRetry(state: Conversation, { model }: StepEnv): Conversation {
  return state.outage && state.outage.since < (model?.retriedAt ?? 0) ? afresh(state) : state;
}

function afresh(state: Conversation): Conversation {
  return { ...state, retries: 0, probes: undefined, outage: undefined };
}

function pause(state: Conversation, at: number): Move {
  return { type: 'continue', state, start: { [PAUSE_SLOT]: { type: 'timer', at } } };
}

/** From 0 to 1. It differs between runs, so that those which failed together do not call again together. */
function jitter({ model, now }: StepEnv): number {
  return Buffer.from(digest([model?.seed, now]), 'base64url').readUInt32BE() / 2 ** 32;
}
