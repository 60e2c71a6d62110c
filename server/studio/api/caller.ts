import type { Caller, Scope } from '../../tokens.ts';
import { createStore, useStore } from '../store.ts';

/** `signedIn` is false on a server that asks for no sign-in. */
export type Me = Caller & { readonly signedIn: boolean };

export const caller = createStore<Me | undefined>(undefined);

/** A scope, or a view whose routes go by more than one scope. */
export type Ability = Scope | 'inbox' | 'schedules';

/** Only decides what is offered. The server checks every request itself. */
export function may(me: Me | undefined, ability: Ability): boolean {
  if (ability === 'inbox') return may(me, 'read') || may(me, 'approve');
  if (ability === 'schedules') return may(me, 'read') && !me?.tenant;
  return me?.scopes.includes(ability) ?? false;
}

export function useMay(ability: Ability): boolean {
  return may(useStore(caller), ability);
}
