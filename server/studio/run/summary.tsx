import type { ComponentChildren, VNode } from 'preact';
import type { Entry } from '../../../src/core/log.ts';
import type { Evidence, Run } from '../../../src/core/run.ts';
import { hrefWith } from '../route.ts';
import { placeName } from '../ui/format.ts';
import { Icon, LookIcon } from '../ui/icon.tsx';
import { Facts, Fold, Section } from '../ui/section.tsx';
import { ValueSection, Well } from '../ui/value.tsx';
import { BudgetUsed } from './budget.tsx';
import type { Invocation, InvocationEntry } from '../../../src/history/invocations.ts';
import { forkedIn } from './inherited.tsx';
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
      <EvidenceList run={run} entries={entries} />
      <Failures run={run} entries={entries} />
      <Retries entries={entries} />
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

/** For each place, its latest entry of this type. It is found by entry, since a migration may move an invocation. */
function latestAt(entries: readonly Entry[], type: 'evidence' | 'step.failed'): Map<string, InvocationEntry> {
  return new Map(
    entries.flatMap((entry) => (entry.type === type ? [[placeName(entry), entry] as const] : [])),
  );
}

function InvocationLink({
  entry,
  children,
}: {
  entry?: InvocationEntry;
  children: ComponentChildren;
}): VNode {
  return (
    <a class="pick" href={entry && hrefWith({ step: entry.invocation })}>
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

function EvidenceList({ run, entries }: Pick<Props, 'run' | 'entries'>): VNode {
  const logged = entries.filter((entry) => entry.type === 'evidence');
  const latest = latestAt(entries, 'evidence');
  // A place may have given evidence several times, and in a fork some of it in the source.
  const items = run.evidence.map((evidence, index) => ({
    evidence,
    entry: logged.length === run.evidence.length ? logged[index] : latest.get(placeName(evidence)),
  }));
  const began = forkedIn(entries)?.seq ?? 0;
  const row = ({ evidence, entry }: (typeof items)[number]): VNode => (
    <InvocationLink entry={entry}>
      <LookIcon look={evidence.kind === 'until' ? 'check' : evidence.kind} />
      <span class="name">{placeName(evidence)}</span>
      <span class="muted">
        {EVIDENCE[evidence.kind]}
        {evidence.by && ` by ${evidence.by}`}
        {(entry?.seq ?? Infinity) < began && ', in the source'}
      </span>
    </InvocationLink>
  );
  return (
    <Section title="Evidence">
      {run.evidence.length > 0 ? (
        <Picks items={items} row={row} />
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

function Failures({ run, entries }: Pick<Props, 'run' | 'entries'>): VNode | null {
  if (run.failures.length === 0) return null;
  const latest = latestAt(entries, 'step.failed');
  return (
    <Section title="Failures along the way">
      <Picks
        items={run.failures}
        row={(failure) => (
          <InvocationLink entry={latest.get(placeName(failure))}>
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

/** The errors that had ended the run, before someone retried it. */
function Retries({ entries }: Pick<Props, 'entries'>): VNode | null {
  const turns = entries.filter((entry) => entry.type === 'run.ended' || entry.type === 'run.retried');
  const retries = turns.flatMap((ended, index) => {
    const retried = turns[index + 1];
    return ended.type === 'run.ended' && ended.error && retried?.type === 'run.retried'
      ? { seq: ended.seq, error: ended.error, by: retried.by }
      : [];
  });
  if (retries.length === 0) return null;
  return (
    <Section title="Before it was retried">
      <Picks
        items={retries}
        row={({ seq, error, by }) => (
          <a class="pick" href={hrefWith({ at: seq })}>
            <Icon name="retry" />
            <span class="name">{placeName(error)}</span>
            <span class="muted">Retried{by && ` by ${by}`}</span>
            <span class="under muted clamp">
              {error.code}: {error.message}
            </span>
          </a>
        )}
      />
    </Section>
  );
}
