import type { Context } from 'hono';
import { KeelsonError } from '../src/core/errors.ts';
import { type Caller, isScopeList, problemWithAccess, SCOPES, type Token, tokenLookup } from './tokens.ts';

/** Says who made a request, or gives nothing to refuse it with 401. */
export type Authenticate = (c: Context) => Caller | null | undefined | Promise<Caller | null | undefined>;

export type GuardOptions = {
  /** Your application's own sign-in. It is asked about every request that has none of `tokens`. */
  readonly authenticate?: Authenticate;
  readonly tokens?: readonly Token[];
  /** Host names to answer to, besides loopback. With a sign-in and none of these, any name is answered. */
  readonly allowedHosts?: readonly string[];
  /** Other origins whose pages may call the API, such as `https://admin.example.com`. */
  readonly allowedOrigins?: readonly string[];
};

/** Decides whether a request is let in. Both checks throw their refusal. */
export type Guard = {
  /** There is no sign-in, so only this machine is served. */
  readonly open: boolean;
  checkSite(c: Context): void;
  identify(c: Context): Promise<Caller>;
};

const LOCAL: Caller = { name: 'local', scopes: SCOPES };
const ADD_SIGN_IN = 'Without tokens or authenticate, Keelson serves only its own machine.';

export function createGuard(options: GuardOptions): Guard {
  const { authenticate, tokens = [] } = options;
  const findToken = tokenLookup(tokens);
  const open = !authenticate && tokens.length === 0;
  const hosts = (options.allowedHosts ?? []).map(allowedHost);
  const origins = (options.allowedOrigins ?? []).map(allowedOrigin);

  return {
    open,
    checkSite(c) {
      const host = c.req.header('host') ?? new URL(c.req.url).host;
      // A page that points its own name at this machine has no token or cookie, so a sign-in stops it too.
      if (open || hosts.length > 0) checkHost(host, hosts);
      if (open) checkLocal(c, hosts.length > 0);
      checkOrigin(c, host, origins);
    },
    async identify(c) {
      if (open) return LOCAL;
      const secret = bearer(c);
      const caller = (secret && findToken(secret)) || (await authenticate?.(c));
      if (caller) return checkedCaller(caller);
      const details = { tokens: tokens.length > 0, authenticate: authenticate !== undefined };
      if (tokens.length === 0) throw new KeelsonError('unauthorized', 'Sign in first.', { details });
      const problem = secret ? 'This token is not known here.' : 'This request needs a token.';
      throw new KeelsonError('unauthorized', `${problem} Send the header Authorization: Bearer <secret>.`, {
        details,
      });
    },
  };
}

export function bearer(c: Context): string | undefined {
  return /^bearer +(\S+)$/i.exec(c.req.header('authorization') ?? '')?.[1];
}

/** For a host name or an IP address, without a port. */
export function isLoopback(name: string): boolean {
  return /^(localhost|::1|\[::1\]|(::ffff:)?127(\.\d{1,3}){3})$/i.test(name);
}

function hostName(host: string): string {
  return host.replace(/:\d*$/, '').toLowerCase();
}

function checkHost(host: string, allowed: readonly string[]): void {
  const name = hostName(host);
  if (isLoopback(name) || allowed.includes(name)) return;
  throw forbidden(`This server does not answer to the name "${name}". If it should, add it to allowedHosts.`);
}

/** `Host` is the caller's own word, so it stops browsers only. The app may be mounted on a public address. */
function checkLocal(c: Context, proxyExpected: boolean): void {
  const peer: unknown = c.env?.incoming?.socket?.remoteAddress;
  if (typeof peer === 'string' && !isLoopback(peer)) {
    throw forbidden(`This request comes from another machine. ${ADD_SIGN_IN}`);
  }
  if (!proxyExpected && (c.req.header('x-forwarded-for') ?? c.req.header('forwarded')) !== undefined) {
    throw forbidden(`This request comes through a proxy. ${ADD_SIGN_IN}`);
  }
}

/** A page cannot set these headers, and programs other than browsers send neither. */
function checkOrigin(c: Context, host: string, allowed: readonly string[]): void {
  const origin = c.req.header('origin');
  const site = c.req.header('sec-fetch-site');
  if (origin === undefined) {
    const followedLink = c.req.method === 'GET' && c.req.header('sec-fetch-mode') === 'navigate';
    if (followedLink || (site !== 'cross-site' && site !== 'same-site')) return;
  } else {
    // The browser's own verdict holds behind a proxy that rewrites Host. Plain HTTP does not get one.
    const same = site === undefined ? URL.parse(origin)?.host === host.toLowerCase() : site === 'same-origin';
    if (same || allowed.includes(origin)) return;
  }
  throw forbidden('A page of another origin may not call this API. If it should, add it to allowedOrigins.');
}

function checkedCaller(caller: Caller): Caller {
  const { name, scopes, tenant, roles } = caller;
  const problem = problemWithAccess(caller);
  if (problem)
    throw new KeelsonError('invalid_config', `authenticate gave a caller that is not valid. ${problem}`);
  if (typeof name === 'string' && name !== '' && isScopeList(scopes))
    return { name, scopes, ...(tenant && { tenant }), ...(roles && { roles }) };
  throw new KeelsonError(
    'invalid_config',
    `authenticate must give { name, scopes }, with scopes from ${SCOPES.join(', ')}, or undefined to refuse.`,
  );
}

function allowedHost(host: string): string {
  if (/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/i.test(host)) return hostName(host);
  throw new KeelsonError(
    'invalid_config',
    `allowedHosts takes names such as flows.example.com, not "${host}".`,
  );
}

function allowedOrigin(text: string): string {
  const origin = URL.parse(text)?.origin;
  if (origin && origin !== 'null') return origin;
  throw new KeelsonError(
    'invalid_config',
    `allowedOrigins takes the likes of https://example.com, not "${text}".`,
  );
}

function forbidden(message: string): KeelsonError {
  return new KeelsonError('forbidden', message);
}
