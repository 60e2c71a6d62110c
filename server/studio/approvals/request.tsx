import type { VNode } from 'preact';
import { parseWaitId } from '../../../src/core/run.ts';
import { useMay } from '../api/caller.ts';
import type { ApiError } from '../api/client.ts';
import { href } from '../route.ts';
import { Icon } from '../ui/icon.tsx';
import { Pending } from '../ui/states.tsx';
import { DecisionForm } from './decision-form.tsx';
import { Closed, Headline, Signed } from './outcome.tsx';
import { useRequest } from './use-request.ts';

type Props = {
  id: string;
  /** The id of the open request that follows it in the inbox. */
  next?: string;
  /** The address of a request, or of the list, under the inbox's filters. */
  address: (id?: string) => string;
};

const NOT_SHOWN: Partial<Record<ApiError['code'], readonly [title: string, text: string]>> = {
  approval_not_found: ['This request is not open', 'It cannot be found. Check that the link is complete.'],
  approval_closed: ['This request is not open', 'It has closed, and how is no longer on record.'],
  not_eligible: ['This is for someone else to decide', 'Your sign-in does not let you see or decide it.'],
};

export function Request({ id, next, address }: Props): VNode {
  const { standing, seen, decide } = useRequest(id);
  const mayRead = useMay('read');
  const error = standing.is === 'unread' ? standing.error : undefined;
  const [title, text] = (error && NOT_SHOWN[error.code]) ?? [];
  const runId = error?.code === 'approval_not_found' ? undefined : parseWaitId(id)?.runId;
  const replacedBy =
    standing.is === 'closed' && standing.closed.status === 'withdrawn' && standing.closed.replacedBy;
  const onward = replacedBy || next;
  const links = (
    <>
      {onward && (
        <a class="button primary large" href={address(onward)}>
          {replacedBy ? 'See the new request' : 'Next request'}
        </a>
      )}
      {mayRead && runId && (
        <a class="button large" href={href(['runs', runId])}>
          See the run
        </a>
      )}
    </>
  );
  return (
    <article class="request stack">
      <a class="row back" href={address()}>
        <Icon name="back" />
        All requests
      </a>
      {standing.is === 'open' ? (
        <DecisionForm approval={standing.approval} isInDoubt={standing.isInDoubt} decide={decide} />
      ) : standing.is === 'signed' ? (
        <Signed standing={standing}>{links}</Signed>
      ) : standing.is === 'closed' ? (
        <Closed standing={standing} seen={seen}>
          {links}
        </Closed>
      ) : title ? (
        <Headline icon="clock" title={title} links={links}>
          <p>{text}</p>
        </Headline>
      ) : (
        <Pending error={error} what="this request" />
      )}
    </article>
  );
}
