import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { type BulkVerb, PAST } from '../../../src/core/bulk.ts';
import type { RunFilter } from '../../../src/core/engine.ts';
import type { RunSummary } from '../../../src/core/run.ts';
import { useMay } from '../api/caller.ts';
import { toApiError } from '../api/client.ts';
import type { Resource } from '../api/use-resource.ts';
import { href } from '../route.ts';
import { useStore } from '../store.ts';
import { Dialog } from '../ui/dialog.tsx';
import { count, figure, words } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Notice, Refusal } from '../ui/states.tsx';
import { amendJob, type Job, job, MOST_RUNS, selectRuns, startJob } from './bulk-job.ts';
import { runName } from './run-name.ts';

const CONSEQUENCES: Readonly<Record<BulkVerb, string>> = {
  retry: 'Each goes on from the step that stopped it, so its remaining model calls and effects will happen.',
  cancel:
    'Each stops its steps, does any compensation that its chart has, and cannot be resumed. What it has done stays done.',
};

/** Retrying or cancelling all the runs of a filter, and then the report of that. */
export function Bulk({ filter }: { filter: RunFilter }): VNode | null {
  const [asked, setAsked] = useState<{ verb: BulkVerb; times: number }>();
  const ask = (verb: BulkVerb): void => setAsked({ verb, times: (asked?.times ?? 0) + 1 });
  const current = useStore(job);
  if (!useMay('run')) return null;
  if (current) return <Report job={current} />;
  return (
    <div class="row bulk">
      <button type="button" class="button small" onClick={() => ask('retry')}>
        <Icon name="retry" />
        Retry these…
      </button>
      <button type="button" class="button small" onClick={() => ask('cancel')}>
        <Icon name="close" />
        Cancel these…
      </button>
      {asked && (
        <Confirm key={asked.times} verb={asked.verb} filter={filter} onClose={() => setAsked(undefined)} />
      )}
    </div>
  );
}

function Confirm({
  verb,
  filter,
  onClose,
}: {
  verb: BulkVerb;
  filter: RunFilter;
  onClose: () => void;
}): VNode {
  const [{ data: runs, error }, setFound] = useState<Resource<readonly RunSummary[]>>({});
  const [reason, setReason] = useState('');
  // Read once, and never again: what is confirmed is the list that was read.
  useLayoutEffect(() => {
    const stop = new AbortController();
    selectRuns(verb, filter, stop.signal).then(
      (data) => setFound({ data }),
      (thrown: unknown) => setFound({ error: toApiError(thrown) }),
    );
    return () => stop.abort();
  }, []);

  // No dialog until the runs are known: a click on its button must never meet another button there.
  if (error) return <Refusal error={error} />;
  if (!runs) return <p role="status">Finding the runs…</p>;
  if (runs.length === 0) return <p role="status">None of these runs can be {PAST[verb].toLowerCase()}.</p>;
  if (runs.length > MOST_RUNS) {
    return (
      <p role="status">
        There are more than {figure(MOST_RUNS)}. Narrow the filters, or use <code>keelson {verb} --all</code>.
      </p>
    );
  }
  const action = `${words(verb)} ${count(runs.length, 'run')}`;
  const confirm = (): void => {
    void startJob(verb, runs, filter, reason.trim() ? { reason: reason.trim() } : {});
    onClose();
  };
  return (
    <Dialog
      title={`${action}?`}
      confirm={action}
      danger={verb === 'cancel'}
      busy={false}
      onConfirm={confirm}
      onClose={onClose}
    >
      <p>
        These are all the runs{' '}
        {Object.values(filter).some(Boolean) ? 'under the filters' : 'of every workflow'} that can be{' '}
        {PAST[verb].toLowerCase()}. {CONSEQUENCES[verb]}
      </p>
      <ol class="well bulk-runs" tabIndex={0} aria-label="The runs">
        {runs.map((run) => (
          <li key={run.id}>
            <span>{titleOf(run)}</span>
            <span class="muted">{[run.state, run.error?.code].filter(Boolean).join(' · ')}</span>
          </li>
        ))}
      </ol>
      {verb === 'cancel' && (
        <label class="field">
          <span>Reason (optional)</span>
          <input
            type="text"
            maxLength={200}
            value={reason}
            onInput={({ currentTarget }) => setReason(currentTarget.value)}
          />
        </label>
      )}
    </Dialog>
  );
}

function titleOf(run: RunSummary): string {
  return [run.workflow, run.tenant, runName(run)].filter(Boolean).join(' · ');
}

function Report({ job: { verb, runs, fates, status } }: { job: Job }): VNode {
  const done = fates.filter(({ type }) => type === 'done').length;
  const isOver = status === 'over';
  const rows = runs.map((run, index) => ({ run, fate: fates[index] }));
  // What needs a person's attention comes first.
  if (isOver) rows.sort((a, b) => Number(a.fate?.type === 'done') - Number(b.fate?.type === 'done'));
  return (
    <section class="card stack tight" aria-label="Progress">
      <header class="row spread">
        <h2 aria-live="polite">
          {PAST[verb]} {figure(done)} of {count(runs.length, 'run')}
          {!isOver && ' so far'}
        </h2>
        <button
          type="button"
          key={isOver}
          class="button small"
          disabled={status === 'stopping'}
          onClick={() => (isOver ? job.set(undefined) : amendJob(runs, { status: 'stopping' }))}
        >
          {isOver ? 'Dismiss' : 'Stop'}
        </button>
      </header>
      {!isOver && <p class="muted">Keep this tab open until it is over.</p>}
      {isOver && fates.length < runs.length && (
        <Notice tone="warn">
          It stopped early, with {count(runs.length - fates.length, 'run')} not touched.
        </Notice>
      )}
      <ol class="well bulk-runs" tabIndex={0} aria-label="What became of each">
        {rows.map(({ run, fate }) => (
          <li key={run.id}>
            <a href={href(['runs', run.id])}>{titleOf(run)}</a>
            <span class={fate && fate.type !== 'done' ? 'toned warn' : 'muted'}>
              {fate?.text ?? (isOver ? 'Not touched' : 'In line')}
            </span>
          </li>
        ))}
      </ol>
    </section>
  );
}
