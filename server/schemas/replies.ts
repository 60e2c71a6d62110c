import { z } from 'zod';
import { SCOPES } from '../tokens.ts';
import { count, data, jsonSchema, name, page, place, strings, time } from './parts.ts';

// Replies, as the OpenAPI document describes them. Tests hold real replies against these.

const failure = {
  code: z.string().describe('Such as check_failed, not_seen or approval_skipped. New codes may be added.'),
  message: z.string(),
  details: data,
  ...place,
};
const failures = z.array(z.object({ ...failure, step: z.string(), cleared: z.boolean() }));

export const Status = z.enum(['running', 'waiting', 'done']);
export const Outcome = z.enum(['verified', 'unverified', 'partial', 'failed', 'incomplete']);

export const Problem = name(
  'Problem',
  z.object({
    type: z.string(),
    title: z.string(),
    status: count,
    code: z.string().describe('Stable: programs should read this.'),
    detail: z.string(),
    details: data,
  }),
);

const Wait = name(
  'Wait',
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('approval'), ...place, id: z.string(), expiresAt: time.nullable() }),
    z.object({ type: z.literal('event'), event: z.string() }),
    z.object({
      type: z.literal('timer'),
      ...place,
      at: time,
      retry: z.boolean(),
      batch: z.literal(true).optional(),
    }),
    z.object({
      type: z.literal('settlement'),
      ...place,
      id: z.string(),
      step: z.string(),
      idempotencyKey: z.string(),
      resumes: z
        .enum(['on_retry', 'never'])
        .optional()
        .describe('Absent if the step goes on once it is settled.'),
    }),
    z.object({ type: z.literal('migration'), reason: z.string() }),
    z.object({
      type: z.literal('turn'),
      for: z.enum(['once', 'spend']).optional().describe("Absent under the workflow's concurrency."),
      ...z.object(place).partial().shape,
    }),
  ]),
);

const RunSummary = name(
  'RunSummary',
  z.object({
    id: z.string(),
    workflow: z.string(),
    key: z.string().nullable(),
    tenant: z.string().nullable(),
    labels: strings,
    status: Status,
    state: z.string(),
    states: strings,
    outcome: Outcome.nullable(),
    ending: z.enum(['check', 'path', 'model', 'error', 'stopped']).nullable(),
    offline: z.boolean(),
    error: z.object(failure).nullable(),
    waitingFor: z.array(Wait),
    usage: z.object({ modelCalls: count, inputTokens: count, outputTokens: count, usd: z.number() }),
    createdAt: time,
    updatedAt: time,
    scheduledAt: time.nullable(),
  }),
);

const limit = z.number().nullable();
export const Limits = name(
  'Limits',
  z.object({ usd: limit, modelCalls: limit, steps: limit, time: limit, tokens: limit }),
);

const Unseen = name(
  'Unseen',
  z.object({
    state: z.string().nullable().describe("The effect's state, or null for the run's output."),
    field: z.string().describe('Empty if the value is not an object.'),
    from: strings.describe('The states of the model steps that it came from.'),
  }),
);

const forkedFrom = z.object({ runId: z.string(), ...place, visit: z.int() });

export const Run = name(
  'Run',
  RunSummary.extend({
    startedBy: z.string().nullable(),
    forkedFrom: forkedFrom.nullable(),
    forkedBy: z.string().nullable(),
    input: data,
    context: data,
    output: data,
    evidence: z.array(
      z.object({
        ...place,
        kind: z.enum(['check', 'until', 'judge', 'approval']),
        by: z.string().optional(),
      }),
    ),
    failures,
    unseen: z
      .array(Unseen)
      .nullable()
      .describe(
        'The model-written values that left before any gate saw them. Null if they were not followed.',
      ),
    budget: z.object({ limits: Limits, used: Limits }),
    retryable: z.boolean(),
    version: count,
    seq: count,
    withheld: z
      .literal(true)
      .optional()
      .describe("The caller lacks the scope read, so the run's data is left out."),
  }),
);

