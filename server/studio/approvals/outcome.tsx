import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { splitShown } from '../../../src/core/shown.ts';
import { Shape } from '../../../src/core/shape.ts';
import type { ApprovalDetail } from '../../routes/approvals.ts';
import { moment, revealed } from '../ui/format.ts';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Text } from '../ui/value.tsx';
import { PlainValue } from '../values/plain-value.tsx';
import { Consequences, names, signatures } from './consequences.tsx';
import type { Standing } from './use-request.ts';

type Props<Is> = {
  standing: Extract<Standing, { is: Is }>;
  seen?: ApprovalDetail;
  /** Where to go from here. */
  children: ComponentChildren;
};

const WITHDRAWN = {
  went_on: 'the work went on without it',
  cancelled: 'the work was cancelled',
  stopped: 'the work was stopped',
  edited: 'someone changed its details, which are now a new request',
  upgraded: 'the workflow was changed while it waited',
} as const;

export function Signed({ standing, children }: Props<'signed'>): VNode {
  return (
    <Headline icon="clock" title="You signed this" links={children}>
      <p>{signatures(standing)} Nothing is done until then.</p>
    </Headline>
  );
}

/** How a request closed, and what became of this person's own decision. */
export function Closed({ standing, seen, children }: Props<'closed'>): VNode {
  const { closed, isOwn, tooLate, editor } = standing;
  const when = closed.at ? ` on ${moment(closed.at)}` : '';
  const late = tooLate && (
    <p>
      <strong>
        Your {isOwn && 'later '}
        {tooLate.decision === 'approve' ? 'approval' : 'rejection'} changed nothing.
      </strong>
    </p>
  );
  if (closed.status !== 'decided') {
    return (
      <Headline icon="clock" title="This request is not open" links={children}>
        <p>
          {closed.status === 'expired'
            ? `Its time ran out${when}, before anyone decided.`
            : `It was withdrawn${when}, because ${WITHDRAWN[closed.reason].replace('someone', () => revealed(editor ?? 'someone'))}.`}
          {closed.status === 'withdrawn' &&
            closed.reason === 'upgraded' &&
            closed.replacedBy &&
            ' It is asked again in a new request, whose details may differ.'}
        </p>
        {late}
      </Headline>
    );
  }

  const isApproved = closed.decision === 'approve';
  const verb = isApproved ? 'approved' : 'rejected';
  const who = names(closed.signedBy ?? [closed.by]);
  const title = isOwn ? `You ${verb} this` : tooLate ? 'This was decided before you' : `This was ${verb}`;
  const shows = seen?.shows ?? [];
  const { value } = splitShown({ input: closed.value, shows });
  const tone = tooLate || standing.isOvertaken ? 'warn' : isOwn ? (isApproved ? 'good' : 'bad') : '';
  return (
    <>
      <Headline
        icon={tooLate || standing.isOvertaken ? 'irreversible' : isApproved ? 'tick' : 'close'}
        {...{ tone, title }}
        links={children}
      >
        <p>
          It was {!isOwn && 'already '}
          {verb} by {who}
          {when}.{' '}
          {isApproved
            ? whatFollowed(standing.isOvertaken, seen)
            : 'What was asked for will not be done, unless it is asked and approved anew.'}
        </p>
        {late}
      </Headline>
      {isApproved && seen && !standing.isOvertaken && (tooLate || !isOwn) && (
        <section class="card stack tight">
          <h2>What that allowed</h2>
          <Consequences effects={seen.effects} />
        </section>
      )}
      <section class="card stack tight">
        <h2>What was {verb}</h2>
        <PlainValue
          value={value}
          before={seen && splitShown(seen).value}
          shape={Shape.of(seen?.schema)}
          source={closed.id}
        />
      </section>
      {closed.comment && (
        <section class="card stack tight">
          <h2>Comment by {revealed(closed.by)}</h2>
          <Text text={closed.comment} />
        </section>
      )}
    </>
  );
}

/** Only the request says whether its run is a fork, which an approval alone does not let go ahead. */
function whatFollowed(isOvertaken: boolean, seen: ApprovalDetail | undefined): string {
  if (isOvertaken)
    return 'It was not carried out: this run is a fork, and its source or another copy had already begun a step that cannot be undone.';
  if (!seen) return 'The details are below.';
  return seen.forkedFrom && !seen.repeatEffects
    ? 'This run is a fork, so it is carried out only if its source or another copy has not come first.'
    : 'That let the work go ahead, with the details below.';
}

type HeadlineProps = {
  icon: IconName;
  tone?: string;
  title: string;
  links: ComponentChildren;
  children: ComponentChildren;
};

export function Headline({ icon, tone = '', title, links, children }: HeadlineProps): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    heading.current?.focus({ preventScroll: true });
    heading.current?.closest('main')?.scrollTo(0, 0);
  }, [title]);
  return (
    <div class={`card empty closing ${tone}`}>
      <Icon name={icon} />
      <h2 ref={heading} tabIndex={-1}>
        {title}
      </h2>
      {children}
      <div class="row">{links}</div>
    </div>
  );
}
