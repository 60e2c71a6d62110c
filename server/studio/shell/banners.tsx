import type { VNode } from 'preact';
import { connection } from '../api/connection.ts';
import { useStore } from '../store.ts';
import { Notice } from '../ui/states.tsx';

export function Banners(): VNode {
  const { status, lost } = useStore(connection);
  return (
    <div class="banners">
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
