import type { VNode } from 'preact';
import type { Ending, Run } from '../../../src/core/run.ts';
import { placeName } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { standingOf, STANDINGS } from '../ui/outcome.tsx';
import { Text } from '../ui/value.tsx';

const ENDED_BY: Readonly<Record<Ending, string>> = {
  check: 'a check ended the work',
  path: 'the chart’s path ended the work',
  model: 'a model chose when the work was done',
  error: 'an error ended the work',
  stopped: 'a limit or a person ended the work',
};

/** How a run stands, and what that means. */
export function Verdict({ run }: { run: Run }): VNode {
  const standing = standingOf(run);
  const { word, icon, meaning } = STANDINGS[standing];
  const { error, ending, state } = run;
  return (
    <section class={`verdict ${standing}`}>
      <h2>
        <Icon name={icon} />
        {word}
      </h2>
      <p>
        {meaning}
        {standing === 'verified' && run.unseen && ' No model-written value left it unseen.'}
      </p>
      <p class="muted">
        In <strong>{state}</strong>
        {ending && `; ${ENDED_BY[ending]}`}.
      </p>
      {error && (
        <div class="well">
          <p>
            <code>{error.code}</code> in {placeName(error)}
          </p>
          <Text text={error.message} />
        </div>
      )}
    </section>
  );
}
