import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import type { Failure } from '../../core/failure.ts';
import type { Result } from '../../core/step.ts';
import { inputsForUnstarted } from '../../kernel/unstarted.ts';
import { isWork } from '../../kernel/view.ts';
import { diff, patch } from '../../patch/index.ts';
import { isBehind, runNotFound } from '../requests.ts';
import { type Base, Edit, type Sealed } from './edit.ts';
import type { Host } from './host.ts';
import { decodeInput } from './inputs.ts';
import { STATE_TOO_LARGE, valueTooLarge } from './packing.ts';
import type { Advanced, News, Refused, Request } from './protocol.ts';

type Draft = { readonly reply: Advanced; readonly edit: Edit; readonly sealed?: Sealed };

/** Gives the kernel as much of the news as fits into one revision. It throws if another worker must do that. */
export function advanceRun(host: Host, base: Base, news: readonly News[], idle: boolean): Draft {
  const { run } = base.doc;
  const workflow = host.catalog.get(run.workflow);
  if (run.version > workflow.version && news.some(({ type }) => type !== 'request')) {
    throw new Error(`Run ${run.id} needs a worker with version ${run.version} of "${run.workflow}".`);
  }
  const attempt = (apply: (edit: Edit) => (KeelsonError | undefined)[]): Draft => {
    const edit = new Edit(host, workflow, base);
    const refusals = apply(edit).map((error) => (error ? toRefused(error) : null));
    const sealed = edit.seal();
    const unbegun = news
      .slice(0, refusals.length)
      .flatMap((each) => (each.type === 'unbegun' ? each.task : []));
    // A task that was put on hold and released again within this revision is among its launches already.
    const started = new Set(sealed?.commit.start.map(({ task }) => task));
    const again = edit.launches(unbegun, 0).filter(({ task }) => !started.has(task));
    return {
      edit,
      sealed,
      reply: { type: 'advanced', refusals, again, wake: edit.wake, commit: sealed?.commit },
    };
  };
  const fits = ({ sealed }: Draft): boolean => sealed?.fits !== false;

  let draft = attempt((edit) => takeAll(host, edit, news, idle));
  while (!fits(draft) && draft.reply.refusals.length > 1) {
    const half = news.slice(0, Math.floor(draft.reply.refusals.length / 2));
    draft = attempt((edit) => takeAll(host, edit, half, idle));
  }
  const [first] = news;
  if (fits(draft) || !first) return draft;

  const failure = STATE_TOO_LARGE;
  if (first.type === 'request') return attempt(() => [new KeelsonError(failure.code, failure.message)]);
  // An effect's result is recorded all the same, if it fits by itself.
  draft = attempt((edit) => [edit.take({ type: 'halt', failure }) ?? take(host, edit, first, idle)]);
  if (fits(draft)) return draft;
  return attempt((edit) => [halt(edit, failure, 'task' in first ? first.task : undefined)]);
}

function takeAll(host: Host, edit: Edit, news: readonly News[], idle: boolean): (KeelsonError | undefined)[] {
  const refusals: (KeelsonError | undefined)[] = [];
  for (const each of news) {
    // Together, or the first would let the others time out.
    if (each.type === 'lost') interrupt(edit, news, each.crashed);
    refusals.push(take(host, edit, each, idle));
    // `onEnd` is told of this revision, so a retry must not share it.
    if (edit.ended) break;
  }
  return refusals;
}

function interrupt(edit: Edit, news: readonly News[], crashed: boolean): void {
  const lost = news.flatMap((each) => (each.type === 'lost' && each.crashed === crashed ? each.task : []));
  const tasks = lost.filter((id) => edit.run?.tasks[id] && isWork(edit.run.tasks[id]));
  if (tasks.length > 0) edit.take({ type: 'interrupted', tasks, crashed });
}

/** Gives a refusal only for a request: nobody waits to hear that other news came too late. */
function take(host: Host, edit: Edit, news: News, idle: boolean): KeelsonError | undefined {
  switch (news.type) {
    case 'request':
      return takeRequest(host, edit, news);
    case 'result': {
      // The step's activity wrote it from a `Result`.
      const result = patch(undefined, news.result) as Result;
      const refused = edit.take({ type: 'result', task: news.task, result }, Math.min(news.at, host.now()));
      // If the task is still wanted, it counts as lost.
      if (refused) interrupt(edit, [{ type: 'lost', task: news.task, crashed: true }], true);
      break;
    }
    case 'oversized':
      if (edit.run?.tasks[news.task]) halt(edit, valueTooLarge("A step's result", news.bytes), news.task);
      break;
    case 'lost':
      interrupt(edit, [news], news.crashed);
      break;
    case 'unbegun':
      for (const input of edit.run ? inputsForUnstarted(edit.run, news.task, 'Temporal', idle) : [])
        edit.take(input);
      break;
    case 'full':
      halt(edit, STATE_TOO_LARGE);
      break;
    case 'cancelled':
      edit.take({ type: 'cancel', by: 'Temporal' });
      break;
    case 'tick':
      edit.take({ type: 'tick' });
  }
  return undefined;
}

function takeRequest(host: Host, edit: Edit, { runId, input, expires }: Request): KeelsonError | undefined {
  // A key that was freed and used again has the same Temporal workflow id.
  if (runId !== edit.run?.id) return runNotFound(runId);
  if (Date.now() > expires) {
    const message = `The request to run ${runId} reached a worker too late, and was not applied. Try again, and check that the hosts' clocks agree.`;
    return new KeelsonError('store_unavailable', message);
  }
  try {
    const refusal = edit.take(decodeInput(input));
    if (refusal && isBehind(host.catalog.get(edit.run.workflow), edit.run)) edit.take({ type: 'tick' });
    return refusal;
  } catch (cause) {
    if (isKeelsonError(cause)) return cause;
    host.report('An input could not be applied', cause, { runId });
    return new KeelsonError('internal', `Run ${runId} could not be advanced: ${messageOf(cause)}`);
  }
}

/** A stopped run waits for its effects, so the task whose result cannot be kept ends with the failure. */
function halt(edit: Edit, failure: Failure, task?: number): undefined {
  edit.take({ type: 'halt', failure });
  if (task === undefined) return;
  const message = `it returned, so it may have been applied, but its result was not kept. ${failure.message}`;
  edit.take({ type: 'result', task, result: { type: 'failure', failure: { ...failure, message } } });
}

function toRefused({ code, message, details }: KeelsonError): Refused {
  return { code, message, details: diff(undefined, details) };
}
