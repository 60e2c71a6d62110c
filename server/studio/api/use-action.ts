import { useRef, useState } from 'preact/hooks';
import { type ApiError, toApiError } from './client.ts';
import { refresh } from './connection.ts';

export type Action = {
  readonly busy: boolean;
  readonly error?: ApiError;
  /** Does nothing while an earlier one is under way, so a double click acts once. */
  readonly perform: (work: () => Promise<unknown>) => void;
};

/** A request that changes something. Once it succeeds, all that is shown is read again. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'perform'>>({ busy: false });
  const underWay = useRef(false);
  const attempt = async (work: () => Promise<unknown>): Promise<void> => {
    underWay.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
      refresh();
    } catch (error) {
      setState({ busy: false, error: toApiError(error) });
    }
    underWay.current = false;
  };
  return { ...state, perform: (work) => void (underWay.current || attempt(work)) };
}
