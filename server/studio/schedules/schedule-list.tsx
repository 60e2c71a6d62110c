import './schedules.css';
import type { VNode } from 'preact';
import type { Page as Listed, ScheduleStatus } from '../../../src/core/engine.ts';
import { useMay } from '../api/caller.ts';
import { api, post } from '../api/client.ts';
import { useAction } from '../api/use-action.ts';
import { useResource } from '../api/use-resource.ts';
import { href } from '../route.ts';
import { moment } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Page } from '../ui/page.tsx';
import { Empty, Pending, Refusal } from '../ui/states.tsx';
import { When } from '../ui/time.tsx';

export function ScheduleList(): VNode {
  const { data, error } = useResource<Listed<ScheduleStatus>>(api(['schedules']), { everyMs: 10_000 });
  return (
    <Page title="Schedules">
      {!data && <Pending error={error} what="the schedules" />}
      {data?.items.length === 0 && (
        <Empty icon="calendar" title="Nothing is scheduled">
          <p>
            Give a workflow a <code>schedule</code>, and its next times appear here.
          </p>
        </Empty>
      )}
      {data?.items.map((schedule) => (
        <Schedule key={schedule.workflow} schedule={schedule} />
      ))}
    </Page>
  );
}

function Schedule({ schedule }: { schedule: ScheduleStatus }): VNode {
  const { workflow, cron, timezone, paused, next, recent } = schedule;
  const { busy, error, perform } = useAction();
  const toggle = (): void => perform(() => post(api(['schedules', workflow, paused ? 'resume' : 'pause'])));
  return (
    <section class="card schedule">
      <header class="row">
        <h2>
          <a href={href(['workflows', workflow])}>{workflow}</a>
        </h2>
        <code class="chip">{cron}</code>
        {paused && <span class="chip warn">Paused</span>}
        {useMay('run') && (
          <button type="button" class="button last" aria-busy={busy} onClick={toggle}>
            <Icon name={paused ? 'play' : 'pause'} />
            {paused ? 'Resume' : 'Pause'}
          </button>
        )}
      </header>
      <Refusal error={error} />
      <div>
        <h3>Next, in {timezone}</h3>
        {next.length === 0 && <p class="muted">{paused ? 'None until it is resumed.' : 'None.'}</p>}
        {next.map((at) => (
          <p key={at} class="row spread">
            <span class="figure">{moment(at, timezone)}</span>
            <span class="muted">
              <When at={at} />
            </span>
          </p>
        ))}
      </div>
      <div>
        <h3>Recent</h3>
        {recent.length === 0 && <p class="muted">It has not come due yet.</p>}
        {recent.map(({ at, runId, skipped }) => (
          <p key={at} class="row spread">
            <span class="figure">{moment(at, timezone)}</span>
            {runId ? (
              <a href={href(['runs', runId])}>See the run</a>
            ) : (
              <span class="muted">Skipped: {skipped}</span>
            )}
          </p>
        ))}
      </div>
    </section>
  );
}
