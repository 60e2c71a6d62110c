import { own } from './data.ts';
import type { Model } from './model.ts';

/** Who serves which names. */
export type Providers = { readonly model: Model; readonly providers?: Readonly<Record<string, Model>> };

/** A model's client, and the name that the client knows it by. `prefix` is what was taken off, with its slash. */
type Route = { readonly client: Model; readonly prefix: string; readonly name: string };

export function routeOf({ model, providers = {} }: Providers, name: string): Route {
  const prefix = name.slice(0, name.indexOf('/') + 1);
  const client = prefix === '' ? undefined : own(providers, prefix.slice(0, -1));
  return client ? { client, prefix, name: name.slice(prefix.length) } : { client: model, prefix: '', name };
}
