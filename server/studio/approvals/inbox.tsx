import './approvals.css';
import type { VNode } from 'preact';
import type { Approval } from '../../../src/core/run.ts';
import { splitShown } from '../../../src/core/shown.ts';
import { usePages } from '../api/use-pages.ts';
import { href } from '../route.ts';
import { words } from '../ui/format.ts';
import { useTitle } from '../ui/page.tsx';
import { Empty, Pending } from '../ui/states.tsx';
import { preview } from './preview.ts';
import { Request } from './request.tsx';
import { TimeLeft } from './time-left.tsx';

export function Inbox({ id }: { id?: string }): VNode {
  const { data: approvals, error, more } = usePages<Approval>('approvals', { omit: 'true' });
  useTitle('Approvals');
  const next = approvals?.find((approval) => approval.id !== id);
  return (
    <div class={id === undefined ? 'inbox' : 'inbox reading'}>
      <section class="requests stack" aria-labelledby="inbox-title">
        <h1 id="inbox-title">Approvals</h1>
        {!approvals && <Pending error={error} what="the requests" />}
        {approvals?.length === 0 && (
          <Empty icon="inbox" title="Nothing to approve">
            <p>When something needs a decision, it appears here.</p>
          </Empty>
        )}
        <ul class="stack tight">
          {approvals?.map((approval) => (
            <li key={approval.id}>
              <a
                class="card request-card"
                href={href(['approvals', approval.id])}
                aria-current={approval.id === id}
              >
                <strong>
                  {words(approval.workflow)}
                  {approval.tenant && ` · ${approval.tenant}`}
                </strong>
                <span class="clamp">{preview(splitShown(approval).value)}</span>
                <TimeLeft approval={approval} />
              </a>
            </li>
          ))}
        </ul>
        {more && (
          <button type="button" class="button" onClick={more}>
            Show more
          </button>
        )}
      </section>
      {id !== undefined && <Request key={id} id={id} next={next?.id} />}
    </div>
  );
}
