import type { VNode } from 'preact';
import type { ValueSummary } from '../../../src/check/summary/values.ts';
import { Facts, Section } from '../ui/section.tsx';
import { StateLink } from './state-link.tsx';

const WRITERS = {
  input: 'the input',
  event: 'an event',
  code: 'code',
  model: 'a model',
  person: 'a person',
} as const;

/** Who can write each field of each effect and of the output. */
export function Values({ values }: { values: readonly ValueSummary[] }): VNode | null {
  if (values.length === 0) return null;
  return (
    <Section title="Who can write what leaves">
      <ul class="stack">
        {[...new Set(values.map(({ state }) => state))].map((state) => {
          const rows = values.filter((value) => value.state === state);
          return (
            <li key={state}>
              <p>{state === null ? 'The output' : <StateLink state={state} />}</p>
              <Facts
                rows={Object.fromEntries(
                  rows.map((row) => [row.field || '(all of it)', <Writers row={row} />]),
                )}
              />
            </li>
          );
        })}
      </ul>
    </Section>
  );
}

function Writers({ row: { sources, seen, basis } }: { row: ValueSummary }): VNode {
  return (
    <>
      {sources.map((source) => WRITERS[source]).join(', ') || 'nobody'}
      {seen === 'always' && '; always shown to a gate'}
      <span class="muted">{basis === 'graph' ? ' (proved)' : ' (on samples, not proved)'}</span>{' '}
      {seen === 'not always' && <span class="chip warn">Not always shown to a gate</span>}
    </>
  );
}
