import type { UnseenNote } from '../../../server/unseen/explain.ts';
import type { Data } from '../../core/data.ts';
import { formatDuration } from '../../core/duration.ts';
import {
  type Approval,
  type Ending,
  type Evidence,
  type Outcome,
  placeLabel,
  type Run,
  type RunFailure,
  type Wait,
} from '../../core/run.ts';
import { splitShown } from '../../core/shown.ts';
import { field, labelled } from './table.ts';
import { clip, count, type Line, type Span, styled } from './text.ts';
import { dollars, fromNow, standing, isCutShort, valueLines } from './value.ts';

const OUTCOMES: Record<Outcome, string> = {
  verified: 'evidence covers every model step, and no value left unseen',
  unverified: 'it finished, but no evidence covers all of its work',
  partial: 'it finished, but a failure on the way was not cleared',
  failed: 'it did not do its work',
  incomplete: 'it was stopped before its work was done',
};

function meaningOf({ outcome, unseen }: Run): string {
  if (outcome === 'verified' && unseen === null)
    return 'evidence covers every model step; values were not followed';
  if (outcome === 'unverified' && unseen?.length)
    return 'it finished, but a model-written value left it unseen';
  return outcome ? OUTCOMES[outcome] : '';
}

const ENDINGS: Record<Ending, string> = {
  check: 'a check, a judge or an approval',
  path: 'the end of its path',
  model: 'a model, which said that it was done',
  error: 'an error',
  stopped: 'a limit or a cancellation',
};

const LISTED = 10;

export type Extras = {
  readonly approvals: readonly Approval[];
  readonly unseen: readonly UnseenNote[];
  /** Commands to paste. */
  readonly next: readonly string[];
  /** Long values are not cut. */
  readonly whole?: boolean;
};

export function headline(run: Run): Line {
  const notes = [
    run.tenant ? `  tenant ${run.tenant}` : '',
    run.key === null ? '' : `  key ${run.key}`,
    run.offline ? '  offline' : '',
    run.forkedFrom ? `  fork of ${run.forkedFrom.runId}` : '',
  ];
  return [styled('bold', run.workflow), `  ${run.id}`, styled('dim', notes.join(''))];
}

/** Where a run stands: how it ended and what checked it, or what it waits for. */
export function standingLines(run: Run, { approvals, unseen, next, whole }: Extras, width: number): Line[] {
  const meaning = run.outcome ? `: ${meaningOf(run)}` : '';
  const waits = run.waitingFor.map(waitText);
  const value = (label: string, data: Data): Line[] => field(label, valueLines(data, whole), width);
  const list = (label: string, texts: readonly string[]): Line[] =>
    field(label, whole ? texts : shortened(texts), width);
  return [
    ...labelled(run.outcome ? 'Outcome' : 'Status', [[standing(run), meaning]]).map((line) =>
      clip(line, width),
    ),
    ...field('State', [run.state || '(root)'], width),
    ...field('Labels', run.labels.length > 0 ? [run.labels.join(', ')] : [], width),
    ...field('Ended by', run.ending ? [ENDINGS[run.ending]] : [], width),
    ...field(
      'Error',
      run.error ? [styled('red', `${run.error.code} in ${placeLabel(run.error)}`), run.error.message] : [],
      width,
    ),
    ...list('Evidence', run.evidence.map(evidenceText)),
    ...unseenLines(unseen, width, whole),
    ...list('Failures', run.failures.map(failureText)),
    ...field('Used', [usageText(run)], width),
    ...(run.output === null ? [] : value('Output', run.output)),
    ...list('Waits for', waits),
    ...approvals
      .slice(0, LISTED)
      .flatMap((approval) => approvalLines(approval, approvals.length > 1, width, whole)),
    ...nextLines(next),
  ];
}

/** Commands are never wrapped, so that they can be pasted. */
export function nextLines(commands: readonly string[]): Line[] {
  if (commands.length === 0) return [];
  return [
    '',
    ...labelled(
      'Next',
      commands.slice(0, 2 * LISTED).map((command) => [styled('cyan', command)]),
    ),
  ];
}

function shortened(texts: readonly string[]): readonly string[] {
  return texts.length > LISTED ? [...texts.slice(0, LISTED), `and ${texts.length - LISTED} more`] : texts;
}

function unseenLines(notes: readonly UnseenNote[], width: number, whole = false): Line[] {
  const shown = whole ? notes : notes.slice(0, LISTED);
  const texts = shown.flatMap(({ what, misses, advice }) => [styled('yellow', what), ...misses, advice]);
  const rest = notes.length - shown.length;
  return field('Unseen', rest > 0 ? [...texts, `and ${rest} more`] : texts, width);
}

