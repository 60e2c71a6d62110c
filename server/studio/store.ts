import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that lives outside components. Those that read it with `useStore` follow its changes. */
export type Store<Value> = {
  get(): Value;
  set(value: Value): void;
  subscribe(listener: () => void): () => void;
};

export function createStore<Value>(initial: Value): Store<Value> {
  let current = initial;
  const listeners = new Set<() => void>();
  return {
    get: () => current,
    set(value) {
      current = value;
      for (const listener of listeners) listener();
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}

export function useStore<Value>(store: Store<Value>): Value {
  const [, setSeen] = useState(store.get());
  useLayoutEffect(() => {
    const look = (): void => setSeen(store.get());
    look();
    return store.subscribe(look);
  }, [store]);
  return store.get();
}
