import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { parseWaitId } from '../../../src/core/run.ts';
import type { ApprovalDetail } from '../../routes/approvals.ts';
import { useMay } from '../api/caller.ts';
import { api, type ApiError } from '../api/client.ts';
import { useResource } from '../api/use-resource.ts';
import { type Shape, shapeOf } from '../form/shape.ts';
import { href } from '../route.ts';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Pending } from '../ui/states.tsx';
import { ClosedFacts, closingOf, howClosed } from './closed-facts.tsx';
import { type Decided, DecisionForm } from './decision-form.tsx';

/** `next` is the id of another open approval. */
export function Request({ id, next }: { id: string; next?: string }): VNode {
  const [decided, setDecided] = useState<Decided>();
  const [refused, setRefused] = useState<ApiError>();
  const { data, error } = useResource<ApprovalDetail>(decided ? undefined : api(['approvals', id]));
  const shape = useRef<Shape | undefined>(undefined);
  if (data) shape.current ??= shapeOf(data.schema);
  const gone = refused ?? (error?.code.startsWith('approval_') ? error : undefined);
  const closed = decided ? decided.first : gone && closingOf(gone);
  const links = { next, runId: gone?.code === 'approval_not_found' ? undefined : parseWaitId(id)?.runId };
  return (
    <article class="request stack">
      <a class="row back" href={href(['approvals'])}>
        <Icon name="back" />
        All requests
      </a>
      {decided?.first ? (
        <Closing icon="clock" title="This was decided before you" {...links}>
          {howClosed(decided.first)} That decision counts, and yours changed nothing.
        </Closing>
      ) : decided?.open ? (
        <Closing icon="clock" title="You signed this" {...links}>
          It has {decided.open.signedBy.length} of the {decided.open.count} signatures that it needs. Nothing
          is done until it has them all.
        </Closing>
      ) : decided?.decision === 'approve' ? (
        <Closing icon="tick" tone="good" title="You approved this" {...links}>
          Your decision is recorded, and the work goes ahead.
        </Closing>
      ) : decided ? (
        <Closing icon="close" tone="bad" title="You rejected this" {...links}>
          Your decision is recorded. What was asked for will not be done, unless it is asked and approved
          anew.
        </Closing>
      ) : gone ? (
        <Closing icon="clock" title="This request is not open" {...links}>
          {closed ? howClosed(closed) : whyGone(gone)}
        </Closing>
      ) : data ? (
        <DecisionForm approval={data} onDecided={setDecided} onClosed={setRefused} />
      ) : (
        <Pending error={error} what="this request" />
      )}
      {closed && <ClosedFacts closed={closed} shape={shape.current} />}
    </article>
  );
}

function whyGone({ code }: ApiError): string {
  if (code === 'approval_not_found') return 'It cannot be found. Check that the link is complete.';
  return 'Someone else decided first, its time ran out, or it is no longer needed.';
}

type ClosingProps = {
  icon: IconName;
  tone?: string;
  title: string;
  next?: string;
  runId?: string;
  children: ComponentChildren;
};

function Closing({ icon, tone = '', title, next, runId, children }: ClosingProps): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  const mayRead = useMay('read');
  useEffect(() => heading.current?.focus(), []);
  return (
    <div class={`card empty closing ${tone}`}>
      <Icon name={icon} />
      <h2 ref={heading} tabIndex={-1}>
        {title}
      </h2>
      <p>{children}</p>
      <div class="row">
        {next && (
          <a class="button primary large" href={href(['approvals', next])}>
            Next request
          </a>
        )}
        {mayRead && runId && (
          <a class="button large" href={href(['runs', runId])}>
            See the run
          </a>
        )}
      </div>
    </div>
  );
}
