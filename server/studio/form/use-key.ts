import { freshKey, isUnanswered, post, toApiError } from '../api/client.ts';
import { useDraft } from './drafts.ts';

export type Key = {
  readonly key: string;
  /** A request with this key got no answer, so it may have been applied. */
  readonly isInDoubt: boolean;
  readonly post: <Body>(url: string, body: unknown) => Promise<Body>;
  /** Makes the next request a new one, whatever became of the last. */
  readonly renew: () => void;
};

/** An idempotency key that is kept until its request is known to be applied, so that sending it again is safe. */
export function useKey(name: string): Key {
  const [{ key, isInDoubt }, set] = useDraft(`key ${name}`, () => ({ key: freshKey(), isInDoubt: false }));
  return {
    key,
    isInDoubt,
    renew: () => set(undefined),
    async post<Body>(url: string, body: unknown) {
      // Before it is sent, because the page may be gone when the answer comes.
      set({ key, isInDoubt: true });
      try {
        const reply = await post<Body>(url, body, key);
        set(undefined);
        return reply;
      } catch (error) {
        if (!isUnanswered(toApiError(error))) set({ key, isInDoubt });
        throw error;
      }
    },
  };
}
