import type { Context, MiddlewareHandler } from 'hono';
import type { ClientErrorStatusCode, ServerErrorStatusCode } from 'hono/utils/http-status';
import type { z } from 'zod';
import { formatPath } from '../src/core/data.ts';
import { KeelsonError } from '../src/core/errors.ts';
import { firstIssues, hasManyMembers } from '../src/core/issues.ts';
import { type Invalid, invalid, toIssue } from '../src/core/schema.ts';
import { readJson } from './body.ts';
import { type LimitName, LIMITS } from './limits.ts';
import { overLimit, type Problem } from './problem.ts';
import { type Reply, replyError } from './reply.ts';
import type { Call, Service } from './service.ts';
import type { RouteEngine } from './tenant.ts';
import type { Caller, Scope } from './tokens.ts';

/** The names are long because a host application's variables live beside them. */
export type Env = { Variables: { keelson: Service; keelsonCaller: Caller } };

/** One route's rules. The same object guards it, checks its requests, and types and describes it. */
export type Operation = {
  readonly id: string;
  readonly summary: string;
  /** The caller needs one of these. With none, anyone who is signed in may call. */
  readonly scopes: readonly Scope[];
  /** Takes the place of the server's sign-in. */
  readonly identify?: (c: Context<Env>) => Promise<Caller>;
  readonly query?: z.ZodObject;
  readonly header?: z.ZodObject;
  readonly json?: z.ZodType;
  readonly status?: 201;
  /** A second status of success, and when it is given. */
  readonly accepted?: string;
  /** Its JSON, if it answers with any. */
  readonly reply?: z.ZodType;
  /** What it can answer with besides JSON. */
  readonly media?: readonly string[];
};

type Target = 'query' | 'header' | 'json';
type Given<Op, Key> = Key extends keyof Op ? z.input<Op[Key]> : never;
type Checked<Op> = {
  in: { [Key in Extract<keyof Op, 'json'>]: Given<Op, Key> } & {
    [Key in Extract<keyof Op, 'query' | 'header'>]?: Given<Op, Key>;
  };
  out: { [Key in keyof Op & Target]: z.output<Op[Key]> };
};

/** What any route can answer with, so that `hono/client` knows the body of a reply that is not `ok`. */
type Refusal = Reply<Problem, ClientErrorStatusCode | ServerErrorStatusCode>;

const operations = new WeakMap<object, Operation>();

/** Goes on each route rather than on a path pattern, so that it never meets a host application's routes. */
export function operation<const Op extends Operation>(
  op: Op,
): MiddlewareHandler<Env, string, Checked<Op>, Refusal> {
  const middleware: MiddlewareHandler<Env, string, Checked<Op>, Refusal> = async (c, next) => {
    const { guard, logger } = c.get('keelson');
    const started = performance.now();
    let caller: Caller | undefined;
    try {
      guard.checkSite(c);
      caller = await (op.identify ? op.identify(c) : guard.identify(c));
      checkName(caller, c.req.header('Keelson-Caller'));
      checkScope(caller, op.scopes);
      c.set('keelsonCaller', caller);
      await checkRequest(c, op);
      await next();
    } catch (error) {
      c.res = replyError(error, c);
    }
    const ms = Math.round(performance.now() - started);
    logger.info(
      {
        method: c.req.method,
        path: c.req.path,
        status: c.res.status,
        ms,
        by: caller?.name,
        tenant: caller?.tenant,
      },
      op.id,
    );
  };
  operations.set(middleware, op);
  return middleware;
}

/** The engine, as the caller may use it. */
export function engineOf<Routes extends Env>(c: Context<Routes>): RouteEngine {
  return c.get('keelson').engineFor(c.get('keelsonCaller'));
}

export function callOf<Routes extends Env>(c: Context<Routes>): Call {
  return { service: c.get('keelson'), caller: c.get('keelsonCaller'), signal: c.req.raw.signal };
}

export function operationOf(handler: object): Operation | undefined {
  return operations.get(handler);
}

/** A page cannot see that its cookie or token was changed in another tab, so it says whom it shows as signed in. */
function checkName({ name }: Caller, expected: string | undefined): void {
  if (expected === undefined || new URLSearchParams(`name=${expected}`).get('name') === name) return;
  throw new KeelsonError('unauthorized', `This request was made for someone else, and ${name} is signed in.`);
}

export function checkScope({ name, scopes }: Caller, needed: readonly Scope[]): void {
  if (needed.length === 0 || needed.some((scope) => scopes.includes(scope))) return;
  const has = scopes.join(', ') || 'none';
  throw new KeelsonError('forbidden', `This needs the scope ${needed.join(' or ')}. ${name} has: ${has}.`);
}

async function checkRequest(c: Context, { query, header, json }: Operation): Promise<void> {
  if (query) {
    const values = Object.entries(c.req.queries()).map(([name, all]) => [
      name,
      all.length > 1 ? all : all[0],
    ]);
    c.req.addValidatedData('query', check('The query', query, Object.fromEntries(values)));
  }
  if (header) {
    const values = Object.keys(header.shape).map((name) => [name, c.req.header(name)]);
    c.req.addValidatedData('header', check('A header', header, Object.fromEntries(values)));
  }
  if (json) c.req.addValidatedData('json', check('The body', json, await readJson(c.req)));
}

export function check<Parsed>(what: string, schema: z.ZodType<Parsed>, value: unknown): Parsed & object {
  const first = hasManyMembers(value) && firstIssues(schema, value);
  if (first) throw notValid(what, invalid(first.map(toIssue), true));
  const result = schema.safeParse(value);
  if (result.success) return Object(result.data);
  const { issues } = result.error;
  for (const issue of issues) {
    const limit: LimitName | undefined = issue.code === 'custom' ? issue.params?.limit : undefined;
    if (limit)
      throw overLimit(400, limit, `${formatPath(issue.path)} is over its limit of ${LIMITS[limit]}.`);
  }
  throw notValid(what, invalid(issues.map(toIssue)));
}

function notValid(what: string, { message, issues }: Invalid): KeelsonError {
  return new KeelsonError('invalid_request', `${what} is not valid: ${message}`, { details: { issues } });
}
