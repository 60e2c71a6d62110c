import { type Data, editedFields, isRecord, own } from '../../core/data.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Entry, StepPlace } from '../../core/log.ts';
import type { Part } from '../../core/model.ts';
import { placeLabel } from '../../core/run.ts';
import {
  type Invocation,
  type InvocationEntry,
  isContainer,
  isAutomatic,
  LogReader,
} from '../../history/invocations.ts';
import type { Beat } from './beat.ts';
import { count } from './text.ts';
import { dollars, valueLines } from './value.ts';

/** Turns a log into beats, an entry at a time, so that a stored run and a live one read the same. */
export class Story {
  readonly #verbose: boolean;
  readonly #reader = new LogReader({ keeps: false });

  constructor(verbose = false) {
    this.#verbose = verbose;
  }

  /** The steps that have started and not ended. */
  get active(): string[] {
    return this.#reader.open.map(placeLabel);
  }

  tell(entry: Entry): Beat | undefined {
    const told = 'invocation' in entry ? this.#tellStep(entry) : this.#tellRun(entry);
    return told && { at: entry.at, place: '', kind: '', ...told };
  }

  #tellRun(entry: Exclude<Entry, StepPlace>): Told | undefined {
    this.#reader.read(entry);
    const by = 'by' in entry && entry.by ? ` by ${entry.by}` : '';
    switch (entry.type) {
      case 'run.started':
        return told(
          'moved',
          `started${by}${entry.offline ? ', offline' : entry.batch ? ', with batches' : ''}`,
        );
      case 'run.forked':
        return told(
          'moved',
          `forked${by} from ${entry.from.runId}, at ${placeLabel(entry.from)}`,
          'What is above happened in that run, and was not done again.',
          entry.replaced && `The output of ${placeLabel(entry.from)} was given by hand.`,
          entry.repeatEffects && 'It may repeat irreversible effects.',
        );
      case 'run.cancelled':
        return told('trouble', `cancelled${by}${entry.force ? ', by force' : ''}`, entry.reason);
      case 'run.admitted':
        return told('moved', 'got its turn');
      case 'labels.failed':
        return told('trouble', 'labels failed', entry.message);
      case 'run.retried':
        return told('moved', `retried${by}`);
      case 'run.stranded':
        return told('trouble', 'no longer fits its workflow', entry.reason);
      case 'run.upgraded':
        return told(
          'moved',
          entry.migrated ? `migrated to version ${entry.version}` : 'went on under new code',
        );
      case 'approval.repeated': {
        const verb = entry.decision === 'approve' ? 'approved' : 'rejected';
        return told('aside', `${verb} again${by}, after ${entry.id} was decided`, entry.comment);
      }
      case 'event.received':
      case 'event.emitted': {
        const { type, ...payload } = isRecord(entry.event) ? entry.event : { type: '' };
        const verb = entry.type === 'event.received' ? 'received' : 'emitted';
        const details = Object.keys(payload).length > 0 ? valueLines(payload, this.#verbose) : [];
        return told('moved', `${verb} ${typeof type === 'string' ? type : 'an event'}${by}`, ...details);
      }
      case 'transition': {
        // A step's own line already shows where its result led.
        if (!this.#verbose && /^xstate\.(init|done|error)/.test(entry.event)) return undefined;
        const states = entry.states.map((state) => placeLabel({ ...entry, state: entry.scope + state }));
        const cause =
          entry.cause === 'timer' || entry.event.startsWith('xstate.after.') ? 'a timer fired: ' : '';
        return told(cause ? 'moved' : 'aside', `${cause}now in ${states.join(', ')}`);
      }
      case 'run.ended':
        return undefined;
    }
  }

  #tellStep(entry: InvocationEntry): Told | undefined {
    const asked = this.#reader.get(entry.invocation)?.asked;
    const invocation = this.#reader.read(entry);
    const step =
      tellStep(entry, invocation, asked, this.#verbose) ?? (this.#verbose ? tellDetail(entry) : undefined);
    return step && { ...step, place: placeLabel(entry), kind: invocation.kind };
  }
}

type Told = Pick<Beat, 'mark' | 'facts' | 'details'> & Partial<Beat>;

function told(mark: Beat['mark'], fact: string, ...details: (string | null | undefined)[]): Told {
  return { mark, facts: [fact], details: details.filter((text): text is string => Boolean(text)) };
}

/** What the person changed before approving. */
function editLines(asked: Data, approved: Data, verbose: boolean): string[] {
  if (!isRecord(asked) || !isRecord(approved)) return [];
  const shown = (value: Data): string =>
    valueLines(isRecord(value) ? JSON.stringify(value) : value, verbose).join('');
  return editedFields(asked, approved).map(
    (field) => `changed ${field}: ${shown(own(asked, field))} → ${shown(approved[field])}`,
  );
}

/** `asked` is the value that a person was asked to approve before this entry. */
function tellStep(
  entry: InvocationEntry,
  invocation: Invocation,
  asked: Data,
  verbose: boolean,
): Told | undefined {
  switch (entry.type) {
    case 'step.finished': {
      const isAuto = invocation.traits.gate === 'approval' && isAutomatic(entry.output);
      const facts = [
        ...spent(entry.ms, invocation),
        ...(isAuto ? ['approved by its rule, not a person'] : []),
      ];
      return { mark: 'done', facts, details: verbose ? valueLines(entry.output, true) : [] };
    }
    case 'step.failed':
      return {
        mark: 'failed',
        facts: [entry.error.code, ...spent(entry.ms, invocation)],
        details: [entry.error.message],
      };
    case 'step.stopped':
      return told('aside', 'stopped before it finished');
    case 'step.retrying': {
      const pause = formatDuration(Math.max(0, Date.parse(entry.retryAt) - Date.parse(entry.at)));
      return told('trouble', `${entry.error.code}; tries again in ${pause}`, entry.error.message);
    }
    case 'step.fallback':
      return told('trouble', `${entry.error.code}; falls back`, entry.error.message);
    case 'step.interrupted':
      return told('trouble', entry.crashed ? 'cut off by a crash' : 'cut off by a shutdown');
    case 'step.note': {
      const lines = entry.data === undefined || entry.data === null ? [] : valueLines(entry.data, verbose);
      return verbose ? told('aside', entry.note, ...lines) : { mark: 'aside', facts: [entry.note, ...lines] };
    }
    case 'approval.requested':
      return told('asked', 'asked a person', ...editLines(asked, entry.input, verbose));
    case 'approval.signed': {
      const edited = entry.replacedBy ? 'edited and ' : '';
      return told(
        'moved',
        `${edited}signed by ${entry.by}, ${entry.signedBy.length} of ${entry.count}`,
        entry.comment,
      );
    }
    case 'approval.decided':
      return told(
        'moved',
        `${entry.decision === 'approve' ? 'approved' : 'rejected'} by ${entry.signedBy?.join(' and ') ?? entry.by}`,
        entry.comment,
        ...editLines(asked, entry.value, verbose),
      );
    case 'effect.uncertain':
      return told('trouble', `may or may not have been applied (${entry.reason})`, entry.error?.message);
    case 'effect.settled':
      return told(
        'moved',
        `settled as ${entry.applied ? '' : 'not '}applied${entry.by ? ` by ${entry.by}` : ''}`,
      );
    case 'effect.late':
      return told('trouble', 'its result came late', entry.error?.message);
    default:
      return undefined;
  }
}

function tellDetail(entry: InvocationEntry): Told | undefined {
  switch (entry.type) {
    case 'step.started':
      return told('aside', 'started', ...valueLines(entry.input, true));
    case 'model.called': {
      const parts = entry.messages.flatMap(({ content }) => content.map(partText));
      return told('aside', `called ${entry.model}`, entry.system, ...parts);
    }
    case 'model.answered':
      return told('aside', `${entry.model} answered (${entry.stop})`, ...entry.content.map(partText));
    case 'model.failed':
      return told('trouble', `the call failed (${entry.status ?? entry.reason})`, entry.message);
    default:
      return undefined;
  }
}

function partText(part: Part): string {
  if (part.type === 'text' || part.type === 'toolResult') return part.text;
  return part.type === 'toolCall' ? `${part.name}(${JSON.stringify(part.input)})` : `(${part.type})`;
}

function spent(ms: number, invocation: Invocation): string[] {
  const { calls, tokens, usd, models, reused } = invocation;
  if (reused) return ['reused from the source'];
  const time = formatDuration(ms);
  // The steps inside have lines of their own.
  if (calls === 0 || isContainer(invocation)) return [time];
  return [
    time,
    dollars(usd),
    ...(calls > 1 ? [count(calls, 'call')] : []),
    count(tokens, 'token'),
    ...models,
  ];
}
