import { Hono } from 'hono';
import { itemStep } from '../../src/core/chart.ts';
import {
  approvalClosed,
  type ClosedApproval,
  damagedApproval,
  readClosing,
} from '../../src/core/closed-approval.ts';
import { type Data, type DataRecord, equal, isRecord, own } from '../../src/core/data.ts';
import { withDates } from '../../src/core/dates.ts';
import { currentCount, namesSigners, refusalFor } from '../../src/core/deployed-rules.ts';
import { applyEdits } from '../../src/core/edits.ts';
import type { DecidedRun } from '../../src/core/engine.ts';
import { isKeelsonError, KeelsonError } from '../../src/core/errors.ts';
import { invokesIn, stepAt } from '../../src/core/invokes.ts';
import type { StepPlace } from '../../src/core/log.ts';
import { omittedApproval } from '../../src/core/omit.ts';
import { type Approval, parseWaitId, type Run } from '../../src/core/run.ts';
import type { JsonSchema } from '../../src/core/schema.ts';
import { type Approver, countOf, isSamePerson, notEligible, whyNotEligible } from '../../src/core/signing.ts';
import { toCurrentApproval } from '../../src/core/stored.ts';
import { jsonSchemaOf } from '../schemas/json-schema.ts';
import { callOf, engineOf, type Env, operation } from '../operation.ts';
import { entriesOf, findApproval } from '../pages.ts';
import * as replies from '../schemas/replies.ts';
import { reply } from '../reply.ts';
import { ApprovalQuery, ApprovalsQuery, Decision, Edits, WaitQuery } from '../schemas/requests.ts';
import { actAndWait, type ShownRun } from '../wait.ts';
import { loadedWorkflow } from '../workflows.ts';
import type { RouteEngine } from '../tenant.ts';
import type { Caller } from '../tokens.ts';

export type ApprovalDetail = Approval & {
  /** Of `input`. Null when this server does not have the step. */
  readonly schema: JsonSchema | null;
  /** Why the caller is not eligible for it, if they are not. */
  readonly refusal: string | null;
  /** Nobody can decide it until its run is migrated. */
  readonly stranded?: true;
  /** What approving allows. */
  readonly effects: readonly {
    readonly step: string;
    readonly why: string | null;
    readonly irreversible: boolean;
  }[];
};

export type ApprovalPreview = {
  /** The fields that would change, as the schema tidies them. */
  readonly value: DataRecord;
  readonly count: number;
};

export type DecisionReply = DecidedRun & {
  /** It was closed before this request came. Without a sign-in, `by` cannot tell that. */
  readonly repeated?: true;
};

