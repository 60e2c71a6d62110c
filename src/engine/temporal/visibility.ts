import { stepsIn } from '../../core/chart.ts';
import { digest } from '../../core/digest.ts';
import type { RunSummary } from '../../core/run.ts';
import { type StoredSummary, toCurrentSummary } from '../../core/stored.ts';
import type { Workflow } from '../../core/workflow.ts';
import { listed } from '../../kernel/view.ts';
import { diff, patch } from '../../patch/index.ts';
import type { Document } from './document.ts';
import type { Listing } from './protocol.ts';

const MAX_SUMMARY = 16_000;
// Temporal takes 2 KB for one search attribute, and its SQL stores 255 characters for a keyword.
const MAX_TAG_BYTES = 1800;
const MAX_STATE = 200;
const PROGRESS_MS = 10_000;

/** Replaces the state tags of a run that has too many. */
export const MANY_STATES = 'states:many';
export const MANY_LABELS = 'labels:many';
/** The run has approvals that were asked at different times. */
export const SEVERAL_APPROVALS = 'asks:several';

/** Long or unusual text is replaced by its digest, so that a tag is safe in any query. */
export function tag(
  kind: 'workflow' | 'status' | 'outcome' | 'state' | 'needs' | 'chart' | 'tenant' | 'label',
  text: string,
): string {
  return `${kind}:${/^[\w.-]{1,60}$/.test(text) ? text : digest(text)}`;
}

/** The paths of a run's active states and of their ancestors. */
export function statesWithAncestors({ states }: RunSummary): Set<string> {
  const around = (path: string): string[] =>
    path.split('.').map((_part, index, parts) => parts.slice(0, index + 1).join('.'));
  return new Set(states.flatMap(around));
}

export function listingOf({ run, approvals }: Document): Listing {
  const shown = listed(run);
  const tags = [tag('workflow', run.workflow), tag('status', shown.status), tag('chart', run.chart)];
  if (shown.outcome) tags.push(tag('outcome', shown.outcome));
  for (const type of new Set(shown.waitingFor.map((wait) => wait.type))) tags.push(tag('needs', type));
  const askedAt = approvals[0]?.createdAt;
  if (askedAt !== approvals.at(-1)?.createdAt) tags.push(SEVERAL_APPROVALS);
  if (shown.tenant) tags.push(tag('tenant', shown.tenant));
  const addIfRoom = (more: readonly string[], instead: string): void =>
    void tags.push(...(JSON.stringify([...tags, ...more]).length <= MAX_TAG_BYTES ? more : [instead]));
  addIfRoom(
    shown.labels.map((label) => tag('label', label)),
    MANY_LABELS,
  );
  addIfRoom(
    [...statesWithAncestors(shown)].map((path) => tag('state', path)),
    MANY_STATES,
  );
  const text = diff(undefined, shown);
  return {
    status: shown.status,
    state: shown.state.slice(0, MAX_STATE),
    tags,
    createdAt: run.createdAt,
    askedAt: askedAt === undefined ? null : Date.parse(askedAt),
    summary: text.length <= MAX_SUMMARY ? text : null,
  };
}

/**
 * Updating a listing costs a timer, a workflow task and an upsert, so mere progress can wait. Labels and approvals
 * cannot: `deliver` and the inbox find runs by them. It goes by the workflow and not by the change at hand, because
 * an earlier Keelson cannot replay a history in which the listing's timer was cut short.
 */
export function listingDelayOf(workflow: Workflow): number | undefined {
  const steps = [...workflow.invokes.values()].flatMap(({ step }) => stepsIn(step));
  return workflow.labels || steps.some(({ traits }) => traits.approval) ? undefined : PROGRESS_MS;
}

export function summaryIn(memo: Readonly<Record<string, unknown>> | undefined): RunSummary | undefined {
  // Only `listingOf` writes this memo.
  return typeof memo?.keelson === 'string' && memo.keelson
    ? toCurrentSummary(patch(undefined, memo.keelson) as StoredSummary)
    : undefined;
}
