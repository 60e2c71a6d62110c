import { z } from 'zod';
import { type Duration, parseDuration } from '../../src/core/duration.ts';
import { type LimitName, LIMITS } from '../limits.ts';
import { Outcome, Status } from './replies.ts';

// The parts of requests. Objects are strict, so that a mistyped field or filter is never ignored.

const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/, 'Expected a whole number')
  .transform(Number);

function upTo(limit: LimitName): z.ZodType<number, number> {
  return z.number().refine((value) => value <= LIMITS[limit], { params: { limit } });
}

function pageSize(limit: LimitName, fallback: number): z.ZodOptional<z.ZodType<number, string>> {
  return wholeNumber
    .pipe(z.number().min(1))
    .pipe(upTo(limit))
    .optional()
    .meta({
      type: 'integer',
      description: `Items in a page: ${fallback} by default, ${LIMITS[limit]} at most.`,
    });
}

const time = z
  .union([z.iso.datetime({ offset: true }), z.iso.date()], 'Expected a time such as 2026-01-31T09:00:00Z')
  .transform((text) => new Date(text));

const paging = {
  limit: pageSize('pageSize', 50),
  cursor: z.string().min(1).optional().describe('The `next` of the page before.'),
};

const flag = z
  .enum(['true', 'false'])
  .transform((text) => text === 'true')
  .optional();

const duration = z
  .union([z.number(), z.string()])
  .pipe(z.custom<Duration>((value) => parseDuration(value) !== undefined, 'Expected the likes of "30m"'));

const tenant = z.string().optional().describe('For a caller who has none.');

const ofRuns = {
  workflow: z.string().optional(),
  tenant,
  label: z
    .union([z.string().transform((label) => [label]), z.array(z.string())])
    .optional()
    .describe('A label that the run has. Repeat it for each.'),
};

export const RunsQuery = z.strictObject({
  ...ofRuns,
  search: z.string().optional().describe("Text in the run's id, key or labels."),
  status: Status.optional(),
  outcome: Outcome.optional(),
  state: z.string().optional().describe("An active state's path, or that of a state around it."),
  needs: z.enum(['settlement', 'migration']).optional().describe('Runs that wait for an operator.'),
  since: time.optional().describe('Created at or after this time.'),
  until: time.optional().describe('Created before this time.'),
  ...paging,
});

// Not strict: the first release ignored this route's query.
export const ApprovalQuery = z.object({
  omit: flag.describe('With true, each large value is `{ "omitted": <bytes> }`.'),
});

export const StatsQuery = RunsQuery.pick({ tenant: true, label: true, since: true, until: true });

export const SpendQuery = RunsQuery.pick({ tenant: true });

export const ApprovalsQuery = z.strictObject({
  ...ofRuns,
  runId: z.string().optional(),
  search: z
    .string()
    .optional()
    .describe("Text in the approval's id or state, or in its run's key or labels."),
  order: z.enum(['oldest', 'deadline']).optional().describe('By default, oldest.'),
  count: flag.describe('With true, the reply has `total`.'),
  all: flag.describe('With true, also those that the caller cannot decide. It needs the scope read.'),
  ...ApprovalQuery.shape,
  ...paging,
});

export const WaitQuery = z
  .strictObject({
    wait: z
      .string()
      .regex(/^\d+(\.\d+)?$/, 'Expected seconds, such as 30')
      .transform(Number)
      .pipe(upTo('waitSeconds'))
      .optional()
      .meta({
        type: 'number',
        description: 'Holds the reply until the run is at rest, for at most these seconds.',
      }),
    until: z.enum(['rest', 'done']).optional().describe('What `wait` waits for. By default, rest.'),
  })
  .refine(({ wait, until }) => until === undefined || wait !== undefined, {
    path: ['until'],
    error: 'Expected wait=<seconds> beside it',
  });