function failureText(failure: RunFailure): string {
  return `${failure.code} in ${placeLabel(failure)}${failure.cleared ? ' (cleared)' : ''}: ${failure.message}`;
}

const OVERRULES = 'Approving overrules the failed gates among these, except a rejection at another approval.';
const CUT_SHORT = 'Approving vouches for all of this value. keelson show --verbose prints the rest.';

function forkLines({ forkedFrom, forkedBy, repeatEffects }: Approval): Span[] {
  if (!forkedFrom) return [];
  const origin = `of run ${forkedFrom.runId}${forkedBy === undefined ? '' : `, made by ${forkedBy}`}`;
  const warning = 'It may repeat irreversible effects: what was paid or sent may be paid or sent again.';
  return repeatEffects ? [origin, styled('yellow', warning)] : [origin];
}

export function approvalLines(approval: Approval, named: boolean, width: number, whole = false): Line[] {
  const { id, why, covers, editable, modelWritten, signedBy, edited } = approval;
  const { value, background } = splitShown(approval);
  const lines = (data: Data): Span[] => [
    ...valueLines(data, whole),
    ...(!whole && isCutShort(data) ? [styled('yellow', CUT_SHORT)] : []),
  ];
  const signed = `${signedBy.length} of ${approval.count}${signedBy.length > 0 ? `: ${signedBy.join(', ')}` : ''}`;
  const failures = approval.failures.map(failureText);
  const written = modelWritten.map((name) => name || 'the value').join(', ');
  return [
    '',
    ...field('Approval', [...(named ? [id] : []), ...(why ? [why] : [])], width),
    ...field('Fork', forkLines(approval), width),
    ...field('Value', lines(value), width),
    ...field('Shows', background ? lines(background) : [], width),
    ...field('Signed', approval.count > 1 ? [signed] : [], width),
    ...field(
      'Edited',
      edited.length > 0 ? [styled('yellow', `${edited.join(', ')}, by a signer`)] : [],
      width,
    ),
    ...field('By a model', written ? [written] : [], width),
    ...field(
      'Despite',
      failures.length > 0 ? [...(whole ? failures : shortened(failures)), styled('yellow', OVERRULES)] : [],
      width,
    ),
    ...field('Allows', covers.length > 0 ? [covers.join(', ')] : [], width),
    ...field('Editable', editable.length > 0 ? [`${editable.join(', ')} (with -F key=value)`] : [], width),
  ];
}

function evidenceText(evidence: Evidence): string {
  const by = evidence.by ? ` by ${evidence.by}` : '';
  const what = evidence.kind === 'approval' ? 'approved' : `${evidence.kind} passed`;
  return `${what}${by} in ${placeLabel(evidence)}`;
}

function usageText({ usage, budget: { limits, used } }: Run): string {
  const work = [count(used.steps, 'step'), formatDuration(used.time)];
  if (usage.modelCalls === 0) return [...work, 'no model calls'].join(' · ');
  const tokens = `${count(usage.inputTokens, 'token')} in, ${usage.outputTokens.toLocaleString('en-US')} out`;
  const cost = `${dollars(usage.usd)}${limits.usd === null ? '' : ` of ${dollars(limits.usd)}`}`;
  return [...work, count(usage.modelCalls, 'model call'), tokens, cost].join(' · ');
}

function waitText(wait: Wait): string {
  switch (wait.type) {
    case 'approval':
      return `an approval in ${placeLabel(wait)}${wait.expiresAt ? `, which expires ${fromNow(wait.expiresAt)}` : ''}`;
    case 'event':
      return `the event ${wait.event}`;
    case 'timer':
      if (wait.batch) return `a batch in ${placeLabel(wait)}, next poll ${fromNow(wait.at)}`;
      return `${wait.retry ? 'another attempt' : 'a timer'} in ${placeLabel(wait)}, due ${fromNow(wait.at)}`;
    case 'settlement':
      return `a person to find out whether ${wait.step} was applied (idempotency key ${wait.idempotencyKey})`;
    case 'turn':
      if (!wait.for) return 'its turn: other runs with its concurrency key go first';
      return `other runs, which hold ${wait.for === 'once' ? 'its once key' : 'what is left of spend'}, in ${placeLabel(wait)}`;
    case 'migration':
      return `a migration: ${wait.reason}`;
  }
}
