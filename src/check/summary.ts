import type { Limits } from '../core/budget.ts';
import type { Workflow } from '../core/workflow.ts';
import { nameOf } from './report.ts';
import { partsOf, rootScope, type Site } from './scope.ts';
import { type EndingSummary, summarizeEndings } from './summary/endings.ts';
import { type Ceiling, type EngineTerms, mostModelCalls, mostUsd } from './summary/most.ts';
import { type Observed, summarizeValues, type ValueSummary } from './summary/values.ts';

/** Who does a step's work: code, one model call, a model in a loop, or a person. */
type Autonomy = 'code' | 'model' | 'agent' | 'person';

export type StepSummary = {
  readonly state: string;
  readonly step: string;
  readonly kind: string;
  /** The most that any part of it has. A child's steps are listed after it, each with its own. */
  readonly autonomy: Autonomy;
  readonly why: string | null;
  readonly model: string | null;
  readonly tools: readonly { readonly name: string; readonly access: 'read' | 'write' | 'propose' }[];
  readonly effect: 'reversible' | 'irreversible' | null;
};

/** What a reviewer wants to know before a workflow may run. It is plain JSON. */
export type Summary = {
  readonly steps: readonly StepSummary[];
  readonly endings: readonly EndingSummary[];
  /** Who can write each field of each effect and of the output, and whether a gate sees it first. */
  readonly values: readonly ValueSummary[];
  /** The irreversible effects that run with no approval, and their stated reasons. */
  readonly unattended: readonly { readonly state: string; readonly step: string; readonly reason: string }[];
  /** For one run with all its children, crashes aside. */
  readonly modelCalls: Ceiling;
  readonly usd: Ceiling;
  readonly budget: Limits;
};

export function summarize(workflow: Workflow, engine: EngineTerms, observed?: readonly Observed[]): Summary {
  const root = rootScope(workflow);
  const withChildren = (site: Site): Site[] => [
    site,
    ...site.children.flatMap((child) => child.sites.flatMap(withChildren)),
  ];
  const sites = root.sites.flatMap(withChildren);
  return {
    steps: sites.map(summarizeStep),
    endings: summarizeEndings(root),
    values: summarizeValues(workflow, observed),
    unattended: sites.flatMap(({ scope, state, invoke }) =>
      partsOf(invoke.step).flatMap(({ traits: { effect } }) =>
        effect?.irreversible && effect.unattended
          ? { state: nameOf(scope, state), step: invoke.name, reason: effect.unattended }
          : [],
      ),
    ),
    modelCalls: mostModelCalls(root, engine),
    usd: mostUsd(root, engine),
    budget: workflow.limits,
  };
}

function summarizeStep({ scope, state, invoke }: Site): StepSummary {
  const parts = partsOf(invoke.step).map(({ traits }) => traits);
  const models = parts.flatMap(({ model }) => model ?? []);
  const effect = parts.find((part) => part.effect)?.effect;
  let autonomy: Autonomy = parts.some(({ approval }) => approval) ? 'person' : 'code';
  if (models.length > 0) autonomy = models.some(({ loops }) => loops) ? 'agent' : 'model';
  return {
    state: nameOf(scope, state),
    step: invoke.name,
    kind: invoke.step.traits.kind,
    autonomy,
    why: parts.find(({ why }) => why)?.why ?? null,
    model: models[0]?.name ?? null,
    tools: models.flatMap(({ tools }) => tools),
    effect: effect ? (effect.irreversible ? 'irreversible' : 'reversible') : null,
  };
}
