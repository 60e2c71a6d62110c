import type { VNode } from 'preact';
import type { ApprovalPage } from '../../../src/core/engine.ts';
import { caller, may } from '../api/caller.ts';
import { api, storedToken, storeToken } from '../api/client.ts';
import { connection } from '../api/connection.ts';
import { useResource } from '../api/use-resource.ts';
import { forgetDrafts } from '../form/drafts.ts';
import { href } from '../route.ts';
import { useStore } from '../store.ts';
import { figure, revealed, words } from '../ui/format.ts';
import { Icon, IconButton } from '../ui/icon.tsx';
import { SECTIONS } from './sections.ts';
import { switchTheme, theme } from './theme.ts';

export function Brand(): VNode {
  return (
    <span class="brand">
      <Icon name="logo" />
      <span>Keelson</span>
    </span>
  );
}

export function TopBar({ section }: { section: string }): VNode {
  const me = useStore(caller);
  const { status } = useStore(connection);
  const dark = useStore(theme) === 'dark';
  const sections = SECTIONS.filter(({ needs }) => may(me, needs));
  return (
    <header class="top-bar">
      <a href={href([])} aria-label="Keelson">
        <Brand />
      </a>
      {sections.length > 1 && (
        <nav aria-label="Studio">
          {sections.map(({ name, icon }) => (
            <a key={name} href={href([name])} aria-current={name === section ? 'page' : undefined}>
              <Icon name={icon} />
              {words(name)}
              {name === 'approvals' && <OpenApprovals />}
            </a>
          ))}
        </nav>
      )}
      <div class="top-end">
        {may(me, 'read') && status?.offline && (
          <span
            class="chip warn"
            title="No model is called: each model step answers with its own offline function."
          >
            Offline
          </span>
        )}
        {me?.signedIn && <span class="muted me">{revealed(me.name)}</span>}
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
  forgetDrafts();
  caller.set(undefined);
}

function OpenApprovals(): VNode | null {
  const url = api(['approvals'], { limit: 1, omit: 'true', count: 'true' });
  const total = useResource<ApprovalPage>(url, { everyMs: 5000 }).data?.total;
  return total ? <span class="count">{figure(total)}</span> : null;
}
