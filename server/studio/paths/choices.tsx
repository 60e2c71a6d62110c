import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Choice } from '../../../src/explore/types.ts';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Fold, Section } from '../ui/section.tsx';

/** A step may have dozens of sample outputs, which would bury its failures. */
const ALIKE_SHOWN = 3;

const ICONS: Readonly<Record<Choice['type'], IconName>> = {
  output: 'tick',
  error: 'failed',
  auto: 'code',
  approve: 'approval',
  reject: 'close',
  event: 'send',
  time: 'clock',
  cancel: 'incomplete',
};

type Props = { choices: readonly Choice[]; hrefOf: (index: number) => string };

export function Choices({ choices, hrefOf }: Props): VNode {
  const box = useRef<HTMLDivElement>(null);
  // The link that was followed may be gone, and the keyboard must not lose its place.
  useEffect(() => {
    if (document.activeElement === document.body)
      box.current?.querySelector('a')?.focus({ preventScroll: true });
  }, [choices]);

  const groups = new Map<string, VNode[]>();
  for (const [index, choice] of choices.entries()) {
    const kind =
      'step' in choice
        ? JSON.stringify([choice.type, choice.state, choice.item])
        : choice.type === 'event'
          ? choice.event.type
          : choice.type;
    const link = (
      <a class={`choice-${choice.type}`} href={hrefOf(index)}>
        <Icon name={ICONS[choice.type]} />
        {choice.label}
      </a>
    );
    groups.set(kind, [...(groups.get(kind) ?? []), link]);
  }
  return (
    <Section title="What happens next?">
      <p class="muted">You choose each outcome. No model is called, no effect runs and nothing is stored.</p>
      <div class="choices" ref={box}>
        {[...groups].map(([kind, links]) => (
          <div class="choices" key={kind}>
            {links.length <= ALIKE_SHOWN + 1 ? (
              links
            ) : (
              <>
                {links.slice(0, ALIKE_SHOWN)}
                <Fold summary={`${links.length - ALIKE_SHOWN} more like these`}>
                  <div class="choices">{links.slice(ALIKE_SHOWN)}</div>
                </Fold>
              </>
            )}
          </div>
        ))}
      </div>
    </Section>
  );
}
