import type { VNode } from 'preact';
import { caller } from '../api/caller.ts';
import { connection, refresh } from '../api/connection.ts';
import { staleReasons } from '../api/use-resource.ts';
import { useStore } from '../store.ts';
import { revealed } from '../ui/format.ts';
import { Notice } from '../ui/states.tsx';

type Props = {
  /** Who was signed in before, if the sign-in changed outside this page. */
  former?: string;
  onSeen: () => void;
};

export function Banners({ former, onSeen }: Props): VNode {
  const name = useStore(caller)?.name ?? '';
  const [stale] = useStore(staleReasons);
  const { status, lost } = useStore(connection);
  return (
    <div class="banners">
      {former !== undefined && former !== name && (
        <Notice tone="warn" icon="approval" alert>
          <strong>
            You are now signed in as {revealed(name)}, not {revealed(former)}.
          </strong>{' '}
          Anything that you tried to send since that change was not done.{' '}
          <button type="button" class="link" onClick={onSeen}>
            Dismiss
          </button>
        </Notice>
      )}
      {!lost && !status?.loadError && stale && (
        <Notice tone="warn" alert>
          <strong>This page could not be updated.</strong> What you see may be out of date. {stale.message}{' '}
          <button type="button" class="link" onClick={refresh}>
            Try again
          </button>
        </Notice>
      )}
      {lost && (
        <Notice tone="warn" icon="running" alert>
          <strong>Disconnected.</strong> What you see may be out of date. Trying to reconnect…
        </Notice>
      )}
      {!lost && status?.loadError && (
        <Notice tone="bad" alert>
          <strong>The workflows did not load.</strong> Mend this and save, and the studio redraws.
          <pre tabIndex={0}>{status.loadError.message}</pre>
        </Notice>
      )}
    </div>
  );
}
