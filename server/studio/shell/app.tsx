import './shell.css';
import type { VNode } from 'preact';
import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../src/core/errors.ts';
import { caller, type Me, useMay } from '../api/caller.ts';
import { api, type ApiError, get, refusals, toApiError } from '../api/client.ts';
import { revision, watchServer } from '../api/connection.ts';
import { Inbox } from '../approvals/inbox.tsx';
import { href, useRoute } from '../route.ts';
import { RunView } from '../run/run-view.tsx';
import { RunList } from '../runs/run-list.tsx';
import { ScheduleList } from '../schedules/schedule-list.tsx';
import { useStore } from '../store.ts';
import { Empty, Pending } from '../ui/states.tsx';
import { WorkflowList } from '../workflows/workflow-list.tsx';
import { WorkflowView } from '../workflows/workflow-view.tsx';
import { Banners } from './banners.tsx';
import { SignIn } from './sign-in.tsx';
import { TopBar } from './top-bar.tsx';

export function App(): VNode {
  const me = useStore(caller);
  const [error, setError] = useState<ApiError>();
  const tried = useStore(revision);

  useLayoutEffect(() => refusals.subscribe(() => caller.set(undefined)), []);
  useLayoutEffect(() => {
    if (me) return setError(undefined);
    get<Me>(api(['me'])).then(
      (found) => caller.set(found),
      (thrown: unknown) => setError(toApiError(thrown)),
    );
  }, [me, tried]);

  if (me) return <Studio />;
  return (
    <main class="door">
      {error?.code === 'unauthorized' ? <SignIn /> : <Pending error={error} what="the studio" />}
    </main>
  );
}

function Studio(): VNode {
  const { parts } = useRoute();
  const home = useMay('read') ? 'workflows' : 'approvals';
  const [section = home, id] = parts;
  const main = useRef<HTMLElement>(null);
  const place = `${section}/${id}`;
  const firstPlace = useRef<string | null>(place);

  useEffect(() => {
    const stop = new AbortController();
    watchServer(stop.signal);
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
      <Banners />
      <main ref={main} tabIndex={-1}>
        <View key={section === 'approvals' ? section : place} section={section} id={id} />
      </main>
    </div>
  );
}

function View({ section, id }: { section: string; id?: string }): VNode {
  const [error] = useErrorBoundary();
  if (error) {
    return (
      <Empty icon="irreversible" title="The studio could not show this">
        <p role="alert">{messageOf(error)}</p>
      </Empty>
    );
  }
  if (section === 'workflows') return id === undefined ? <WorkflowList /> : <WorkflowView name={id} />;
  if (section === 'runs') return id === undefined ? <RunList /> : <RunView id={id} />;
  if (section === 'approvals') return <Inbox id={id} />;
  if (section === 'schedules') return <ScheduleList />;
  return (
    <Empty icon="question" title="There is no such page">
      <a href={href([])}>Go to the start</a>
    </Empty>
  );
}
