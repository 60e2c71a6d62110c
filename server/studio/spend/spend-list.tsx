import './spend.css';
import type { VNode } from 'preact';
import type { Page as Listed } from '../../../src/core/engine.ts';
import { bucketLabel, limitLabel, type SpendBucket, type SpendStatus } from '../../../src/core/spend.ts';
import { caller } from '../api/caller.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/use-resource.ts';
import { useStore } from '../store.ts';
import { count, dollars } from '../ui/format.ts';
import { Page } from '../ui/page.tsx';
import { Fold } from '../ui/section.tsx';
import { Empty, Pending } from '../ui/states.tsx';

const LISTED = 10;
const NEARLY_USED = 0.9;

export function SpendList(): VNode {
  const { data, error } = useResource<Listed<SpendStatus>>(api(['spend']), { everyMs: 5000 });
  const tenant = useStore(caller)?.tenant;
  return (
    <Page title="Spend">
      {!data && <Pending error={error} what="the spend" />}
      {data?.items.length === 0 && (
        <Empty
          icon="coin"
          title={tenant ? 'Your tenant has no limit of its own' : 'There is no limit across runs'}
        >
          <p>
            Each run has its own budget. The engine’s <code>spend</code> limits what model calls cost in a day
            or a month.
          </p>
        </Empty>
      )}
      {data && data.items.length > 0 && (
        <p class="muted">
          A call must fit at its worst case, so runs can stop or wait while something is left. Calls from
          before a limit was set are not counted.
          {tenant && ' Limits that you share with other tenants are not shown.'}
        </p>
      )}
      {data?.items.map((limit) => (
        <Limit key={`${limit.per} ${limit.by}`} limit={limit} />
      ))}
    </Page>
  );
}

function Limit({ limit }: { limit: SpendStatus }): VNode {
  const { buckets, period, timezone, by } = limit;
  const list = (part: readonly SpendBucket[]): VNode => (
    <ul class="stack">
      {part.map((bucket) => (
        <Bucket key={bucket.name} limit={limit} bucket={bucket} />
      ))}
    </ul>
  );
  return (
    <section class="card stack">
      <header class="row spread">
        <h2>{limitLabel(limit, dollars)}</h2>
        <span class="muted">
          {period}, in {timezone}
        </span>
      </header>
      {buckets.length > 0 ? list(buckets.slice(0, LISTED)) : <p class="muted">Nothing is spent yet.</p>}
      {buckets.length > LISTED && (
        <Fold summary={count(buckets.length - LISTED, `more ${by}`)}>{list(buckets.slice(LISTED))}</Fold>
      )}
    </section>
  );
}

function Bucket({ limit, bucket }: { limit: SpendStatus; bucket: SpendBucket }): VNode {
  const { usd } = limit;
  const { spent, reserved } = bucket;
  const tone = spent >= usd ? 'bad' : spent + reserved > usd * NEARLY_USED ? 'warn' : 'info';
  const width = (amount: number): string => `${100 * Math.min(1, amount / usd || 0)}%`;
  return (
    <li class={`bucket ${tone}`}>
      <p class="row spread">
        <strong>{bucketLabel(limit, bucket)}</strong>
        <span>
          {dollars(spent)} spent{reserved > 0 && `, ${dollars(reserved)} reserved`},{' '}
          <span class={tone === 'info' ? 'muted' : 'toned'}>
            {spent + reserved >= usd ? 'nothing' : dollars(usd - spent - reserved)} left
          </span>
        </span>
      </p>
      <div class="track">
        <div style={{ width: width(spent) }} />
        <div class="reserved" style={{ width: width(reserved) }} />
      </div>
    </li>
  );
}
