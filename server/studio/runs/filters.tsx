import type { VNode } from 'preact';
import type { Page, RunFilter } from '../../../src/core/engine.ts';
import type { Definition } from '../../routes/workflows.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/use-resource.ts';
import { amend, type Query, useRoute } from '../route.ts';
import { STANDINGS } from '../ui/outcome.tsx';

const NEEDS = { settlement: 'Needs settling', migration: 'Needs a migration' };

/** The filter of the view's address. Its days are the reader's own, and both are included. */
export function filterOf(query: URLSearchParams): RunFilter {
  const midnight = (name: string, daysLater: number): Date | undefined => {
    const day = new Date(`${query.get(name)}T00:00`);
    day.setDate(day.getDate() + daysLater);
    return Number.isNaN(day.getTime()) ? undefined : day;
  };
  const text = (name: string): string | undefined => query.get(name)?.trim() || undefined;
  const show = text('show');
  const parameter =
    show && show in NEEDS ? 'needs' : show === 'running' || show === 'waiting' ? 'status' : 'outcome';
  return {
    search: text('search'),
    workflow: text('workflow'),
    state: text('state'),
    [parameter]: show,
    since: midnight('from', 0),
    until: midnight('to', 1),
  };
}

export function toQuery({ since, until, labels: label, ...rest }: RunFilter): Query {
  return { ...rest, label, since: since?.toISOString(), until: until?.toISOString() };
}

export function Filters(): VNode {
  const { query } = useRoute();
  const loaded = useResource<Page<Definition>>(api(['workflows'])).data?.items ?? [];
  const names = new Set([...loaded.map(({ name }) => name), ...query.getAll('workflow')]);
  const bound = (
    name: string,
  ): { value: string; onInput: (event: { currentTarget: { value: string } }) => void } => ({
    value: query.get(name) ?? '',
    onInput: ({ currentTarget }) => amend({ [name]: currentTarget.value }),
  });
  return (
    <div class="filters" role="search">
      <label class="wide">
        Search
        <input type="search" placeholder="Key, id or label" {...bound('search')} />
      </label>
      <label>
        Workflow
        <select {...bound('workflow')}>
          <option value="">All</option>
          {[...names].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <label>
        Outcome
        <select {...bound('show')}>
          <option value="">All</option>
          {Object.entries(STANDINGS).map(([name, { word }]) => (
            <option value={name}>{word}</option>
          ))}
          {Object.entries(NEEDS).map(([name, word]) => (
            <option value={name}>{word}</option>
          ))}
        </select>
      </label>
      <label>
        In state
        <input type="text" placeholder="Any" {...bound('state')} />
      </label>
      <label>
        From
        <input type="date" {...bound('from')} />
      </label>
      <label>
        To
        <input type="date" {...bound('to')} />
      </label>
    </div>
  );
}
