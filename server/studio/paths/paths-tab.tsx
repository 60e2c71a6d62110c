import './paths.css';
import type { VNode } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import type { Coverage, Exploration, Path } from '../../../src/explore/types.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/use-resource.ts';
import { Chart } from '../chart/chart.tsx';
import { Timeline } from '../chart/timeline.tsx';
import { amend, countIn, hrefWith, useRoute } from '../route.ts';
import { count } from '../ui/format.ts';
import { Badge } from '../ui/outcome.tsx';
import { Meter, Section } from '../ui/section.tsx';
import { Notice, Pending } from '../ui/states.tsx';
import { StatePanel, type TabProps, useSelection } from '../workflows/state-panel.tsx';
import { Moves } from './moves.tsx';
import { takenAfter } from './trail.ts';

export function PathsTab({ workflow, layout }: TabProps): VNode {
  const { query } = useRoute();
  const url = layout.data && api(['workflows', workflow.name, 'paths']);
  const { data, error } = useResource<Omit<Exploration, 'findings'>>(url);
  const number = countIn(query, 'path');
  const path = number === undefined ? undefined : data?.paths[number - 1];
  const last = path?.moves.length ?? 0;
  const at = Math.min(countIn(query, 'at') ?? last, last);

  // On a phone the chart is above the list that the path was picked from.
  useEffect(() => {
    if (number) document.querySelector('.chart')?.scrollIntoView({ block: 'nearest' });
  }, [number]);

  const overlay = useMemo(() => {
    if (path) return { taken: takenAfter(path, at) };
    if (!data) return {};
    const all = data.paths.map((each) => takenAfter(each, each.moves.length));
    return {
      taken: {
        transitions: all.flatMap((each) => each.transitions),
        visited: all.flatMap((each) => each.visited),
      },
      uncovered: data.transitions.missed.map(({ id }) => id),
    };
  }, [data, path, at]);

  return (
    <>
      <Chart layout={layout} overlay={overlay} {...useSelection()}>
        {path && (
          <Timeline
            key={number}
            first={0}
            last={last}
            at={at}
            caption={path.moves[at - 1]?.label ?? 'The run starts'}
            beatMs={700}
            autoplay={at === 0}
            onMove={(to) => amend({ at: to })}
          />
        )}
      </Chart>
      <StatePanel workflow={workflow} layout={layout}>
        {data ? (
          <>
            <Covered coverage={data.transitions} cut={data.cut} shown={!path} />
            <Section title={count(data.paths.length, 'generated path')}>
              <ol class="paths">
                {data.paths.map((each, index) => (
                  <PathItem
                    key={each.name}
                    path={each}
                    number={index + 1}
                    at={each === path ? at : undefined}
                  />
                ))}
              </ol>
            </Section>
          </>
        ) : (
          <Pending error={error} what="the paths" />
        )}
      </StatePanel>
    </>
  );
}

function Covered({
  coverage,
  cut,
  shown,
}: {
  coverage: Coverage;
  cut: string | null;
  shown: boolean;
}): VNode {
  const { covered, total, missed } = coverage;
  const link = !shown && <a href={hrefWith({ path: undefined, at: undefined })}>Show on the chart</a>;
  return (
    <Section title="Coverage" aside={link}>
      <Meter
        label="Transitions that a path takes"
        used={covered}
        of={total}
        text={`${covered} of ${total}`}
        tone={missed.length > 0 ? 'warn' : 'good'}
      />
      {cut && <Notice tone="warn">The search stopped early: {cut}</Notice>}
      {missed.map(({ id, hint }) => (
        <Notice key={id} tone="warn">
          <strong>Not tested: {id}</strong>
          <p>{hint}</p>
        </Notice>
      ))}
    </Section>
  );
}

/** `at` is given for the path that is on the chart. */
function PathItem({ path, number, at }: { path: Path; number: number; at?: number }): VNode {
  const { name, end } = path;
  return (
    <li class={at === undefined ? undefined : 'chosen'}>
      <a href={hrefWith({ path: number, at: 0 })} aria-current={at !== undefined}>
        <span class="row">
          <span class="muted figure">{number}</span>
          <strong>{end.error ? `${end.error} in ${end.state}` : end.state}</strong>
          <Badge of={end} />
        </span>
        <span class="muted">{name.slice(0, name.lastIndexOf(' → '))}</span>
      </a>
      {at !== undefined && (
        <Moves input={path.input} moves={path.moves} at={at} hrefAt={(to) => hrefWith({ at: to })} />
      )}
    </li>
  );
}
