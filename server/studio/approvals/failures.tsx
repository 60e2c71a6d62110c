import type { VNode } from 'preact';
import type { RunFailure } from '../../../src/core/run.ts';
import { count, placeName, words } from '../ui/format.ts';
import { Fold } from '../ui/section.tsx';
import { Notice } from '../ui/states.tsx';
import { Text } from '../ui/value.tsx';

const LISTED = 10;

type Props = { failures: readonly RunFailure[] };

/** What had gone wrong in the run when the person was asked. */
export function Failures({ failures }: Props): VNode | null {
  if (failures.length === 0) return null;
  return (
    <section class="card stack tight">
      <h2>What went wrong before this</h2>
      <FailureList failures={failures.slice(0, LISTED)} />
      {failures.length > LISTED && (
        <Fold summary={`${failures.length - LISTED} more`}>
          <FailureList failures={failures.slice(LISTED)} />
        </Fold>
      )}
      <Overruling failures={failures} />
    </section>
  );
}

function FailureList({ failures }: Props): VNode {
  return (
    <ul class="stack tight">
      {failures.map((failure) => (
        <li>
          <strong>{words(placeName(failure))}</strong>
          <Text text={failure.message} />
        </li>
      ))}
    </ul>
  );
}

export function Overruling({ failures }: Props): VNode | null {
  if (failures.length === 0) return null;
  const rejections = failures.filter(({ code }) => code === 'approval_rejected').length;
  return (
    <Notice tone="warn">
      <strong>Approving goes ahead despite {count(failures.length, 'failure')}.</strong>
      {rejections < failures.length && ' It overrules any failed check or review that is listed.'}
      {rejections > 0 && ' It does not overrule a rejection that was given at another step.'}
    </Notice>
  );
}
