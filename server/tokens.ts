import { hash } from 'node:crypto';
import { KeelsonError } from '../src/core/errors.ts';
import { isTenant, TENANT_RULE } from '../src/core/labels.ts';
import { isRoleList } from '../src/core/signing.ts';

export const SCOPES = ['read', 'run', 'approve'] as const;

/** `read` sees everything, `run` starts and steers runs, and `approve` sees and decides the approvals that it is eligible for. */
export type Scope = (typeof SCOPES)[number];

/** Who is calling. The log records `name` as `by`. */
export type Caller = {
  readonly name: string;
  readonly scopes: readonly Scope[];
  /** With one, the caller starts runs in it and sees no other's. Without, they see every tenant's. */
  readonly tenant?: string;
  /** For approvals' `eligible`. */
  readonly roles?: readonly string[];
};

/** A caller who signs in with `Authorization: Bearer <secret>`. */
export type Token = Caller & { readonly secret: string };

const SECRET = /^[!-~]{16,}$/;

/**
 * Reads tokens written `name:scope+scope:secret`, with commas or line breaks between them.
 * `tenant=acme` and `role=finance` go among the scopes.
 */
export function parseTokens(text: string | undefined): Token[] {
  const source = 'KEELSON_TOKENS';
  const entries = (text ?? '').split(/[,\n]/).filter((entry) => entry.trim() !== '');
  const tokens = entries.map((entry, index) => {
    const [name = '', scopes = '', ...secret] = entry.trim().split(':');
    if (secret.length === 0) {
      throw badToken(source, index, 'is not name:scopes:secret, as in finance:read+approve:<secret>.');
    }
    const parts = scopes.split('+');
    const given = (prefix: string): string[] =>
      parts.flatMap((part) => (part.startsWith(prefix) ? part.slice(prefix.length) : []));
    const [[tenant, ...others], roles] = [given('tenant='), given('role=')];
    if (others.length > 0) throw badToken(source, index, 'has more than one tenant.');
    return {
      name,
      // checkTokens refuses any other scope.
      scopes: parts.filter((part) => !/^(tenant|role)=/.test(part)) as Scope[],
      ...(tenant !== undefined && { tenant }),
      ...(roles.length > 0 && { roles }),
      secret: secret.join(':'),
    };
  });
  checkTokens(tokens, source);
  return tokens;
}

/** Gives the function that finds a secret's owner. */
export function tokenLookup(tokens: readonly Token[]): (secret: string) => Caller | undefined {
  checkTokens(tokens, 'tokens');
  // Digests are compared, so the time a lookup takes says nothing about a secret.
  const callers = new Map(tokens.map(({ secret, ...caller }) => [hash('sha256', secret), caller]));
  return (secret) => callers.get(hash('sha256', secret));
}

export function isScopeList(value: unknown): value is readonly Scope[] {
  return Array.isArray(value) && value.every((scope) => SCOPES.includes(scope));
}

/** An undefined, null or empty tenant, as from a lookup that found none, must not give a caller all of them. */
export function problemWithAccess(caller: Caller): string | undefined {
  if ('tenant' in caller && !isTenant(caller.tenant))
    return `${TENANT_RULE} For a caller who may see every tenant's runs, leave the field out.`;
  return caller.roles === undefined || isRoleList(caller.roles) ? undefined : 'roles is a list of names.';
}

function checkTokens(tokens: readonly Token[], source: string): void {
  for (const [index, token] of tokens.entries()) {
    const { name, scopes, secret } = token;
    const problem = problemWithAccess(token);
    if (problem) throw badToken(source, index, `is not valid. ${problem}`);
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
