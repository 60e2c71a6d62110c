import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Walk } from '../../../src/explore/walk.ts';
import { api, ApiError, post } from '../api/client.ts';
import { revision } from '../api/connection.ts';
import { useLoaded } from '../api/use-resource.ts';
import { Chart } from '../chart/chart.tsx';
import { amend, countIn, hrefWith, useRoute } from '../route.ts';
import { Verdict } from '../run/verdict.tsx';
import { useStore } from '../store.ts';
import { Section } from '../ui/section.tsx';
import { Pending } from '../ui/states.tsx';
import { ValueSection } from '../ui/value.tsx';
import { StatePanel, type TabProps, useSelection } from '../workflows/state-panel.tsx';
import { Choices } from './choices.tsx';
import { Moves } from './moves.tsx';
import { takenAfter } from './trail.ts';

/** `picks` holds the index of the sample input, and then of each choice made. */
type Walked = Walk & { readonly picks: readonly number[] };

/** Each choice is one of those that the walk before it gave, so walks are remembered by their picks. */
async function walkTo(name: string, picks: readonly number[], known: Map<string, Walked>): Promise<Walked> {
  const remembered = known.get(picks.join());
  if (remembered) return remembered;
  const [pick, earlier] = [picks.at(-1), picks.slice(0, -1)];
  let request = {};
  if (pick !== undefined) {
    const { input, inputs, moves, choices } = await walkTo(name, earlier, known);
    const [sample, choice] = [inputs[pick], choices[pick]];
    if (earlier.length > 0 && !choice)
      throw new ApiError('invalid_request', 'These moves no longer fit the workflow.');
    request = earlier.length === 0 ? { input: sample?.input } : { input, moves: [...moves, choice] };
  }
  const walked = { ...(await post<Walk>(api(['workflows', name, 'walk']), request)), picks };
  known.set(picks.join(), walked);
  return walked;
}

export function WalkTab({ workflow, layout }: TabProps): VNode {
  const { query } = useRoute();
  const sample = countIn(query, 'input') ?? 0;
  const picks = [sample, ...(query.get('moves')?.match(/\d+/g) ?? []).map(Number)];
  const known = useMemo(() => new Map<string, Walked>(), [useStore(revision)]);
  const { data: walk, error } = useLoaded(picks.join(), () => walkTo(workflow.name, picks, known), {
    keep: true,
  });
  const overlay = useMemo(() => ({ taken: walk && takenAfter(walk, walk.moves.length) }), [walk]);
  const made = walk?.picks.slice(1) ?? [];
  const hrefOf = (moves: readonly number[]): string => hrefWith({ moves: moves.join('.') });

  return (
    <>
      <Chart layout={layout} overlay={overlay} {...useSelection()} />
      <StatePanel workflow={workflow} layout={layout}>
        {walk?.end.status === 'done' && <Verdict run={walk.run} />}
        {walk && walk.choices.length > 0 && (
          <Choices choices={walk.choices} hrefOf={(index) => hrefOf([...made, index])} />
        )}
        {!walk && <Pending error={error} what="the walk" />}
        <Section title="So far" aside={picks.length > 1 && <a href={hrefOf([])}>Start again</a>}>
          {walk && walk.inputs.length > 1 && (
            <select
              aria-label="Sample input"
              value={sample}
              onChange={({ currentTarget }) => amend({ input: currentTarget.value, moves: undefined })}
            >
              {walk.inputs.map(({ label }, index) => (
                <option value={index}>{label === 'start' ? 'The first sample input' : label}</option>
              ))}
            </select>
          )}
          {walk && (
            <Moves
              input={walk.input}
              moves={walk.moves}
              at={made.length}
              hrefAt={(count) => hrefOf(made.slice(0, count))}
            />
          )}
        </Section>
        {walk && <ValueSection title="Context" value={walk.context} />}
      </StatePanel>
    </>
  );
}
