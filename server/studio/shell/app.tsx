import './shell.css';
import type { VNode } from 'preact';
import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../src/core/errors.ts';
import { caller, may, type Me } from '../api/caller.ts';
import { api, type ApiError, get, refusals, toApiError } from '../api/client.ts';
import { revision, watchServer } from '../api/connection.ts';
import { ignoreRepeats } from '../api/use-action.ts';
import { Inbox } from '../approvals/inbox.tsx';
import { href, useRoute } from '../route.ts';
import { RunView } from '../run/run-view.tsx';
import { RunList } from '../runs/run-list.tsx';
import { ScheduleList } from '../schedules/schedule-list.tsx';
import { SpendList } from '../spend/spend-list.tsx';
import { useStore } from '../store.ts';
import { Empty, Pending } from '../ui/states.tsx';
import { WorkflowList } from '../workflows/workflow-list.tsx';
import { WorkflowView } from '../workflows/workflow-view.tsx';
import { Banners } from './banners.tsx';
import { SECTIONS } from './sections.ts';
import { SignIn } from './sign-in.tsx';
import { TopBar } from './top-bar.tsx';

export function App(): VNode {
  const me = useStore(caller);
  const [error, setError] = useState<ApiError>();
  const tried = useStore(revision);
  const [former, setFormer] = useState<string>();

  useLayoutEffect(
    () =>
      refusals.subscribe(() => {
        const name = caller.get()?.name;
        if (name === undefined) return;
        setFormer(name);
        caller.set(undefined);
      }),
    [],
  );
  useLayoutEffect(() => {
    if (me) return setError(undefined);
    get<Me>(api(['me'])).then(
      (found) => caller.set(found),
      (thrown: unknown) => setError(toApiError(thrown)),
    );
  }, [me, tried]);

  if (me) return <Studio me={me} banners={<Banners former={former} onSeen={() => setFormer(undefined)} />} />;
  return (
    <main class="door">
      {error?.code === 'unauthorized' ? (
        <SignIn refusal={error} />
      ) : (
        <Pending error={error} what="the studio" />
      )}
    </main>
  );
}

function Studio({ me, banners }: { me: Me; banners: VNode }): VNode {
  const { parts } = useRoute();
  const home = may(me, 'read') ? 'workflows' : 'approvals';
  const [section = home, id] = parts;
  const main = useRef<HTMLElement>(null);
  const place = `${section}/${id}`;
  const firstPlace = useRef<string | null>(place);

  useEffect(() => {
    const stop = new AbortController();
    watchServer(stop.signal);
    ignoreRepeats(stop.signal);
    return () => stop.abort();
  }, []);
  // A new view starts at its top, for the eye and for the keyboard.
  useLayoutEffect(() => {
    if (firstPlace.current === place) return;
    firstPlace.current = null;
    main.current?.scrollTo(0, 0);
    main.current?.focus();
  }, [place]);

  return (
    <div class="shell">
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <TopBar section={section} />
      {banners}
      <main ref={main} tabIndex={-1}>
        <View key={section === 'approvals' ? section : place} me={me} section={section} id={id} />
      </main>
    </div>
  );
}

function View({ me, section, id }: { me: Me; section: string; id?: string }): VNode {
  const [error] = useErrorBoundary();
  if (error) {
    return (
      <Empty icon="irreversible" title="The studio could not show this">
        <p role="alert">{messageOf(error)}</p>
      </Empty>
    );
  }
  if (SECTIONS.some(({ name, needs }) => name === section && !may(me, needs))) {
    return (
      <Empty icon="approval" title="Your sign-in does not let you see this">
        {may(me, 'inbox') ? (
          <a href={href([])}>Go to the start</a>
        ) : (
          <p>The studio needs the scope read or approve.</p>
        )}
      </Empty>
    );
  }
  if (section === 'workflows') return id === undefined ? <WorkflowList /> : <WorkflowView name={id} />;
  if (section === 'runs') return id === undefined ? <RunList /> : <RunView id={id} />;
  if (section === 'approvals') return <Inbox id={id} />;
  if (section === 'schedules') return <ScheduleList />;
  if (section === 'spend') return <SpendList />;
  return (
    <Empty icon="question" title="There is no such page">
      <a href={href([])}>Go to the start</a>
    </Empty>
  );
}
