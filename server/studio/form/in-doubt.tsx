import type { ComponentChildren, VNode } from 'preact';
import { isUnanswered } from '../api/client.ts';
import { Notice, Refusal } from '../ui/states.tsx';
import type { Form } from './use-form.ts';
import type { Key } from './use-key.ts';

type Props = {
  /** What the form sends, such as `event`. */
  what: string;
  form: Form;
  sent: Key;
  /** A link to what the earlier request made. */
  children?: ComponentChildren;
};

/** A keyed form's refusal, or what the person can do after a request that got no answer. */
export function InDoubt({ what, form: { error, busy }, sent, children }: Props): VNode | null {
  if (busy) return null;
  if (error?.code === 'key_reused') {
    return sent.isInDoubt ? (
      <Notice tone="warn" alert>
        <p>
          <strong>Your earlier {what} did go through,</strong> with the values that it had then. This one was
          not made. {children}
        </p>
        <button type="button" class="button" onClick={sent.renew}>
          Allow a second {what}
        </button>
      </Notice>
    ) : null;
  }
  if (!sent.isInDoubt) return <Refusal error={error} />;
  return (
    <>
      <Notice tone="warn" alert>
        <strong>No answer came to your last {what},</strong> so it may have gone through. It is safe to try
        again: it will not happen twice.
      </Notice>
      {error && !isUnanswered(error) && <Refusal error={error} />}
    </>
  );
}
