import type { Step } from '../core/step.ts';
import { partsOf, type Scope, type Site, sitesAround } from './scope.ts';

/** An irreversible effect that needs an approval. */
export type Need = {
  readonly site: Site;
  readonly effect: Step;
  /** What an approval may call it: its own name, and those of the children on the way to it. */
  readonly names: readonly string[];
};

export function needsIn(scope: Scope): Need[] {
  return scope.sites.flatMap((site) =>
    partsOf(site.invoke.step)
      .filter(({ traits }) => traits.effect?.irreversible && !traits.effect.unattended)
      .map((effect) => ({ site, effect, names: sitesAround(site).map(({ invoke }) => invoke.name) })),
  );
}

/** The approval in this step that covers the need, if there is one. */
export function approvalFor({ names }: Need, step: Step): Step | undefined {
  return partsOf(step).find(({ traits }) => traits.approval?.covers.some((name) => names.includes(name)));
}

/** The approvals that can serve a need: in its own chart, and in those around it. */
export function approversOf(need: Need): Site[] {
  return sitesAround(need.site).flatMap(({ scope }) =>
    scope.sites.filter(({ invoke }) => approvalFor(need, invoke.step)),
  );
}
