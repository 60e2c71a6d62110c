import { z } from 'zod';
import { SOURCES } from '../../src/core/provenance.ts';
import { SCOPES } from '../tokens.ts';

// Replies, as the OpenAPI document describes them. Tests hold real replies against these.

/** The schemas that the document names, under `components`. */
export const named = z.registry<{ id: string }>();

function name<Schema extends z.ZodType>(id: string, schema: Schema): Schema {
  named.add(schema, { id });
  return schema;
}

function page(id: string, item: z.ZodType): z.ZodType {
  const next = z.string().nullable().describe('The cursor of the following page, or null on the last.');
  return name(id, z.object({ items: z.array(item), next }));
}

const time = z.iso.datetime().meta({ pattern: undefined });
const count = z.number().meta({ type: 'integer' });
const strings = z.array(z.string());
const data = z.unknown().optional();
const jsonSchema = z.looseObject({}).nullable().describe('A JSON Schema, or null if there is none.');
const place = { state: z.string(), item: z.array(count).optional() };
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
    }),
    z.object({ type: z.literal('migration'), reason: z.string() }),
  ]),
);

const RunSummary = name(
  'RunSummary',
  z.object({
    id: z.string(),
    workflow: z.string(),
    key: z.string().nullable(),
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
const Limits = name(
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

export const Run = name(
  'Run',
  RunSummary.extend({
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
        at: time,
        value: data,
        comment: z.string().nullable(),
      }),
      z.object({ ...closed, status: z.literal('expired'), at: time }),
      z.object({
        ...closed,
        status: z.literal('withdrawn'),
        reason: z.enum(['went_on', 'cancelled', 'stopped']),
        at: time.nullable(),
      }),
    ])
    .describe('How an approval closed. It is also the details of approval_closed.'),
);

export const DecidedRun = name('DecidedRun', Run.extend({ approval: ClosedApproval.optional() }));

export const RunPage = page('RunPage', RunSummary);
const Entry = name(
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
    ...place,
    step: z.string(),
    why: z.string().nullable(),
    input: data,
    covers: strings,
    editable: strings,
    modelWritten: strings.describe('The fields of input that came from a model. An empty name is all of it.'),
    failures: failures.describe(
      'The uncleared failures when this was asked. Approving overrules the failed gates, except a rejection.',
    ),
    createdAt: time,
    expiresAt: time.nullable(),
  }),
);

export const ApprovalPage = page('ApprovalPage', Approval);
export const ApprovalDetail = name(
  'ApprovalDetail',
  Approval.extend({
    schema: jsonSchema,
    effects: z.array(z.object({ step: z.string(), why: z.string().nullable(), irreversible: z.boolean() })),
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

export const Chart = name(
  'Chart',
  z.object({
    name: z.string(),
    hash: z.string(),
    states: z.array(z.looseObject({ path: z.string(), type: z.string() })),
    transitions: z.array(z.looseObject({ id: z.string(), source: z.string(), targets: strings })),
  }),
);

const Workflow = name(
  'Workflow',
  z.object({
    name: z.string(),
    description: z.string().nullable(),
    version: count,
    input: jsonSchema,
    output: jsonSchema,
    events: z.record(z.string(), jsonSchema).nullable().describe('Null when the workflow declares none.'),
    limits: Limits,
    schedule: z.object({ cron: z.string(), timezone: z.string() }).nullable(),
  }),
);

export const WorkflowPage = page('WorkflowPage', Workflow);
export const WorkflowDetail = name(
  'WorkflowDetail',
  Workflow.extend({
    samples: z.array(z.unknown()),
    chart: Chart,
    steps: z.record(z.string(), z.object({ name: z.string(), input: jsonSchema, output: jsonSchema })),
    findings: z
      .array(
        z.looseObject({
          rule: z.string(),
          severity: z.enum(['error', 'warning']),
          state: z.string(),
          message: z.string(),
          path: strings,
        }),
      )
      .nullable(),
    summary: z
      .looseObject({
        values: z
          .array(
            z.object({
              state: z.string().nullable().describe("The effect's state, or null for the output."),
              field: z.string(),
              sources: z.array(z.enum(SOURCES)),
              seen: z.enum(['always', 'not always', 'not needed']),
              basis: z.enum(['graph', 'samples']),
            }),
          )
          .describe(
            'Who can write each field of each effect and of the output, and whether a gate is shown it.',
          ),
      })
      .nullable(),
  }),
);

const Choice = name('Choice', z.looseObject({ type: z.string(), label: z.string() }));
const Progress = z.object({ taken: strings, states: strings });
const route = {
  input: data,
  start: Progress,
  moves: z.array(name('Move', Choice.extend(Progress.shape))),
  end: z.object({
    status: Status,
    state: z.string(),
    outcome: Outcome.nullable(),
    error: z.string().nullable(),
  }),
};

export const Paths = name(
  'Paths',
  z.object({
    paths: z.array(z.looseObject({ name: z.string(), ...route })),
    transitions: z.object({
      covered: count,
      total: count,
      missed: z.array(z.looseObject({ id: z.string(), hint: z.string() })),
    }),
    cut: z.string().nullable().describe('Which bound ended the search early, if one did.'),
  }),
);

export const Walk = name(
  'Walk',
  z.looseObject({ ...route, ...Progress.shape, run: Run, log: z.array(Entry), choices: z.array(Choice) }),
);

export const Layout = name('Layout', z.looseObject({ width: z.number(), height: z.number() }));

export const Caller = name(
  'Caller',
  z.object({ name: z.string(), scopes: z.array(z.enum(SCOPES)), signedIn: z.boolean() }),
);

export const ServerStatus = name(
  'ServerStatus',
  z.object({
    load: z.string(),
    loadError: z.object({ code: z.string(), message: z.string() }).nullable(),
    offline: z.boolean(),
  }),
);
