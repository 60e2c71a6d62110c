import type { ComponentChildren, VNode } from 'preact';
import type { Entry } from '../../../src/core/log.ts';
import type { Evidence, Place, Run } from '../../../src/core/run.ts';
import { hrefWith } from '../route.ts';
import { placeName } from '../ui/format.ts';
import { Icon, LookIcon } from '../ui/icon.tsx';
import { Facts, Fold, Section } from '../ui/section.tsx';
import { ValueSection, Well } from '../ui/value.tsx';
import { BudgetUsed } from './budget.tsx';
import { type Invocation, lastOf } from '../../../src/history/invocations.ts';
import { UnseenValues } from './unseen.tsx';

const LISTED = 8;

const EVIDENCE: Readonly<Record<Evidence['kind'], string>> = {
  check: 'Check passed',
  until: 'The agent’s check passed',
  judge: 'Judge passed',
  approval: 'Approved',
};

type Props = {
  run: Run;
  entries: readonly Entry[];
  invocations: readonly Invocation[];
  speech: ReadonlyMap<number, string>;
};

export function Summary({ run, entries, invocations, speech }: Props): VNode {
  const speaking = invocations.filter(({ id, status }) => status === 'running' && speech.has(id));
  return (
    <>
      {speaking.slice(0, 3).map((invocation) => (
        <Section key={invocation.id} title={`${placeName(invocation)} is answering`}>
          <p class="well text speech">{speech.get(invocation.id)?.slice(-400)}</p>
        </Section>
      ))}
      <UnseenValues run={run} entries={entries} />
      <EvidenceList run={run} invocations={invocations} />
      <Failures run={run} invocations={invocations} />
      <BudgetUsed budget={run.budget} />
      {run.output !== null && <ValueSection title="Output" value={run.output} />}
      <ValueSection title="Input" value={run.input} />
      <Section title="Stored state">
        <Facts
          rows={{ Key: run.key, Tenant: run.tenant, Labels: run.labels.join(', '), Version: run.version }}
        />
        <Fold summary="Context">
          <Well value={run.context} />
        </Fold>
      </Section>
    </>
  );
}

/** A link to the latest invocation at `place` that has an entry of this type. */
function InvocationLink(props: {
  place: Place;
  type: 'evidence' | 'step.failed';
  invocations: readonly Invocation[];
  children: ComponentChildren;
}): VNode {
  const { place, type, invocations, children } = props;
  const invocation = invocations.findLast(
    (each) => each.state === place.state && placeName(each) === placeName(place) && lastOf(each, type),
  );
  return (
    <a class="pick" href={hrefWith({ step: invocation?.id })}>
      {children}
    </a>
  );
}

/** The first few of a list, and the rest when asked for. */
function Picks<Item>({ items, row }: { items: readonly Item[]; row: (item: Item) => VNode }): VNode {
  const list = (part: readonly Item[]): VNode => (
    <ul class="picks">
      {part.map((item) => (
        <li>{row(item)}</li>
      ))}
    </ul>
  );
  return (
    <>
      {list(items.slice(0, LISTED))}
      {items.length > LISTED && (
        <Fold summary={`${items.length - LISTED} more`}>{list(items.slice(LISTED))}</Fold>
      )}
    </>
  );
}

function EvidenceList({ run, invocations }: Pick<Props, 'run' | 'invocations'>): VNode {
  const row = (evidence: Evidence): VNode => (
    <InvocationLink place={evidence} type="evidence" invocations={invocations}>
      <LookIcon look={evidence.kind === 'until' ? 'check' : evidence.kind} />
      <span class="name">{placeName(evidence)}</span>
      <span class="muted">
        {EVIDENCE[evidence.kind]}
        {evidence.by && ` by ${evidence.by}`}
      </span>
    </InvocationLink>
  );
  return (
    <Section title="Evidence">
      {run.evidence.length > 0 ? (
        <Picks items={run.evidence} row={row} />
      ) : (
        <p class="muted">None. Only a passed check, a judge or a person’s approval counts.</p>
      )}
      {run.outcome === 'unverified' && run.evidence.length > 0 && (
        <p class="muted">
          {run.unseen?.length
            ? 'This does not cover the unseen values.'
            : 'This does not cover every model step.'}
        </p>
      )}
      {run.unseen === null && (
        <p class="muted">
          An earlier Keelson began or advanced this run, so the values that its models wrote were not
          followed.
        </p>
      )}
    </Section>
  );
}

function Failures({ run, invocations }: Pick<Props, 'run' | 'invocations'>): VNode | null {
  if (run.failures.length === 0) return null;
  return (
    <Section title="Failures along the way">
      <Picks
        items={run.failures}
        row={(failure) => (
          <InvocationLink place={failure} type="step.failed" invocations={invocations}>
            <Icon
              name={failure.cleared ? 'retry' : 'failed'}
              colour={failure.cleared ? undefined : 'var(--bad)'}
            />
            <span class="name">{placeName(failure)}</span>
            <span class="muted">{failure.cleared ? 'Made good' : 'Not made good'}</span>
            <span class="under muted clamp">
              {failure.code}: {failure.message}
            </span>
          </InvocationLink>
        )}
      />
    </Section>
  );
}
