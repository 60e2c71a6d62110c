import type { VNode } from 'preact';
import type { Entry } from '../../../src/core/log.ts';
import { amend, hrefWith } from '../route.ts';
import { count, dollars, figure, placeName } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Detail, Facts, Section } from '../ui/section.tsx';
import { ValueSection } from '../ui/value.tsx';
import { describe } from './describe.ts';
import type { Invocation } from '../../../src/history/invocations.ts';

type Props = { entry: Entry; invocations: readonly Invocation[]; forked?: Entry };

/** The run as it was at an earlier entry of its log. */
export function Moment({ entry, invocations, forked }: Props): VNode {
  const { seq, at, ...body } = entry;
  const outer = invocations.filter(({ parent }) => !parent);
  const total = (name: 'usd' | 'calls'): number => outer.reduce((sum, each) => sum + each[name], 0);
  return (
    <Detail title="Looking back" icon={<Icon name="clock" />} quiet onClose={() => amend({ at: undefined })}>
      <Section title={`Entry ${figure(seq)}`}>
        <p class="why">{describe(entry, forked)}</p>
        <Facts
          rows={{
            Time: new Date(at).toLocaleString(),
            'Until then': `${count(invocations.length, 'step')}, ${count(total('calls'), 'model call')}, ${dollars(total('usd'))}`,
            Step: 'invocation' in entry && (
              <a href={hrefWith({ step: entry.invocation })}>{placeName(entry)}</a>
            ),
          }}
        />
      </Section>
      <ValueSection title="Recorded" value={body} />
    </Detail>
  );
}