export const approvalRoutes = new Hono<Env>()
  .get(
    '/v1/approvals',
    operation({
      id: 'listApprovals',
      summary: "List the open approvals, oldest first. An approver's list has those that they can decide",
      scopes: ['read', 'approve'],
      query: ApprovalsQuery,
      reply: replies.ApprovalPage,
    }),
    async (c) => {
      const { label: labels, all, ...filter } = c.req.valid('query');
      const { name, roles, scopes } = c.get('keelsonCaller');
      if (all && !scopes.includes('read'))
        throw new KeelsonError('forbidden', 'all=true needs the scope read.');
      // Without a sign-in nobody is named, and an empty inbox would only hide what waits.
      const isInbox = !all && scopes.includes('approve') && !c.get('keelson').guard.open;
      return reply(
        c,
        await engineOf(c).approvals({ ...filter, labels, ...(isInbox && { approver: { name, roles } }) }),
      );
    },
  )
  .get(
    '/v1/approvals/:id',
    operation({
      id: 'getApproval',
      summary: 'Read an open approval, with its schema',
      scopes: ['read', 'approve'],
      query: ApprovalQuery,
      reply: replies.ApprovalDetail,
    }),
    async (c) => {
      const engine = engineOf(c);
      const id = c.req.param('id');
      const approval = await openApproval(engine, id);
      if (!approval) throw await refusalShownTo(c.get('keelsonCaller'), engine, await notOpen(engine, id));
      const { waitingFor } = await engine.get(approval.runId);
      // An `Engine` written against an earlier release gives fewer fields than the studio reads.
      const detail: ApprovalDetail = {
        ...detailOf(engine, toCurrentApproval(approval), c.get('keelsonCaller')),
        ...(waitingFor.some(({ type }) => type === 'migration') && { stranded: true }),
      };
      if (detail.refusal && !c.get('keelsonCaller').scopes.includes('read'))
        throw notEligible(id, detail.refusal);
      return reply(c, c.req.valid('query').omit ? { ...detail, ...omittedApproval(detail) } : detail);
    },
  )
  .post(
    '/v1/approvals/:id/preview',
    operation({
      id: 'previewApproval',
      summary: 'Check changes to an approval, and read the value that they give. Nothing is decided',
      scopes: ['approve'],
      json: Edits,
      reply: replies.ApprovalPreview,
    }),
    async (c) => {
      const engine = engineOf(c);
      const id = c.req.param('id');
      const approval = await openApproval(engine, id);
      if (!approval) throw await refusalShownTo(c.get('keelsonCaller'), engine, await notOpen(engine, id));
      const edits = c.req.valid('json').value;
      return reply(c, previewOf(engine, toCurrentApproval(approval), edits, c.get('keelsonCaller')));
    },
  )
  .post(
    '/v1/approvals/:id',
    operation({
      id: 'decideApproval',
      summary: 'Approve or reject. The first rejection, or the last signature, closes it',
      scopes: ['approve'],
      query: WaitQuery,
      json: Decision,
      reply: replies.DecidedRun,
    }),
    async (c) => {
      const engine = engineOf(c);
      const id = c.req.param('id');
      const given = c.req.valid('json');
      const caller = c.get('keelsonCaller');
      const before = await runOf(engine, id);
      const decision = {
        ...given,
        value: before ? await valueWithDates(engine, before, id, given.value) : given.value,
        by: caller.name,
        ...(caller.roles && { roles: caller.roles }),
      };
      let approval: DecidedRun['approval'];
      let open: DecidedRun['open'];
      const run = await actAndWait(callOf(c), c.req.valid('query'), async () => {
        const decided = await engine.decide(id, decision).catch(async (error: unknown) => {
          throw await refusalShownTo(caller, engine, error);
        });
        ({ approval, open } = decided);
        return decided;
      });
      const wasOpen = before?.waitingFor.some((wait) => wait.type === 'approval' && wait.id === id);
      const repeated = approval && !wasOpen ? true : undefined;
      // A wait reads the run anew, without these. Whoever could decide may see the value, so it is not withheld.
      const body: ShownRun & DecisionReply = { ...run, approval, open, repeated };
      return reply(c, body);
    },
  );

function detailOf(engine: RouteEngine, approval: Approval, caller: Approver): ApprovalDetail {
  const workflow = loadedWorkflow(engine, approval.workflow);
  const invokes = workflow ? invokesIn(workflow) : [];
  const effects = approval.covers.map((name) => {
    // A child may use the same name, so the approval's own chart goes first.
    const step = invokes
      .filter((invoke) => invoke.name === name)
      .sort((a, b) => nearness(b.scope, approval.state) - nearness(a.scope, approval.state))[0]?.step;
    const { why, effect } = step ? itemStep(step).traits : {};
    return { step: name, why: step?.traits.why ?? why ?? null, irreversible: effect?.irreversible ?? true };
  });
  const schema = jsonSchemaOf(stepAt(workflow, approval)?.traits.input, 'input');
  const refusal = refusalFor(workflow, approval, caller) ?? null;
  return { ...approval, count: currentCount(workflow, approval), schema, refusal, effects };
}

