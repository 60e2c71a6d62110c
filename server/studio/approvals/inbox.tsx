import './approvals.css';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Approval } from '../../../src/core/run.ts';
import { splitShown } from '../../../src/core/shown.ts';
import { caller, may } from '../api/caller.ts';
import { amend, href, useRoute } from '../route.ts';
import { useStore } from '../store.ts';
import { count, figure, words } from '../ui/format.ts';
import { useTitle } from '../ui/page.tsx';
import { Empty, Pending } from '../ui/states.tsx';
import { glance } from '../values/preview.ts';
import { ForkChip } from './fork-warning.tsx';
import { Request } from './request.tsx';
import { TimeLeft } from './time-left.tsx';
import { type InboxFilter, useInbox, usePlace } from './use-inbox.ts';

const ORDERS = { '': 'Oldest first', newest: 'Newest first', deadline: 'By deadline' };

export function Inbox({ id }: { id?: string }): VNode {
  const { query } = useRoute();
  const me = useStore(caller);
  // Anyone else's list is already all that they can see.
  const mayWiden = me?.signedIn === true && may(me, 'read') && may(me, 'approve');
  const read = (name: string): string => query.get(name) ?? '';
  const filter = {
    search: read('search'),
    workflow: read('workflow'),
    order: read('order'),
    all: mayWiden ? read('all') : '',
  };
  const { approvals, error, total, workflows, more } = useInbox(filter);
  const { place, next } = usePlace(approvals, id);
  const address = (to?: string): string => href(to === undefined ? ['approvals'] : ['approvals', to], filter);
  const list = useRef<HTMLUListElement>(null);
  useTitle(total ? `Approvals (${figure(total)})` : 'Approvals');
  useEffect(() => {
    const card = [...(list.current?.children ?? [])].find((each) => each.getAttribute('data-id') === place);
    card?.scrollIntoView({ block: id === undefined ? 'center' : 'nearest' });
  }, [id, id !== undefined && approvals !== undefined]);

  const isFiltered = filter.search !== '' || filter.workflow !== '';
  return (
    <div class={id === undefined ? 'inbox' : 'inbox reading'}>
      <section class="requests stack" aria-labelledby="inbox-title">
        <header class="row spread">
          <h1 id="inbox-title">Approvals</h1>
          <p class="muted" role="status">
            {approvals &&
              total !== undefined &&
              `${approvals.length < total ? `${figure(approvals.length)} of ` : ''}${figure(total)} open`}
          </p>
        </header>
        <Filters filter={filter} workflows={workflows} mayWiden={mayWiden} />
        {!approvals && <Pending error={error} what="the requests" />}
        {approvals?.length === 0 &&
          (isFiltered ? (
            <Empty icon="inbox" title="No request matches">
              <a href={href(['approvals'])}>Clear the filters</a>
            </Empty>
          ) : (
            <Empty icon="inbox" title="Nothing to approve">
              <p>When something needs a decision, it appears here.</p>
            </Empty>
          ))}
        <ul class="stack tight" ref={list}>
          {approvals?.map((approval) => (
            <li key={approval.id} data-id={approval.id}>
              <Card approval={approval} href={address(approval.id)} isOpen={approval.id === id} />
            </li>
          ))}
        </ul>
        {more && (
          <button type="button" class="button" onClick={more}>
            Show more
          </button>
        )}
      </section>
      {id !== undefined && <Request key={id} id={id} next={next} address={address} />}
    </div>
  );
}

type FiltersProps = { filter: InboxFilter; workflows: readonly string[]; mayWiden: boolean };

function Filters({ filter, workflows, mayWiden }: FiltersProps): VNode {
  const control = (name: keyof InboxFilter, label: string) => ({
    'aria-label': label,
    value: filter[name],
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) =>
      amend({ [name]: currentTarget.value }),
  });
  return (
    <search class="inbox-filters">
      <input
        type="search"
        placeholder="Search by name, amount or label"
        {...control('search', 'Search the requests')}
      />
      <select {...control('workflow', 'Workflow')}>
        <option value="">All workflows</option>
        {workflows.map((name) => (
          <option key={name} value={name}>
            {words(name)}
          </option>
        ))}
      </select>
      <select {...control('order', 'Sort')}>
        {Object.entries(ORDERS).map(([order, label]) => (
          <option key={order} value={order}>
            {label}
          </option>
        ))}
      </select>
      {mayWiden && (
        <label class="tick-box">
          <input
            type="checkbox"
            checked={filter.all !== ''}
            onChange={() => amend({ all: filter.all ? '' : 'true' })}
          />
          Also those that wait for others
        </label>
      )}
    </search>
  );
}

function Card({ approval, href: to, isOpen }: { approval: Approval; href: string; isOpen: boolean }): VNode {
  const { workflow, tenant, failures, signedBy } = approval;
  const { amounts, rest } = glance(splitShown(approval).value);
  return (
    <a class="card request-card" href={to} aria-current={isOpen}>
      <span class="row">
        <strong>
          {words(workflow)}
          {tenant && ` · ${tenant}`}
        </strong>
        {failures.length > 0 && <span class="chip warn">{count(failures.length, 'failure')}</span>}
        {approval.count > 1 && (
          <span class="chip">
            {signedBy.length} of {approval.count} signed
          </span>
        )}
      </span>
      <ForkChip approval={approval} />
      {amounts && <b>{amounts}</b>}
      {rest && <span class="clamp">{rest}</span>}
      <TimeLeft approval={approval} />
    </a>
  );
}
