import type { Caller, Scope } from '../../tokens.ts';
import { createStore, type Store, useStore } from '../store.ts';

/** `signedIn` is false on a server that asks for no sign-in. */
export type Me = Caller & { readonly signedIn: boolean };

export const caller = createStore<Me | undefined>(undefined);

/** A store that is emptied when someone else signs in on this page, who may be of another tenant. */
export function createPersonalStore<Value>(): Store<Value | undefined> {
  const store = createStore<Value | undefined>(undefined);
  let owner = caller.get();
  caller.subscribe(() => {
    const me = caller.get();
    if (!me) return;
    if (me.name !== owner?.name || me.tenant !== owner.tenant) store.set(undefined);
    owner = me;
  });
  return store;
}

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
