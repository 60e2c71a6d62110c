import { useState } from 'preact/hooks';
import { caller } from '../api/caller.ts';

const PREFIX = 'keelson.draft ';

/** Each draft that was changed since the page loaded. They reach the tab's storage only when it is left. */
const drafts = new Map<string, unknown>();

/**
 * As `useState`, for what a person has entered: it outlasts a change of view and a reload, until it is set to
 * undefined or the tab closes. Without a `name` it is not kept. A component's `name` must not change.
 */
export function useDraft<Value>(
  name: string | undefined,
  initial: () => Value,
): readonly [Value, (value: Value | undefined) => void] {
  const key = name && keyOf(name);
  const [value, setValue] = useState<Value>(() => (key && draftAt<Value>(key)) || initial());
  const change = (next: Value | undefined): void => {
    if (key) drafts.set(key, next);
    setValue(next ?? initial());
  };
  return [value, change];
}

export function forgetDrafts(): void {
  drafts.clear();
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
}

/** Several servers may be mounted on one origin, and several people may use one tab. */
function keyOf(name: string): string {
  const me = caller.get();
  return PREFIX + JSON.stringify([location.pathname, me?.tenant, me?.name, name]);
}

function draftAt<Value>(key: string): Value | undefined {
  // Only the hook with this key has written it.
  return drafts.has(key) ? (drafts.get(key) as Value) : JSON.parse(sessionStorage.getItem(key) ?? 'null');
}

function store(): void {
  for (const [key, draft] of drafts) {
    sessionStorage.removeItem(key);
    try {
      if (draft !== undefined) sessionStorage.setItem(key, JSON.stringify(draft));
    } catch {
      // A large file does not fit. That form is empty after a reload, and the others are kept.
    }
  }
}

addEventListener('pagehide', store);
document.addEventListener('visibilitychange', store);
