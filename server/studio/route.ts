import { createStore, useStore } from './store.ts';

/* A view's address is in the URL's hash, so that the studio works under any prefix. */

export type Route = { readonly parts: readonly string[]; readonly query: URLSearchParams };

/** An absent or empty value removes its parameter. */
export type Query = Readonly<Record<string, string | number | readonly string[] | undefined>>;

// Browsers limit how often the address may be replaced, and a slider would go over.
const SETTLE_MS = 120;

const route = createStore(read());
let pending: number | undefined;

addEventListener('hashchange', () => {
  clearTimeout(pending);
  route.set(read());
});

function read(): Route {
  const [, path = '', search] = /^#?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { parts: path.split('/').filter(Boolean).map(decoded), query: new URLSearchParams(search) };
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function useRoute(): Route {
  return useStore(route);
}

function merged(query: Query, base?: URLSearchParams): URLSearchParams {
  const params = new URLSearchParams(base);
  for (const [name, value] of Object.entries(query)) {
    params.delete(name);
    for (const each of [value ?? []].flat()) if (each !== '') params.append(name, String(each));
  }
  return params;
}

/** A relative URL, for the API or for a hash. Every part is escaped. */
export function urlOf(parts: readonly string[], query: Query = {}, base?: URLSearchParams): string {
  const search = merged(query, base).toString();
  return parts.map(encodeURIComponent).join('/') + (search && `?${search}`);
}

export function href(parts: readonly string[], query?: Query): string {
  return `#/${urlOf(parts, query)}`;
}

/** The address of this view with some parameters changed. */
export function hrefWith(query: Query): string {
  return `#/${urlOf(route.get().parts, query, route.get().query)}`;
}

export function go(address: string): void {
  location.hash = address;
}

/** Changes parameters of this view, without an entry in the browser's history. */
export function amend(query: Query): void {
  route.set({ ...route.get(), query: merged(query, route.get().query) });
  clearTimeout(pending);
  const { hash } = location;
  pending = window.setTimeout(() => {
    // A link changes the address at once, and `hashchange` may come only after this.
    if (location.hash === hash) history.replaceState(null, '', hrefWith({}));
  }, SETTLE_MS);
}

/** A parameter that counts something. Anything but a whole number is as good as absent. */
export function countIn(query: URLSearchParams, name: string): number | undefined {
  const text = query.get(name) ?? '';
  return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}
