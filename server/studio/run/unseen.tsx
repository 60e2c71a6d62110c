import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Entry } from '../../../src/core/log.ts';
import type { Run } from '../../../src/core/run.ts';
import { explainUnseen } from '../../unseen/explain.ts';
import { revealed } from '../ui/format.ts';
import { Section } from '../ui/section.tsx';
import { Notice } from '../ui/states.tsx';

/** The model-written values that no gate saw, and what would have covered them. */
export function UnseenValues({ run, entries }: { run: Run; entries: readonly Entry[] }): VNode | null {
  const notes = useMemo(() => explainUnseen(run, entries), [run, entries]);
  if (notes.length === 0) return null;
  return (
    <Section title="Unseen values">
      {notes.map(({ what, misses, advice }) => (
        <Notice tone="warn" icon="question">
          <div class="stack tight">
            <strong>{revealed(what)}</strong>
            {[...misses, advice].map((text) => (
              <p>{revealed(text)}</p>
            ))}
          </div>
        </Notice>
      ))}
    </Section>
  );
}
