import { milliseconds } from '../../core/duration.ts';
import { isKeelsonError, messageOf } from '../../core/errors.ts';
import type { ModelCall, ModelRequest, ModelResult } from '../../core/model.ts';
import { routeOf } from '../../core/providers.ts';
import type { ModelsEnv, Reported } from '../../kernel/input.ts';
import { stepOf } from '../../kernel/lookup.ts';
import { labelsOf, placeOf } from '../../kernel/view.ts';
import type { ResolvedTask, TaskIO } from '../execute.ts';
import type { CommonOptions, WithDefaults } from '../options.ts';
import { Batches } from './batches.ts';
import { Outages } from './outages.ts';
import { Written } from './written.ts';

/** Makes an engine's model calls, each through the client that serves its model, and tells the kernel what it learns. */
export class Models implements ModelsEnv {
  readonly patience: number | undefined;
  /** Kept only for steps with `stream`. */
  readonly written = new Written();
  readonly #options: WithDefaults<CommonOptions>;
  readonly #outages: Outages;
  readonly #batches: Batches;

  constructor(options: WithDefaults<CommonOptions>, report: (what: string, error: unknown) => void) {
    this.patience = patienceOf(options);
    this.#options = options;
    this.#outages = new Outages(options.clock);
    this.#batches = new Batches(options.clock, report);
  }

  isDown(model: string, since: number): boolean {
    return this.#outages.isDown(model, since);
  }

  takesBatches(model: string): boolean {
    return routeOf(this.#options, model).client.batches !== undefined;
  }

  /** Call it when the engine begins to close. */
  hurry(): void {
    this.#batches.hurry();
  }

  /** Never rejects. */
  async call(work: ResolvedTask, asked: ModelRequest, io: TaskIO): Promise<Reported> {
    const { invocation, task } = work;
    const { client, prefix, name } = routeOf(this.#options, asked.model);
    const request = prefix ? { ...asked, model: name } : asked;
    const [call, { signal }] = [identityOf(work), io];
    const where = { ...placeOf(invocation), step: invocation.step, invocation: invocation.id, task: task.id };
    const written = isDrafted(work)
      ? this.written.open(work.runId, { type: 'text', ...where }, work.run.seq)
      : undefined;
    const onText = (text: string): void => {
      written?.add(text);
      io.onText?.({ type: 'text', ...where, text });
    };
    const result = task.batch
      ? await this.#batches.advance(client.batches, { id: call.id, request, task, signal })
      : await this.#outages.watch(asked.model, signal, () =>
          attempt(() => client.call(request, { signal, onText, call })),
        );
    written?.close();
    // The model that answered is named as steps name it, or it could be given another provider's price.
    return prefix && result.type === 'answer' ? { ...result, model: prefix + result.model } : result;
  }
}

export function patienceOf({ patience }: Pick<CommonOptions, 'patience'>): number | undefined {
  return patience === undefined
    ? undefined
    : milliseconds(patience, 'createEngine(): patience', 'invalid_config');
}

function isDrafted({ workflow, invocation }: ResolvedTask): boolean {
  try {
    return stepOf(workflow, invocation).traits.stream?.draft !== undefined;
  } catch {
    // A deploy has removed the step. Its call goes ahead, and the kernel judges the result.
    return false;
  }
}

function identityOf({ workflow, runId, run, invocation: { state }, task }: ResolvedTask): ModelCall {
  const id = `${runId}-${task.first ?? task.id}`;
  const [{ tenant }, labels] = [run, labelsOf(run)];
  return {
    id,
    runId,
    workflow: workflow.name,
    state,
    ...(tenant && { tenant }),
    ...(labels.length > 0 && { labels }),
  };
}

/** A `Model` should not throw. A `KeelsonError` means bad configuration, which no retry would fix. */
async function attempt(call: () => Promise<ModelResult>): Promise<ModelResult> {
  try {
    const result = await call();
    if (['answer', 'unavailable', 'rejected'].includes(result?.type)) return result;
    return { type: 'rejected', message: "The model's client gave no ModelResult.", estimated: true };
  } catch (thrown) {
    return { type: isKeelsonError(thrown) ? 'rejected' : 'unavailable', message: messageOf(thrown) };
  }
}