export const LogQuery = z.strictObject({
  after: wholeNumber.optional().meta({ type: 'integer', description: 'Only entries with a higher `seq`.' }),
  limit: pageSize('logPageSize', 1000),
  cursor: wholeNumber.optional().describe('The `next` of the page before.'),
});

export const DiagramQuery = z.strictObject({
  format: z.enum(['svg', 'mermaid', 'layout']).optional().describe('By default, svg.'),
  open: z
    .union([z.string().transform((key) => (key === '*' ? ('all' as const) : [key])), z.array(z.string())])
    .optional()
    .describe('The state of a child or fan-out to draw open. Repeat it for each, or give * for all.'),
});

export const RefusedQuery = DiagramQuery.pick({ open: true });

export const ChartQuery = z.strictObject({
  hash: z.string().optional().describe('A chart that the run was under before an upgrade.'),
});

export const RunDiagramQuery = DiagramQuery.extend(ChartQuery.shape);

export const WorkflowQuery = z.strictObject({
  review: z.enum(['true', 'false']).optional().describe('With false, findings and summary are null.'),
});

export const IdempotencyKey = z
  .string()
  .regex(/^[ -~]+$/, 'Expected ASCII text')
  .refine((key) => key.length <= LIMITS.keyLength, { params: { limit: 'keyLength' } });

export const KeyHeader = z.object({
  'Idempotency-Key': IdempotencyKey.optional().describe(
    'A request sent again with the same key is not applied again.',
  ),
});

export const ResumeHeader = z.object({
  'Last-Event-ID': wholeNumber.optional().describe('The `seq` of the last entry that the stream gave.'),
});

export const Start = z.strictObject(
  {
    input: z.unknown().optional(),
    batch: z.boolean().optional(),
    tenant,
    labels: z.array(z.string()).optional(),
  },
  {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `Unknown fields: ${issue.keys.join(', ')}. The workflow's input goes inside { "input": … }`
        : undefined,
  },
);

export const OutsideEvent = z.looseObject({ type: z.string().min(1) });

export const Deliver = z.strictObject({
  event: OutsideEvent,
  labels: z.array(z.string()).min(1).describe('The run must have all of them.'),
  tenant,
  hold: duration
    .optional()
    .describe('If no run can take the event now, it is kept this long for one that can.'),
});

export const NewWatcher = z.strictObject({
  expires: duration.optional().describe('How long the token lasts. By default, an hour.'),
});

export const Cancel = z.strictObject({
  force: z.boolean().optional().describe('Skips the compensation that the chart would do.'),
  reason: z.string().optional(),
});

const amount = z.number().min(0).optional();

export const Retry = z.strictObject({
  budget: z
    .strictObject({
      usd: amount,
      modelCalls: amount,
      steps: amount,
      tokens: amount,
      time: duration.optional(),
    })
    .optional(),
});

export const Fork = z.strictObject({
  at: z
    .string()
    .min(1)
    .describe('A state with a step, such as paying, or one item of it, such as paying[2].'),
  visit: z.int().min(1).optional().describe('By default, the last that failed, or else the last.'),
  output: z.unknown().optional().describe("Takes the place of that step's result."),
  repeatEffects: z.boolean().optional().describe('Lets the fork apply irreversible effects again.'),
});

export const Settlement = z.strictObject({
  applied: z.boolean().describe('With false, the effect runs again.'),
  output: z.unknown().optional(),
  id: z.string().optional().describe('Needed only when several effects are uncertain.'),
});

export const Decision = z.strictObject({
  decision: z.enum(['approve', 'reject']),
  comment: z.string().optional(),
  value: z.unknown().optional().describe('The editable fields to change.'),
});

export const Edits = Decision.pick({ value: true });

export const Walk = z.strictObject({
  input: z.unknown().optional().describe('By default, a sample.'),
  moves: z
    .array(z.looseObject({ type: z.string() }))
    .refine((moves) => moves.length <= LIMITS.walkMoves, { params: { limit: 'walkMoves' } })
    .optional()
    .describe('Each is one of the `choices` that the moves before it gave.'),
});
