import type { VNode } from 'preact';
import type { Page } from '../../../src/core/engine.ts';
import type { Approval } from '../../../src/core/run.ts';
import { caller, useMay } from '../api/caller.ts';
import { api, storedToken, storeToken } from '../api/client.ts';
import { connection } from '../api/connection.ts';
import { useResource } from '../api/use-resource.ts';
import { href } from '../route.ts';
import { useStore } from '../store.ts';
import { words } from '../ui/format.ts';
import { Icon, IconButton } from '../ui/icon.tsx';
import { switchTheme, theme } from './theme.ts';

const SECTIONS = [
  ['workflows', 'child'],
  ['runs', 'runs'],
  ['approvals', 'inbox'],
  ['schedules', 'calendar'],
] as const;

export function Brand(): VNode {
  return (
    <span class="brand">
      <Icon name="logo" />
      Keelson
    </span>
  );
}

export function TopBar({ section }: { section: string }): VNode {
  const me = useStore(caller);
  const { status } = useStore(connection);
  const dark = useStore(theme) === 'dark';
  const mayRead = useMay('read');
  return (
    <header class="top-bar">
      <a href={href([])}>
        <Brand />
      </a>
      {mayRead && (
        <nav aria-label="Studio">
          {SECTIONS.map(([name, icon]) => (
            <a key={name} href={href([name])} aria-current={name === section ? 'page' : undefined}>
              <Icon name={icon} />
              {words(name)}
              {name === 'approvals' && <OpenApprovals />}
            </a>
          ))}
        </nav>
      )}
      <div class="top-end">
        {mayRead && status?.offline && (
          <span
            class="chip warn"
            title="No model is called: each model step answers with its own offline function."
          >
            Offline mode
          </span>
        )}
        {me?.signedIn && <span class="muted">{me.name}</span>}
        {me?.signedIn && storedToken() !== null && (
          <button type="button" class="link" onClick={signOut}>
            Sign out
          </button>
        )}
        <IconButton
          icon={dark ? 'sun' : 'moon'}
          label={`Use the ${dark ? 'light' : 'dark'} theme`}
          onClick={switchTheme}
        />
      </div>
    </header>
  );
}

function signOut(): void {
  storeToken(null);
  caller.set(undefined);
}

function OpenApprovals(): VNode | null {
  const { data } = useResource<Page<Approval>>(api(['approvals'], { limit: 9, omit: 'true' }), {
    everyMs: 5000,
  });
  if (!data?.items.length) return null;
  return <span class="count">{`${data.items.length}${data.next ? '+' : ''}`}</span>;
}
