import { z } from 'zod';
import { isRecord, own } from '../../src/core/data.ts';
import type { Outcome, Wait } from '../../src/core/run.ts';
import type { JsonSchema } from '../../src/core/schema.ts';
import type { Workflow } from '../../src/core/workflow.ts';
import type { Problem } from '../problem.ts';
import { jsonSchemaOf } from '../schemas/json-schema.ts';
import * as replies from '../schemas/replies.ts';
import type { ShownRun } from '../wait.ts';
import { nested, type ObjectSchema, objectSchema } from './schemas.ts';

export type ToolResult = {
  content: { type: 'text'; text: string }[];
  structuredContent?: Record<string, unknown>;
  isError: boolean;
};

const records = z.array(z.looseObject({})).readonly();

const Result = z.looseObject({
  summary: z.string().describe('Where the run stands, and what to do next.'),
  verified: z.boolean().describe('True only if the run has ended and its result was checked.'),
  runId: z.string(),
  workflow: z.string(),
  status: replies.Status,
  outcome: replies.Outcome.nullable().describe('Null until the run has ended.'),
  state: z.string(),
  waitingFor: records,
  error: z.looseObject({}).nullable(),
  failures: records.describe('What failed on the way, and was not cleared.'),
  unseen: records.nullable().describe('Model-written values that no check or person saw.'),
  offline: z.boolean().describe('Stand-ins answered, and no model.'),
  withheld: z.literal(true).optional().describe('The caller may not read the output.'),
});

// A repeated key may find a run of earlier code, and a client must not refuse that result.
const OTHER_OUTPUT = {
  description: 'Null without an output. A run of an earlier version may have another shape.',
};
// An output is sent twice, and clients drop their connection at a message of 10 MB.
const LONGEST_OUTPUT = 1_000_000;

export function resultSchema(workflow?: Workflow): ObjectSchema {
  const envelope = objectSchema(Result);
  const output = lenient(jsonSchemaOf(workflow?.output, 'output') ?? {});
  const { schema, definitions } = nested(output, '/properties/output/anyOf/0');
  const properties = { ...Object(envelope.properties), output: { anyOf: [schema, OTHER_OUTPUT] } };
  return { ...envelope, properties, ...definitions };
}

const DISPUTED = new Set(['pattern', 'format', 'minLength', 'maxLength', 'multipleOf']);

/**
 * Without the keywords that validators read differently from Zod, which has checked the output already.
 * A client that refused the result of a run that has paid would have its agent try again.
 */
function lenient(schema: JsonSchema): JsonSchema {
  return JSON.parse(JSON.stringify(schema), (key, value: unknown) => {
    // A field with such a name has a schema for its value.
    if (DISPUTED.has(key) && typeof value !== 'object') return undefined;
    if (!isRecord(value) || !Array.isArray(value.oneOf)) return value;
    const { oneOf: anyOf, ...rest } = value;
    return { ...rest, anyOf };
  });
}

const NO_REPEAT = 'Some of its effects may have been applied, so do not start it again without asking.';

const ENDINGS: Record<Outcome, string> = {
  verified: 'VERIFIED: the run has ended, and its result was checked.',
  unverified:
    'UNVERIFIED: the run ended well, but nothing checked its result, or not all of it. Say so if you use it.',
  partial: `PARTIAL: the run has ended, but part of its work failed. This is not a success. ${NO_REPEAT}`,
  failed: `FAILED: the run did not succeed. ${NO_REPEAT}`,
  incomplete: `INCOMPLETE: the run was stopped before it had finished. ${NO_REPEAT}`,
};

/** The first words of the text say how the run stands, because many clients show a model nothing else. */
export function runResult(run: ShownRun, workflow: Workflow | undefined): ToolResult {
  const { id: runId, status, outcome, state, error, unseen, offline, withheld, output } = run;
  const isTooLong = JSON.stringify(output ?? null).length > LONGEST_OUTPUT;
  const result = {
    summary: summaryOf(run, isTooLong),
    verified: outcome === 'verified',
    runId,
    workflow: run.workflow,
    status,
    outcome,
    state,
    waitingFor: run.waitingFor.map((wait) =>
      wait.type === 'event'
        ? { ...wait, payload: jsonSchemaOf(own(workflow?.events ?? {}, wait.event), 'input') }
        : wait,
    ),
    error,
    failures: run.failures.filter(({ cleared }) => !cleared),
    unseen,
    offline,
    withheld,
    output: isTooLong ? null : (output ?? null),
  } satisfies z.input<typeof Result>;
  const json = JSON.stringify(result);
  return {
    content: [
      { type: 'text', text: result.summary },
      { type: 'text', text: json },
    ],
    // As JSON, so that a Date is text on every transport.
    structuredContent: JSON.parse(json),
    isError: outcome !== null && outcome !== 'verified' && outcome !== 'unverified',
  };
}

export function problemResult({ code, detail, details }: Problem): ToolResult {
  return {
    content: [{ type: 'text', text: JSON.stringify({ error: code, detail, details }) }],
    isError: true,
  };
}

function summaryOf(
  { id, outcome, status, waitingFor, withheld, offline }: ShownRun,
  isTooLong: boolean,
): string {
  const notes = [
    offline && 'It is offline: stand-ins answered in place of its models.',
    withheld && 'Its output is withheld, because this caller lacks the scope read.',
    isTooLong &&
      `Its output is left out, being over ${LONGEST_OUTPUT} characters. \`keelson show\` and the HTTP API give it.`,
  ].filter(Boolean);
  if (outcome) return [ENDINGS[outcome], ...notes].join(' ');
  const waits = [...new Set(waitingFor.map(describeWait))].join('; ');
  return [
    `NOT FINISHED: run ${id} ${status === 'waiting' && waits ? `waits for ${waits}` : 'is still at work'}.`,
    'There is no result yet. Do not report it as done, or start another.',
    withheld
      ? 'If the call had an idempotencyKey, repeat it to see how the run stands.'
      : 'Follow it with get_run.',
    ...notes,
  ].join(' ');
}

function describeWait(wait: Wait): string {
  switch (wait.type) {
    case 'approval':
      return "a person's approval, which no tool can give";
    case 'event':
      return `the event ${JSON.stringify(wait.event)}, which send_event can send`;
    case 'timer':
      return `a timer, until ${wait.at}`;
    case 'settlement':
      return 'an operator to say whether an effect was applied';
    case 'migration':
      return 'an operator to migrate it';
    case 'turn':
      return 'its turn';
  }
}