const closed = { id: z.string(), runId: z.string() };
const ClosedApproval = name(
  'ClosedApproval',
  z
    .discriminatedUnion('status', [
      z.object({
        ...closed,
        status: z.literal('decided'),
        decision: z.enum(['approve', 'reject']),
        by: z.string(),
        signedBy: strings.optional(),
        at: time,
        value: data,
        comment: z.string().nullable(),
      }),
      z.object({ ...closed, status: z.literal('expired'), at: time }),
      z.object({
        ...closed,
        status: z.literal('withdrawn'),
        reason: z.enum(['went_on', 'cancelled', 'stopped', 'edited', 'upgraded']),
        replacedBy: z.string().optional(),
        at: time.nullable(),
      }),
    ])
    .describe('How an approval closed. It is also the details of approval_closed.'),
);

export const DecidedRun = name(
  'DecidedRun',
  Run.extend({
    approval: ClosedApproval.optional(),
    repeated: z
      .literal(true)
      .optional()
      .describe('The same decision had closed it before this request came.'),
    open: z
      .object({ id: z.string(), count, signedBy: strings })
      .optional()
      .describe('The signature counts, and this request needs more.'),
  }),
);

export const Delivery = name('Delivery', z.object({ run: Run.nullable(), heldUntil: time.nullable() }));

export const RunPage = page('RunPage', RunSummary);
export const Entry = name(
  'Entry',
  z.looseObject({
    seq: count,
    at: time,
    type: z.string(),
    unseen: strings
      .optional()
      .describe('On evidence: the paths of model-written values that the gate was given and did not see.'),
  }),
);
export const LogPage = page('LogPage', Entry);

const Approval = name(
  'Approval',
  z.object({
    id: z.string(),
    runId: z.string(),
    workflow: z.string(),
    tenant: z.string().nullable(),
    startedBy: z.string().nullable(),
    forkedFrom: forkedFrom.optional(),
    forkedBy: z.string().optional(),
    repeatEffects: z
      .literal(true)
      .optional()
      .describe('It is a fork that may apply irreversible effects a second time.'),
    ...place,
    step: z.string(),
    why: z.string().nullable(),
    input: data,
    covers: strings,
    editable: strings,
    shows: strings.describe('The fields of input that are background, such as the document.'),
    count: count.describe('How many people must approve.'),
    signedBy: strings,
    edited: strings.describe('The fields of input that a signer has changed since it was first asked.'),
    modelWritten: strings.describe('The fields of input that came from a model. An empty name is all of it.'),
    failures: failures.describe(
      'The uncleared failures when this was asked. Approving overrules the failed gates, except a rejection.',
    ),
    createdAt: time,
    expiresAt: time.nullable(),
  }),
);

export const ApprovalPage = page('ApprovalPage', Approval, { total: count.optional() });
export const ApprovalDetail = name(
  'ApprovalDetail',
  Approval.extend({
    schema: jsonSchema,
    refusal: z.string().nullable().describe('Why the caller is not eligible for it, if they are not.'),
    stranded: z.literal(true).optional().describe('Nobody can decide it until its run is migrated.'),
    effects: z.array(z.object({ step: z.string(), why: z.string().nullable(), irreversible: z.boolean() })),
  }),
);

export const ApprovalPreview = name(
  'ApprovalPreview',
  z.object({
    value: data.describe('The fields that would change, as the schema tidies them.'),
    count: count.describe('How many people must then approve.'),
  }),
);

export const Schedule = name(
  'Schedule',
  z.object({
    workflow: z.string(),
    cron: z.string(),
    timezone: z.string(),
    paused: z.boolean(),
    next: z.array(time),
    recent: z.array(z.object({ at: time, runId: z.string().optional(), skipped: z.string().optional() })),
  }),
);
export const SchedulePage = page('SchedulePage', Schedule);

export const Caller = name(
  'Caller',
  z.object({
    name: z.string(),
    scopes: z.array(z.enum(SCOPES)),
    tenant: z.string().optional(),
    roles: strings.optional(),
    signedIn: z.boolean(),
  }),
);

export const ServerStatus = name(
  'ServerStatus',
  z.object({
    load: z.string(),
    loadError: z
      .object({
        code: z.string(),
        message: z.string(),
        refused: z
          .array(z.object({ workflow: z.string(), chart: z.string() }))
          .optional()
          .describe('The saved workflows that an engine refuses.'),
      })
      .nullable(),
    offline: z.boolean(),
  }),
);

export const Watcher = name('Watcher', z.object({ runId: z.string(), token: z.string(), expiresAt: time }));
