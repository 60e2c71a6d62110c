import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Entry } from '../../../src/core/log.ts';
import type { Run, Wait } from '../../../src/core/run.ts';
import { useMay } from '../api/caller.ts';
import type { States } from '../../../src/core/chart-states.ts';
import { href } from '../route.ts';
import { placeName } from '../ui/format.ts';
import { Section } from '../ui/section.tsx';
import { Notice } from '../ui/states.tsx';
import { When } from '../ui/time.tsx';
import { SettleDialog } from './dialogs.tsx';

const LISTED = 20;

type Props = { run: Run; states: States; entries: readonly Entry[] };

export function Waits({ run, states, entries }: Props): VNode | null {
  const waits = run.waitingFor.filter((wait) => wait.type !== 'event');
  const events = run.waitingFor.flatMap((wait) => (wait.type === 'event' ? wait.event : []));
  if (run.waitingFor.length === 0) return null;
  return (
    <Section title="Waiting for">
      {waits.slice(0, LISTED).map((wait, index) => (
        <Waiting
          key={'id' in wait ? wait.id : index}
          wait={wait}
          run={run}
          states={states}
          entries={entries}
        />
      ))}
      {waits.length > LISTED && <p class="muted">And {waits.length - LISTED} more.</p>}
      {events.length > 0 && (
        <Notice tone="info" icon="send">
          An event: <code>{events.join(', ')}</code>
        </Notice>
      )}
    </Section>
  );
}

function Waiting({ wait, run, states, entries }: Props & { wait: Exclude<Wait, { type: 'event' }> }): VNode {
  const [settling, setSettling] = useState(false);
  const mayRun = useMay('run');
  const mayApprove = useMay('approve');
  switch (wait.type) {
    case 'approval':
      return (
        <Notice tone="info" icon="approval">
          <p>
            A person’s decision in <strong>{placeName(wait)}</strong>
            {wait.expiresAt && (
              <>
                . It expires <When at={wait.expiresAt} />
              </>
            )}
            .
          </p>
          <a class="button primary" href={href(['approvals', wait.id])}>
            {mayApprove ? 'Review' : 'See the request'}
          </a>
        </Notice>
      );
    case 'timer':
      return (
        <Notice tone="info" icon="clock">
          {wait.batch ? 'A batch in' : wait.retry ? 'Another attempt at' : 'A timer in'}{' '}
          <strong>{placeName(wait)}</strong>, {wait.batch ? 'next poll' : 'due'} <When at={wait.at} />.
        </Notice>
      );
    case 'turn':
      return (
        <Notice tone="info" icon="clock">
          {wait.for === undefined &&
            'Its turn. Runs with the same concurrency key came first, and it goes on when one of them ends.'}
          {wait.for === 'once' && (
            <>
              Another run, which is applying the effect of <strong>{placeName(wait)}</strong> under the same
              once key, or needs settling. This one applies it only if that one turns out not to have.
            </>
          )}
          {wait.for === 'spend' && (
            <>
              Room under a <a href={href(['spend'])}>limit of spend</a>, for the model call in{' '}
              <strong>{placeName(wait)}</strong>. Other runs’ calls have reserved what is left. When they end,
              it goes on if its call still fits.
            </>
          )}
        </Notice>
      );
    case 'migration':
      return <Notice tone="warn">A migration. {wait.reason}</Notice>;
    case 'settlement':
      return (
        <Notice tone="warn">
          <p>
            The effect <strong>{wait.step}</strong> in {placeName(wait)} was cut off, and may or may not have
            been applied.{' '}
            {wait.resumes === 'never'
              ? 'It will not run again, but the run cannot end until someone says which.'
              : 'It will not run again until someone says which.'}
          </p>
          {mayRun && (
            <button type="button" class="button primary" onClick={() => setSettling(true)}>
              Settle
            </button>
          )}
          {settling && (
            <SettleDialog
              run={run}
              wait={wait}
              states={states}
              entries={entries}
              onClose={() => setSettling(false)}
            />
          )}
        </Notice>
      );
  }
}
