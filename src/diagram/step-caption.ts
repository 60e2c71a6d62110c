import type { ChartStep } from '../core/chart.ts';
import { formatDuration } from '../core/duration.ts';
import { type Look, LOOKS } from './looks.ts';

/** What is written about a step. */
export type StepCaption = {
  readonly look: Look;
  /** It runs on each item of a list. */
  readonly many: boolean;
  readonly kind: string;
  readonly details: readonly string[];
};

function lookOf({ fanOut, child, gate, effect, model }: ChartStep): Look {
  if (fanOut) return lookOf(fanOut.each);
  if (child) return 'child';
  if (gate) return gate;
  if (effect) return effect.irreversible ? 'irreversible' : 'effect';
  if (model) return model.loops ? 'agent' : 'model';
  return 'code';
}

/** `name` is left out where it would only repeat the state's. */
export function stepCaption(step: ChartStep, name: string | undefined): StepCaption {
  const look = lookOf(step);
  const kind = [LOOKS[look].label, name].filter(Boolean).join(' · ');
  return { look, many: step.fanOut !== undefined, kind, details: detailsOf(step) };
}

export function fanOutLabel({ max, tolerate }: NonNullable<ChartStep['fanOut']>): string {
  return `each of up to ${max}${tolerate ? `, ${tolerate >= max ? 'any' : tolerate} may fail` : ''}`;
}

function isIrreversible({ effect, fanOut, child }: ChartStep): boolean {
  const inner = child?.states.flatMap(({ invokes }) => invokes.map(({ step }) => step)) ?? [];
  return effect?.irreversible ?? (fanOut ? [fanOut.each] : inner).some(isIrreversible);
}

function detailsOf(step: ChartStep): string[] {
  const { fanOut, model, approval, effect, fallback, maxVisits, child } = step;
  const tools = model?.tools.length ?? 0;
  const facts = [
    tools > 0 && `${tools} ${tools === 1 ? 'tool' : 'tools'}`,
    model?.until && 'until checked',
    approval?.auto && 'may be automatic',
    approval?.expires !== undefined && `expires in ${formatDuration(approval.expires)}`,
    effect?.unattended && 'unattended',
    // A closed child must not hide what a reviewer most needs to see.
    child && isIrreversible(step) && 'has an irreversible effect',
    fallback && `falls back to ${fallback.model?.name ?? LOOKS[lookOf(fallback)].label.toLowerCase()}`,
    maxVisits !== undefined && `at most ${maxVisits}×`,
  ];
  return [
    ...(fanOut ? [fanOutLabel(fanOut), ...detailsOf(fanOut.each)] : []),
    model?.name ?? '',
    facts.filter(Boolean).join(' · '),
  ].filter(Boolean);
}
