import { useRef, useState } from 'preact/hooks';
import { ApiError, isUnanswered, toApiError } from './client.ts';
import { refresh } from './connection.ts';

type Action = {
  readonly busy: boolean;
  readonly error?: ApiError;
  /** Does nothing while an earlier one is under way. */
  readonly perform: (work: () => Promise<unknown>) => void;
};

const UNANSWERED = 'No answer came, so this may or may not have been done.';

/** A request that changes something. Afterwards all that is shown is read again, as even a refusal is news. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'perform'>>({ busy: false });
  const underWay = useRef(false);
  const attempt = async (work: () => Promise<unknown>): Promise<void> => {
    underWay.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (thrown) {
      const error = toApiError(thrown);
      const inDoubt = new ApiError(error.code, `${UNANSWERED} ${error.message}`);
      setState({ busy: false, error: isUnanswered(error) ? inDoubt : error });
    }
    underWay.current = false;
    refresh();
  };
  return { ...state, perform: (work) => void (underWay.current || attempt(work)) };
}

/**
 * Makes a double click or a held key on any `.button` act once. By the second click a quick request has ended,
 * and another button may be under the pointer: Resume in place of Pause, or a dialog's Yes.
 */
export function ignoreRepeats(signal: AbortSignal): void {
  const ignore = (event: Event): void => {
    if (!(event.target instanceof Element) || !event.target.closest('.button')) return;
    event.preventDefault();
    event.stopPropagation();
  };
  const options = { capture: true, signal };
  addEventListener('click', (event) => event.detail > 1 && ignore(event), options);
  addEventListener('keydown', (event) => event.repeat && event.key === 'Enter' && ignore(event), options);
}
