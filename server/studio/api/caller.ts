import type { Caller, Scope } from '../../tokens.ts';
import { createStore, useStore } from '../store.ts';

/** `signedIn` is false on a server that asks for no sign-in. */
export type Me = Caller & { readonly signedIn: boolean };

export const caller = createStore<Me | undefined>(undefined);

/** Only decides what is offered. The server checks every request itself. */
export function useMay(scope: Scope): boolean {
  return useStore(caller)?.scopes.includes(scope) ?? false;
}
