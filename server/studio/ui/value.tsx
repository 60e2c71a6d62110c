import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Data, isList, isRecord } from '../../../src/core/data.ts';
import { count, figure, revealed } from './format.ts';
import { Fold, Section } from './section.tsx';

const CHARACTERS_SHOWN = 700;
const FIELDS_SHOWN = 20;
const LEVELS_SHOWN = 3;
const CHANGES: Readonly<Record<string, string>> = { '+': 'added', '-': 'removed' };

/** Anyone's text, as text. Unless it must be `whole`, a long one is cut until the rest is asked for. */
export function Text({ text, whole = false }: { text: string; whole?: boolean }): VNode {
  const [all, setAll] = useState(false);
  const cut = !whole && !all && text.length > CHARACTERS_SHOWN * 1.2;
  const shown = revealed(cut ? `${text.slice(0, CHARACTERS_SHOWN)}…` : text);
  const isPatch = /^--- .*\n\+\+\+ .*\n@@ /m.test(shown);
  return (
    <div class={isPatch ? 'text patch' : 'text'}>
      {isPatch ? shown.split(/^/m).map((line) => <div class={CHANGES[line.charAt(0)]}>{line}</div>) : shown}
      {cut && (
        <button type="button" class="link more" onClick={() => setAll(true)}>
          Show all {count(text.length, 'character')}
        </button>
      )}
    </div>
  );
}

/** Data as a tree, for engineers. */
export function Value({ value, depth = 0 }: { value: Data; depth?: number }): VNode {
  const [limit, setLimit] = useState(FIELDS_SHOWN);
  if (typeof value === 'string' && value !== '') return <Text text={value} />;
  const fields = isList(value) || isRecord(value) ? Object.entries(value) : [];
  if (fields.length === 0) return <code class="literal">{JSON.stringify(value) ?? 'nothing'}</code>;
  if (depth >= LEVELS_SHOWN) {
    return (
      <Fold summary={count(fields.length, isList(value) ? 'item' : 'field')}>
        <Value value={value} />
      </Fold>
    );
  }
  return (
    <>
      <dl class="tree">
        {fields.slice(0, limit).map(([name, field]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>
              <Value value={field} depth={depth + 1} />
            </dd>
          </div>
        ))}
      </dl>
      {fields.length > limit && (
        <button type="button" class="link more" onClick={() => setLimit(limit * 5)}>
          Show more of {figure(fields.length)}
        </button>
      )}
    </>
  );
}

/** A value in a box of its own. */
export function Well({ value }: { value: Data }): VNode {
  return (
    <div class="well">
      <Value value={value} />
    </div>
  );
}

/** A value under a heading, as a tree or as JSON to copy. */
export function ValueSection({ title, value }: { title: string; value: Data }): VNode {
  const [raw, setRaw] = useState(false);
  return (
    <Section title={title} aside={<JsonToggle title={title} raw={raw} onChange={setRaw} />}>
      <div class="well">
        {raw ? <pre class="whole">{JSON.stringify(value ?? null, null, 2)}</pre> : <Value value={value} />}
      </div>
    </Section>
  );
}

export function JsonToggle({
  title,
  raw,
  onChange,
}: {
  title: string;
  raw: boolean;
  onChange: (raw: boolean) => void;
}): VNode {
  return (
    <button
      type="button"
      class="link"
      aria-pressed={raw}
      aria-label={`${title} as JSON`}
      onClick={() => onChange(!raw)}
    >
      JSON
    </button>
  );
}
