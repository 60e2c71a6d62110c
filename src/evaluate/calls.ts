import { priceOf, type Prices } from '../core/cost.ts';
import { digest } from '../core/digest.ts';
import { KeelsonError } from '../core/errors.ts';
import { memoize } from '../core/memoize.ts';
import {
  type Model,
  type ModelCallOptions,
  type ModelRequest,
  type ModelResult,
  NO_TOKENS,
} from '../core/model.ts';
import { unpricedOption } from '../core/provider-options.ts';
import { type Providers, routeOf } from '../core/providers.ts';
import { chargeFor } from '../cost/charge.ts';
import { worstCase } from '../cost/worst-case.ts';
import type { AnswerCache } from './cache.ts';
import { Ledger } from './ledger.ts';

type Options = Providers & {
  readonly prices: Prices;
  readonly usd: number;
  readonly cache: AnswerCache | undefined;
  /** Aborting it, with the cause, ends the evaluation. */
  readonly stop: AbortController;
};

/** The model of one run, and what it has seen of that run's calls. */
type TrialModel = Model & {
  /** How long they took when they were made. */
  ms: number;
  /** One of them had to wait for room in the budget. */
  waited: boolean;
};

/** The cause of a stop, where that is the budget. */
export class OutOfBudget extends Error {}

const NOT_SENT: ModelResult = { type: 'rejected', message: 'The evaluation has stopped.', tokens: NO_TOKENS };

/** Every model call of an evaluation goes through here: to the cache, or else through the budget to its provider. */
export class Calls {
  readonly ledger: Ledger;
  readonly counts = { made: 0, cached: 0 };
  readonly #options: Options;

  constructor(options: Options) {
    this.#options = options;
    this.ledger = new Ledger(options.usd);
  }

  /** `trial` is part of each key, so that trials are separate samples and not one answer read again. */
  modelFor(trial: readonly (string | number)[]): TrialModel {
    const { cache } = this.#options;
    const keysOf = new Map<string, { next: number; readonly failed: number[] }>();
    const model: TrialModel = {
      ms: 0,
      waited: false,
      call: async (request, options) => {
        // Another address, such as a mock's, is another model.
        const asked = digest([request, trial, process.env.ANTHROPIC_BASE_URL]);
        // A run that asks the same twice, in a loop or a vote, gets two answers. A retry takes its failure's place.
        const keys = memoize(keysOf, asked, () => ({ next: 0, failed: [] }));
        const nth = keys.failed.shift() ?? keys.next++;
        const key = `${asked}.${nth}`;
        const kept = cache?.get(key);
        if (kept) this.counts.cached++;
        const { answer, ms } =
          kept ??
          (await this.#send(request, options, model).catch((error: unknown) => {
            keys.failed.push(nth);
            throw error;
          }));
        model.ms += ms;
        if (answer.type !== 'answer') keys.failed.push(nth);
        else if (!kept) this.#orStop(() => cache?.set(key, { answer, ms }));
        return answer;
      },
    };
    return model;
  }

  async #send(
    request: ModelRequest,
    options: ModelCallOptions,
    model: TrialModel,
  ): Promise<{ answer: ModelResult; ms: number }> {
    const { prices, stop } = this.#options;
    const { client, prefix, name } = routeOf(this.#options, request.model);
    this.#orStop(() => {
      client.ready?.();
      this.#checkPrice(request);
    });
    if (stop.signal.aborted) return { answer: NOT_SENT, ms: 0 };

    const reserved = worstCase(request, prices);
    const { usd = 0 } = reserved;
    model.waited ||= !this.ledger.hasRoom(usd);
    if (!(await this.ledger.reserve(usd))) {
      stop.abort(new OutOfBudget(`The next call could cost $${usd}`));
      return { answer: NOT_SENT, ms: 0 };
    }
    const started = performance.now();
    let answer: ModelResult | undefined;
    try {
      if (stop.signal.aborted || options.signal.aborted) answer = NOT_SENT;
      else {
        this.counts.made++;
        answer = await client.call({ ...request, model: name }, options);
        if (answer.type === 'answer') answer = { ...answer, model: prefix + answer.model };
      }
      return { answer, ms: Math.round(performance.now() - started) };
    } finally {
      this.ledger.settle(usd, chargeFor({ request, reserved }, answer, prices).usd);
    }
  }

  #checkPrice(request: ModelRequest): void {
    const price = priceOf(this.#options.prices, request.model);
    const option = price && unpricedOption(request, price);
    if (this.#options.usd === Infinity || (price && !option)) return;
    const problem = option
      ? `${option} may cost more than a call reserves. Leave it out`
      : `The model "${request.model}" has no price. Add it to prices`;
    throw new KeelsonError('unknown_price', `${problem}, or set the evaluation's budget to usd=Infinity.`);
  }

  /** A missing key or price, or a cache that cannot be written, is no fault of a case, and a fallback must not hide it. */
  #orStop(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#options.stop.abort(error);
    }
  }
}
