import { type Data, isRecord } from '../../../src/core/data.ts';
import type { Entry } from '../../../src/core/log.ts';
import { placeName } from '../ui/format.ts';

const NOTES: Readonly<Record<string, string>> = {
  batch: 'put its call in a batch',
  'criteria changed': 'asks again, because its criteria have changed',
  patience: 'waits for the outage to end',
  repair: 'asks the model to repair its answer',
  retry: 'will call the model again',
  until: 'ran its check',
  verdicts: 'gave its verdicts',
};

/** An entry of the log, in one line. `forked` is the entry with which the run began, if it is a fork. */
export function describe(entry: Entry, forked?: Entry): string {
  const text = 'invocation' in entry ? `${placeName(entry)} ${happening(entry)}` : happening(entry);
  return forked && entry.seq < forked.seq ? `In the source: ${text}` : text;
}

function named(data: Data, field: string): string {
  const name = isRecord(data) ? data[field] : undefined;
  return typeof name === 'string' ? name : '';
}

/** What happened. For a step's entry, its name goes in front. */
export function happening(entry: Entry): string {
  const by = 'by' in entry && entry.by ? ` by ${entry.by}` : '';
  switch (entry.type) {
    case 'run.started':
      return `Started${by}`;
    case 'run.forked':
      return `Forked${by} from run ${entry.from.runId}, at ${placeName(entry.from)}`;
    case 'run.cancelled':
      return `Cancelled${by}${entry.reason ? `: ${entry.reason}` : ''}`;
    case 'run.retried':
      return `Retried${by}`;
    case 'run.admitted':
      return 'Got its turn';
    case 'labels.failed':
      return entry.message;
    case 'run.stranded':
      return 'No longer fits its workflow';
    case 'run.upgraded':
      return entry.migrated ? `Migrated to version ${entry.version}` : 'Went on under new code';
    case 'run.ended':
      return `Ended: ${entry.outcome}`;
    case 'approval.repeated': {
      const verb = entry.decision === 'approve' ? 'Approved' : 'Rejected';
      return `${verb} again${by}, after it was decided${entry.comment ? `: ${entry.comment}` : ''}`;
    }
    case 'event.received':
      return `${named(entry.event, 'type')} sent${by}`;
    case 'event.emitted':
      return `Emitted ${named(entry.event, 'type')}`;
    case 'transition':
      return `Now in ${entry.states.map((state) => placeName({ state: entry.scope + state, item: entry.item })).join(', ')}`;
    case 'step.started':
      return 'started';
    case 'step.reused':
      return 'takes its result from the source run';
    case 'step.finished':
      return 'finished';
    case 'step.failed':
      return `failed: ${entry.error.code}`;
    case 'step.stopped':
      return 'was stopped';
    case 'step.retrying':
      return `will try again after ${entry.error.code}`;
    case 'step.fallback':
      return `falls back after ${entry.error.code}`;
    case 'step.interrupted':
      return `was cut off by a ${entry.crashed ? 'crash' : 'shutdown'}`;
    case 'step.note':
      return entry.note === 'tool' ? `used ${named(entry.data, 'name')}` : (NOTES[entry.note] ?? entry.note);
    case 'model.called':
      return `called ${entry.model}`;
    case 'model.answered':
      return 'got an answer';
    case 'model.failed':
      return `got no answer (${entry.status ?? entry.reason})`;
    case 'approval.requested':
      return 'asked a person';
    case 'approval.signed':
      return `was ${entry.replacedBy ? 'edited and ' : ''}signed${by}, ${entry.signedBy.length} of ${entry.count}`;
    case 'approval.decided':
      return `was ${entry.decision === 'approve' ? 'approved' : 'rejected'} by ${entry.signedBy?.join(' and ') ?? entry.by}`;
    case 'evidence':
      return 'counts as evidence';
    case 'effect.uncertain':
      return `may or may not have been applied (${entry.error?.message ?? entry.reason})`;
    case 'effect.settled':
      return `was settled as ${entry.applied ? '' : 'not '}applied${by}`;
    case 'effect.late':
      return 'gave its result late';
  }
}
