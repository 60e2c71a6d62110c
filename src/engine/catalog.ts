import { refusalsOf } from '../check/refusals.ts';
import { stepsIn } from '../core/chart.ts';
import { priceOf, type Prices } from '../core/cost.ts';
import type { WorkflowRef } from '../core/engine.ts';
import { KeelsonError } from '../core/errors.ts';
import { unpricedOption } from '../core/provider-options.ts';
import { type Providers, routeOf } from '../core/providers.ts';
import { checkSpend } from '../core/spend.ts';
import type { Traits } from '../core/step.ts';
import type { Workflow } from '../core/workflow.ts';
import { isMachine, isWorkflow, toWorkflow } from '../workflow/define.ts';
import { refuseZod3 } from '../workflow/zod-version.ts';
import { badOption, type CommonOptions, type WithDefaults } from './options.ts';
import { loadTicks, type Ticks } from './ticks.ts';

type ModelTraits = NonNullable<Traits['model']>;
type Loaded = {
  readonly workflow: Workflow;
  readonly models: readonly ModelTraits[];
  readonly ticks?: Ticks;
};

/** An engine's workflows by name. Validates them on load, and their models before a run starts. */
export class Catalog {
  readonly workflows: readonly Workflow[];
  readonly #byName: ReadonlyMap<string, Loaded>;
  readonly #providers: Providers;
  readonly #prices: Prices;
  readonly #limitsSpend: boolean;

  static async load(options: WithDefaults<CommonOptions>, { proofs = true } = {}): Promise<Catalog> {
    if (!Array.isArray(options.workflows)) throw badOption('workflows must be a list, such as [refund].');
    if (typeof options.model !== 'object') {
      throw badOption("model is a client, such as anthropic(). A model's name is an option of each step.");
    }
    checkProviders(options.providers);
    checkPrices(options.prices);
    checkSpend(options.spend);
    const byName = new Map<string, Loaded>();
    for (const [index, given] of options.workflows.entries()) {
      if (!isWorkflow(given) && !isMachine(given)) {
        throw badOption(`workflows[${index}] must come from workflow() or from XState's createMachine().`);
      }
      const workflow = toWorkflow(given);
      refuseZod3(workflow);
      if (byName.has(workflow.name)) {
        const message = `Two workflows are named "${workflow.name}". Stored runs find theirs by name, so rename one.`;
        throw new KeelsonError('invalid_workflow', message);
      }
      if (proofs) checkProofs(workflow);
      const ticks = workflow.schedule && (await loadTicks(workflow.name, workflow.schedule));
      byName.set(workflow.name, { workflow, models: modelsOf(workflow), ticks });
    }
    return new Catalog(byName, options);
  }

  private constructor(
    byName: ReadonlyMap<string, Loaded>,
    { model, providers, prices, spend = [] }: WithDefaults<CommonOptions>,
  ) {
    this.workflows = [...byName.values()].map(({ workflow }) => workflow);
    this.#byName = byName;
    this.#providers = { model, providers };
    this.#prices = prices;
    this.#limitsSpend = spend.length > 0;
  }

  /** A bare machine goes by the name of the workflow that was made of it, which may be its file's. */
  nameOf(given: WorkflowRef): string {
    if (!isMachine(given)) return typeof given === 'string' ? given : given?.name;
    const made = this.workflows.filter(({ machine }) => machine === given);
    return (made.length === 1 ? made[0]?.name : undefined) ?? given.id;
  }

  find(name: string): Workflow | undefined {
    return this.#byName.get(name)?.workflow;
  }

  get(name: string): Workflow {
    const workflow = this.find(name);
    if (workflow) return workflow;
    const names = [...this.#byName.keys()].join(', ') || 'none';
    const message = `No workflow named ${JSON.stringify(name)} is loaded here. Loaded: ${names}.`;
    throw new KeelsonError('workflow_not_found', message);
  }

  /** When the workflow's schedule ticks, if it has one. */
  ticks(name: string): Ticks | undefined {
    return this.#byName.get(name)?.ticks;
  }

  /** Throws if the workflow's models cannot be called or priced, so that no run starts only to fail. */
  checkModels({ name, limits }: Workflow, batch: unknown = false): void {
    const models = this.#byName.get(name)?.models ?? [];
    const clients = [...new Set(models.map((model) => routeOf(this.#providers, model.name).client))];
    for (const client of clients) client.ready?.();
    if (typeof batch !== 'boolean')
      throw new KeelsonError('invalid_request', `batch must be true or false, not ${JSON.stringify(batch)}.`);
    if (batch && clients.length > 0 && !clients.some((client) => client.batches)) {
      const message = `No model of "${name}" has a client with batches, as anthropic() is. Start it without batch.`;
      throw new KeelsonError('invalid_request', message);
    }
    if (limits.usd === null && !this.#limitsSpend) return;
    for (const model of models) {
      const price = priceOf(this.#prices, model.name);
      const option = price && unpricedOption(model, price);
      if (price && !option) continue;
      const problem = option
        ? `${option} may cost more than a call reserves. Leave it out`
        : `its model "${model.name}" has no price. Add prices: { '${model.name}': { input, output, cacheRead, cacheWrite } }, in dollars for a million tokens`;
      const message = this.#limitsSpend
        ? `Workflow "${name}" is under the engine's spend, but ${problem}.`
        : `Workflow "${name}" has a budget in dollars, but ${problem}, or set budget.usd to Infinity.`;
      throw new KeelsonError('unknown_price', message);
    }
  }
}

function modelsOf(workflow: Workflow): ModelTraits[] {
  const steps = [...workflow.invokes.values()].flatMap(({ step, name }) =>
    stepsIn(step).map((each) => workflow.substitute?.(each, name) ?? each),
  );
  return steps.flatMap(({ traits }) => traits.model ?? []);
}

function checkProofs(workflow: Workflow): void {
  const errors = refusalsOf(workflow);
  if (errors.length === 0) return;
  const lines = errors.map(({ rule, state, message }) => `${rule}${state && ` in "${state}"`}: ${message}`);
  throw new KeelsonError('invalid_workflow', `Workflow "${workflow.name}" cannot run. ${lines.join(' ')}`, {
    details: { findings: errors },
  });
}

function checkProviders(providers: Providers['providers'] = {}): void {
  for (const [prefix, client] of Object.entries(providers)) {
    if (prefix === '' || prefix.includes('/'))
      throw badOption(`a key of providers is a prefix without its slash, such as 'openai', not '${prefix}'.`);
    // Every function has a `call`, and so has the AI SDK's provider.
    if (typeof client !== 'object' || typeof client?.call !== 'function')
      throw badOption(`providers.${prefix} must be a Model. Wrap a provider of the AI SDK in aiSdk().`);
  }
}

/** A rate that is not a number would make every comparison with a budget false. */
function checkPrices(prices: Prices): void {
  for (const [model, price] of Object.entries(prices)) {
    const rates = [price?.input, price?.output, price?.cacheRead ?? 0, price?.cacheWrite ?? 0];
    if (rates.every((rate) => Number.isFinite(rate) && rate >= 0)) continue;
    throw badOption(`prices['${model}'] must be { input, output }, in dollars for a million tokens.`);
  }
}
