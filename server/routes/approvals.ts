import { Hono } from 'hono';
import { withDates } from '../../src/core/dates.ts';
import type { Engine } from '../../src/core/engine.ts';
import { isKeelsonError, KeelsonError } from '../../src/core/errors.ts';
import type { Entry } from '../../src/core/log.ts';
import { type Approval, parseWaitId } from '../../src/core/run.ts';
import type { JsonSchema } from '../../src/core/schema.ts';
import { jsonSchemaOf } from '../schemas/json-schema.ts';
import { type Env, operation } from '../operation.ts';
import { findApproval, pickEntries } from '../pages.ts';
import * as replies from '../schemas/replies.ts';
import { reply } from '../reply.ts';
import { ApprovalsQuery, Decision, WaitQuery } from '../schemas/requests.ts';
import { actAndWait } from '../wait.ts';
import { innermost, invokesIn, loadedWorkflow, stepAt } from '../workflows.ts';

export type ApprovalDetail = Approval & {
  /** Of `input`. Null when this server does not have the step. */
  readonly schema: JsonSchema | null;
  /** What approving allows. */
  readonly effects: readonly {
    readonly step: string;
    readonly why: string | null;
    readonly irreversible: boolean;
  }[];
};

export const approvalRoutes = new Hono<Env>()
  .get(
    '/v1/approvals',
    operation({
      id: 'listApprovals',
      summary: 'List the open approvals, oldest first',
      scopes: ['read', 'approve'],
      query: ApprovalsQuery,
      reply: replies.ApprovalPage,
    }),
    async (c) => reply(c, await c.get('keelson').engine.approvals(c.req.valid('query'))),
  )
  .get(
    '/v1/approvals/:id',
    operation({
      id: 'getApproval',
      summary: 'Read an open approval, with its schema',
      scopes: ['read', 'approve'],
      reply: replies.ApprovalDetail,
    }),
    async (c) => {
      const { engine } = c.get('keelson');
      const id = c.req.param('id');
      const approval = await openApproval(engine, id);
      if (!approval) throw notOpen(id, await historyOf(engine, id));
      return reply(c, detailOf(engine, approval));
    },
  )
  .post(
    '/v1/approvals/:id',
    operation({
      id: 'decideApproval',
      summary: 'Approve or reject. The first decision wins',
      scopes: ['approve'],
      query: WaitQuery,
      json: Decision,
      reply: replies.Run,
    }),
    async (c) => {
      const { engine } = c.get('keelson');
      const id = c.req.param('id');
      const given = c.req.valid('json');
      const decision = {
        ...given,
        value: await valueWithDates(engine, id, given.value),
        by: c.get('keelsonCaller').name,
      };
      return reply(c, await actAndWait(c, c.req.valid('query'), () => engine.decide(id, decision)));
    },
  );

function detailOf(engine: Engine, approval: Approval): ApprovalDetail {
  const workflow = loadedWorkflow(engine, approval.workflow);
  const invokes = workflow ? invokesIn(workflow) : [];
  const effects = approval.covers.map((name) => {
    // A child may use the same name, so the approval's own chart goes first.
    const step = invokes
      .filter((invoke) => invoke.name === name)
      .sort((a, b) => nearness(b.scope, approval.state) - nearness(a.scope, approval.state))[0]?.step;
    const { why, effect } = step ? innermost(step).traits : {};
    return { step: name, why: step?.traits.why ?? why ?? null, irreversible: effect?.irreversible ?? true };
  });
  return { ...approval, schema: jsonSchemaOf(stepAt(workflow, approval)?.traits.input, 'input'), effects };
}

function nearness(scope: string, state: string): number {
  return state.startsWith(scope) ? scope.length : -1;
}

async function valueWithDates(engine: Engine, id: string, value: unknown): Promise<unknown> {
  const runId = parseWaitId(id)?.runId;
  if (value === undefined || !runId) return value;
  // A decision that is sent again finds its approval closed, and must still read the same.
  const place = (await openApproval(engine, id)) ?? (await historyOf(engine, id))[0];
  if (!place) return value;
  const workflow = loadedWorkflow(engine, (await engine.get(runId)).workflow);
  return withDates(stepAt(workflow, place)?.traits.input, value);
}

async function openApproval(engine: Engine, id: string): Promise<Approval | undefined> {
  const runId = parseWaitId(id)?.runId;
  return runId ? findApproval(engine, runId, id).catch(unlessNoRun) : undefined;
}

type ApprovalEntry = Extract<Entry, { type: 'approval.requested' | 'approval.decided' }>;

/** What the log says of an approval: that it was asked, and then perhaps its decision. */
async function historyOf(engine: Engine, id: string): Promise<ApprovalEntry[]> {
  const runId = parseWaitId(id)?.runId;
  if (!runId) return [];
  const isAbout = (entry: Entry): entry is ApprovalEntry =>
    entry.type.startsWith('approval.') && 'id' in entry && entry.id === id;
  return ((await pickEntries(engine, runId, isAbout).catch(unlessNoRun)) ?? []).filter(isAbout);
}

function notOpen(id: string, history: readonly ApprovalEntry[]): KeelsonError {
  const last = history.at(-1);
  if (!last) {
    return new KeelsonError(
      'approval_not_found',
      `There is no approval "${id}". GET /v1/approvals lists the open ones.`,
    );
  }
  const runId = parseWaitId(id)?.runId;
  if (last.type === 'approval.requested') {
    return new KeelsonError('approval_closed', 'This approval expired, or its run no longer needs it.', {
      details: { runId },
    });
  }
  const { decision, by, comment, at } = last;
  return new KeelsonError(
    'approval_closed',
    `${by} has already ${decision === 'approve' ? 'approved' : 'rejected'} this.`,
    {
      details: { runId, decision, by, comment, at },
    },
  );
}

function unlessNoRun(error: unknown): undefined {
  if (isKeelsonError(error) && error.code === 'run_not_found') return undefined;
  throw error;
}
