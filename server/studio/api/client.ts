import { isList, isRecord } from '../../../src/core/data.ts';
import type { ErrorCode } from '../../../src/core/errors.ts';
import type { Issue } from '../../../src/core/schema.ts';
import type { Problem } from '../../problem.ts';
import { type Query, urlOf } from '../route.ts';
import { createStore } from '../store.ts';
import { caller } from './caller.ts';

const TOKEN = 'keelson.token';
/** A change is waited for this long, and longer if it has much to upload. */
const ANSWER_MS = 30_000;
const SLOW_BYTES_PER_MS = 50;

/** How many requests were refused for want of a sign-in. */
export const refusals = createStore(0);

/** The server's refusal, or `unreachable` when no answer came from it. */
export class ApiError extends Error {
  readonly code: ErrorCode | 'unreachable';
  readonly details: Problem['details'];

  constructor(code: ApiError['code'], message: string, details?: Problem['details']) {
    super(message);
    this.code = code;
    this.details = details;
  }

  /** What is wrong with each field, if that was the reason. */
  get issues(): readonly Issue[] {
    const issues = isRecord(this.details) ? this.details.issues : undefined;
    // The API puts nothing else under this name.
    return isList(issues) ? (issues as readonly Issue[]) : [];
  }
}

export function toApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError('unreachable', 'The server cannot be reached.');
}

/** Whether the request may have been applied all the same. Only a refusal says that it was not. */
export function isUnanswered({ code }: ApiError): boolean {
  return ['unreachable', 'internal', 'store_unavailable', 'engine_closed'].includes(code);
}

export function storedToken(): string | null {
  return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
}

/** Keeps a token for this tab or, with `lasting`, for this browser. Null forgets it. */
export function storeToken(token: string | null, lasting = false): void {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
  if (token !== null) (lasting ? localStorage : sessionStorage).setItem(TOKEN, token);
}

export function api(parts: readonly string[], query?: Query): string {
  return `v1/${urlOf(parts, query)}`;
}

export async function request(
  url: string,
  init: Omit<RequestInit, 'headers'> & { readonly headers?: Record<string, string> } = {},
): Promise<Response> {
  const token = storedToken();
  const me = caller.get();
  const headers = {
    ...(token && { Authorization: `Bearer ${token}` }),
    ...(me && { 'Keelson-Caller': encodeURIComponent(me.name) }),
    ...init.headers,
  };
  // The API never redirects, so a redirect is the host application's way to its own sign-in.
  const response = await fetch(url, { ...init, headers, redirect: 'manual' });
  if (response.ok) return response;
  const isSignedOut = response.status === 401 || response.type === 'opaqueredirect';
  if (isSignedOut && me === caller.get()) refusals.set(refusals.get() + 1);
  if (!response.headers.get('Content-Type')?.includes('problem+json')) {
    const code = isSignedOut ? 'unauthorized' : 'unreachable';
    throw new ApiError(code, `The server answered with status ${response.status}.`);
  }
  const { code, detail, details }: Problem = await response.json();
  throw new ApiError(code, detail, details);
}

export async function get<Body>(url: string, signal?: AbortSignal): Promise<Body> {
  return (await request(url, { signal })).json();
}

/** With a `key`, a request that is sent again after a lost answer is applied only once. */
export async function post<Body>(url: string, body: unknown = {}, key?: string): Promise<Body> {
  const headers = { 'Content-Type': 'application/json', ...(key && { 'Idempotency-Key': key }) };
  const json = JSON.stringify(body);
  const signal = AbortSignal.timeout(ANSWER_MS + Math.round(json.length / SLOW_BYTES_PER_MS));
  return (await request(url, { method: 'POST', headers, body: json, signal })).json();
}

/** Not `randomUUID`, which pages served over plain HTTP do not have. */
export function freshKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return `studio-${Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('')}`;
}
