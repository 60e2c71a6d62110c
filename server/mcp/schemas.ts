import { hash } from 'node:crypto';
import { z } from 'zod';
import { isRecord, own } from '../../src/core/data.ts';
import type { Issue, JsonSchema } from '../../src/core/schema.ts';
import type { Shape } from '../../src/core/shape.ts';
import type { Workflow } from '../../src/core/workflow.ts';
import { jsonSchemaOf } from '../schemas/json-schema.ts';
import { IdempotencyKey, OutsideEvent } from '../schemas/requests.ts';

/** Clients give up on a call after 60 seconds unless they are told otherwise. */
export const WAIT_SECONDS = 45;

export type ObjectSchema = { type: 'object'; [keyword: string]: unknown };

const runId = z.string().min(1).describe('The runId of an earlier result.');
const idempotencyKey = IdempotencyKey.optional().describe(
  'Names this request, such as by its ticket. Repeating a call with the same key is safe, and does nothing twice.',
);

export const Keyed = z.object({ idempotencyKey });
export const Wrapped = z.strictObject({ input: z.unknown().optional(), idempotencyKey });
export const SendEvent = z.strictObject({
  runId,
  event: OutsideEvent.describe("The event's type, beside the fields of its payload."),
  idempotencyKey,
});
export const GetRun = z.strictObject({
  runId,
  waitSeconds: z
    .number()
    .min(0)
    .max(WAIT_SECONDS)
    .optional()
    .describe('Waits this long for the run to end. Without it, waits only while the run is at work.'),
});

export function objectSchema(schema: z.ZodObject): ObjectSchema {
  return { ...jsonSchemaOf(schema, 'input'), type: 'object' };
}

/** A name that MCP does not allow, or that is taken, gets a suffix that does not depend on the other workflows. */
export function toolName(workflow: string): string {
  if (/^[\w-]+$/.test(workflow) && !['get_run', 'send_event'].includes(workflow)) return workflow;
  const ascii = workflow.normalize('NFKD').replace(/[^\w-]/g, '');
  return `${ascii.slice(0, 55) || 'workflow'}_${hash('sha256', workflow).slice(0, 8)}`;
}

/** A tool's arguments are the input's own fields where `idempotencyKey` can go beside them, and otherwise wrap it. */
export function argumentsOf(workflow: Workflow): { schema: ObjectSchema; isWrapped: boolean } {
  const input = jsonSchemaOf(workflow.input, 'input') ?? {};
  const key = Object(objectSchema(Keyed).properties);
  const root = rootOf(input);
  const { properties } = root;
  const isFlat =
    root.type === 'object' &&
    isRecord(properties) &&
    !('idempotencyKey' in properties) &&
    !('default' in root) &&
    !JSON.stringify(input).includes('"$ref":"#"');
  if (isFlat)
    return { schema: { ...root, type: 'object', properties: { ...properties, ...key } }, isWrapped: false };
  const { schema, definitions } = nested(input, '/properties/input');
  const isNeeded = workflow.input !== undefined && workflow.input._zod.optin !== 'optional';
  return {
    schema: {
      type: 'object',
      properties: { input: schema, ...key },
      required: isNeeded ? ['input'] : [],
      additionalProperties: false,
      ...definitions,
    },
    isWrapped: true,
  };
}

/** Even an input that takes any field must not swallow the key, or a repeated call would start a second run. */
export function misspeltKeys(fields: object, shape: Shape): Issue[] {
  return Object.keys(fields)
    .filter((name) => /^idempoten\w+[_-]?key$/i.test(name) && !shape.declared.includes(name))
    .map((path) => ({ path, message: 'write it as idempotencyKey.' }));
}

/** A schema with an id is only a reference to one of its own `$defs`. */
function rootOf({ $ref, ...schema }: JsonSchema): JsonSchema {
  const name = typeof $ref === 'string' ? $ref.replace('#/$defs/', '') : '';
  return { ...Object(isRecord(schema.$defs) && own(schema.$defs, name)), ...schema };
}

/** A schema as it must be written at `pointer` in another, whose root gets its `definitions`. */
export function nested(whole: JsonSchema, pointer: string): { schema: JsonSchema; definitions: JsonSchema } {
  const { $defs, ...schema }: JsonSchema = JSON.parse(JSON.stringify(whole), (key, value: unknown) =>
    key === '$ref' && value === '#' ? `#${pointer}` : value,
  );
  return { schema, definitions: $defs ? { $defs } : {} };
}
