import { hash } from 'node:crypto';
import { KeelsonError } from '../src/core/errors.ts';

export const SCOPES = ['read', 'run', 'approve'] as const;

/** `read` sees everything, `run` starts and steers runs, and `approve` sees and decides approvals. */
export type Scope = (typeof SCOPES)[number];

/** Who is calling. The log records `name` as `by`. */
export type Caller = { readonly name: string; readonly scopes: readonly Scope[] };

/** A caller who signs in with `Authorization: Bearer <secret>`. */
export type Token = Caller & { readonly secret: string };

const SECRET = /^[!-~]{16,}$/;

/**
 * Reads tokens written `name:scope+scope:secret`, with commas or line breaks between them.
 * `source` names the text in an error.
 */
export function parseTokens(text: string | undefined, source = 'KEELSON_TOKENS'): Token[] {
  const entries = (text ?? '').split(/[,\n]/).filter((entry) => entry.trim() !== '');
  const tokens = entries.map((entry, index) => {
    const [name = '', scopes = '', ...secret] = entry.trim().split(':');
    if (secret.length === 0) {
      throw badToken(source, index, 'is not name:scopes:secret, as in finance:read+approve:<secret>.');
    }
    // checkTokens refuses any other scope.
    return { name, scopes: scopes.split('+') as Scope[], secret: secret.join(':') };
  });
  checkTokens(tokens, source);
  return tokens;
}

/** Gives the function that finds a secret's owner. */
export function tokenLookup(tokens: readonly Token[]): (secret: string) => Caller | undefined {
  checkTokens(tokens, 'tokens');
  // Digests are compared, so the time a lookup takes says nothing about a secret.
  const callers = new Map(
    tokens.map(({ name, scopes, secret }) => [hash('sha256', secret), { name, scopes }]),
  );
  return (secret) => callers.get(hash('sha256', secret));
}

export function isScopeList(value: unknown): value is readonly Scope[] {
  return Array.isArray(value) && value.every((scope) => SCOPES.includes(scope));
}

function checkTokens(tokens: readonly Token[], source: string): void {
  for (const [index, { name, scopes, secret }] of tokens.entries()) {
    if (typeof name !== 'string' || name.trim() === '') throw badToken(source, index, 'has no name.');
    if (!isScopeList(scopes) || scopes.length === 0) {
      throw badToken(source, index, `needs one or more of the scopes ${SCOPES.join(', ')}, and no other.`);
    }
    if (typeof secret !== 'string' || !SECRET.test(secret)) {
      const fix = 'Make one with: openssl rand -hex 24';
      throw badToken(source, index, `needs a secret of 16 or more ASCII characters, without spaces. ${fix}`);
    }
    if (tokens.findIndex((other) => other.secret === secret) < index) {
      throw badToken(source, index, 'has the secret of an earlier one. Give each its own.');
    }
  }
}

/** Goes by position and quotes nothing: in a mistyped token, any part may be the secret. */
function badToken(source: string, index: number, problem: string): KeelsonError {
  return new KeelsonError('invalid_config', `Token ${index + 1} in ${source} ${problem}`);
}