/** The kernel's own checks of a decision, in its order. */
function previewOf(
  engine: RouteEngine,
  approval: Approval,
  edits: unknown,
  caller: Approver,
): ApprovalPreview {
  const workflow = loadedWorkflow(engine, approval.workflow);
  const checkEligible = (input: Data): void => {
    const refusal = refusalFor(workflow, { ...approval, input }, caller);
    if (refusal) throw notEligible(approval.id, refusal);
  };
  checkEligible(approval.input);
  const traits = stepAt(workflow, approval)?.traits;
  if (!traits) {
    const message = `This server's code has no step in "${approval.state}", so it cannot check changes.`;
    throw new KeelsonError('needs_migration', message);
  }
  const input = applyEdits(traits, approval.input, withDates(traits.input, edits));
  checkEligible(input);
  const asked = isRecord(approval.input) ? approval.input : {};
  const changed = Object.entries(isRecord(input) ? input : {}).filter(
    ([field, value]) => !equal(value, own(asked, field)),
  );
  return { value: Object.fromEntries(changed), count: countOf(traits.signing, input) };
}

function nearness(scope: string, state: string): number {
  return state.startsWith(scope) ? scope.length : -1;
}

async function valueWithDates(engine: RouteEngine, run: Run, id: string, value: unknown): Promise<unknown> {
  if (value === undefined) return value;
  // A decision that is sent again finds its approval closed, and must still read the same.
  const place =
    (await openApproval(engine, id)) ?? (await placeInLog(engine, run.id, id, 'approval.requested'));
  if (!place) return value;
  return withDates(stepAt(loadedWorkflow(engine, run.workflow), place)?.traits.input, value);
}

async function runOf(engine: RouteEngine, approvalId: string): Promise<Run | undefined> {
  const runId = parseWaitId(approvalId)?.runId;
  return runId ? engine.get(runId).catch(unlessNoRun) : undefined;
}

async function openApproval(engine: RouteEngine, id: string): Promise<Approval | undefined> {
  const runId = parseWaitId(id)?.runId;
  return runId ? findApproval(engine, runId, id).catch(unlessNoRun) : undefined;
}

async function placeInLog(
  engine: RouteEngine,
  runId: string,
  id: string,
  type: 'approval.requested' | 'approval.decided',
): Promise<StepPlace | undefined> {
  for await (const entry of entriesOf(engine, runId))
    if (entry.type === type && entry.id === id) return entry;
  return undefined;
}

/** `approval_closed` tells the decided value. Without `read`, that is only for those who could have decided on it. */
async function refusalShownTo(caller: Caller, engine: RouteEngine, error: unknown): Promise<unknown> {
  if (caller.scopes.includes('read') || !isKeelsonError(error) || error.code !== 'approval_closed')
    return error;
  // Nothing else is put under this code.
  const closed = error.details as ClosedApproval | undefined;
  if (closed?.status !== 'decided') return error;
  const { id, runId, by, signedBy = [by], value } = closed;
  if (signedBy.some((name) => isSamePerson(name, caller.name))) return error;

  const run = await engine.get(runId);
  const workflow = loadedWorkflow(engine, run.workflow);
  if (!workflow || !namesSigners(workflow)) return error;
  const place = await placeInLog(engine, runId, id, 'approval.decided');
  const step = place && stepAt(workflow, place);
  const people = { startedBy: run.startedBy, forkedBy: run.forkedBy ?? undefined };
  const why = step
    ? whyNotEligible(step.traits.signing, caller, value, people)
    : 'It is closed, and the deployed workflow no longer has its step to say who may see it.';
  return why ? notEligible(id, why) : error;
}

async function notOpen(engine: RouteEngine, id: string): Promise<KeelsonError> {
  const closed = parseWaitId(id) && (await readClosing(engine, id).catch(unlessNoRun));
  if (closed) return (await damagedApproval(engine, closed)) ?? approvalClosed(closed);
  const message = `There is no approval "${id}". GET /v1/approvals lists the open ones.`;
  return new KeelsonError('approval_not_found', message);
}

function unlessNoRun(error: unknown): undefined {
  if (isKeelsonError(error) && error.code === 'run_not_found') return undefined;
  throw error;
}
