import type { RouterRoute } from 'hono/types';
import { toJSONSchema, type z } from 'zod';
import type { JsonSchema } from '../src/core/schema.ts';
import type { Workflow } from '../src/core/workflow.ts';
import { componentName, SCHEMAS, toComponents, unwrapped } from './schemas/components.ts';
import { jsonSchemaOf } from './schemas/json-schema.ts';
import { type Operation, operationOf } from './operation.ts';
import { named } from './schemas/parts.ts';
import { type Definition, definitionOf } from './routes/workflows.ts';

type Json = Record<string, unknown>;

const PATH_PARAMETERS: Record<string, string> = {
  name: "A workflow's name.",
  id: 'Its id. For a run, `<workflow>:<key>` works too.',
};

const HEALTH = {
  operationId: 'getHealth',
  summary: 'Whether the server can take work',
  security: [],
  responses: { 200: { description: 'It can.' }, default: { $ref: '#/components/responses/Problem' } },
};

/** The OpenAPI 3.1 document, made from the routes' own schemas and the workflows'. */
export function openApi(
  routes: readonly RouterRoute[],
  workflows: readonly Workflow[],
  { prefix, secured }: { readonly prefix: string; readonly secured: boolean },
): Json {
  const paths: Record<string, Json> = { '/healthz': { get: HEALTH } };
  const schemas = replySchemas();
  const add = (id: string, schema: JsonSchema | null): Json => {
    Object.assign(schemas, toComponents(id, schema ?? {}));
    return { $ref: SCHEMAS + id };
  };
  const definitions = workflows.map(definitionOf);

  for (const { method, path, handler } of routes) {
    const op = operationOf(handler);
    if (!op) continue;
    const body = op.id === 'sendEvent' ? eventsBody(definitions, add) : undefined;
    const template = path.replace(/:(\w+)/g, '{$1}');
    paths[template] = { ...paths[template], [method.toLowerCase()]: describe(op, template, body) };
    if (op.id !== 'startRun') continue;
    for (const definition of definitions) {
      const own = template.replace('{name}', encodeURIComponent(definition.name));
      paths[own] = { post: describeStart(op, own, definition, add) };
    }
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Keelson', version: '1', description: 'Start, watch and steer durable workflows.' },
    servers: [{ url: encodeURI(prefix) || '/' }],
    security: secured ? [{ token: [] }] : [],
    paths,
    components: {
      schemas,
      responses: {
        Problem: {
          description: 'The request was refused, or failed.',
          content: { 'application/problem+json': { schema: { $ref: `${SCHEMAS}Problem` } } },
        },
      },
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
    },
  };
}

type AddSchema = (id: string, schema: JsonSchema | null) => Json;

function describe(op: Operation, path: string, body?: Json, reply?: Json): Json {
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name = '']) => ({
    name,
    in: 'path',
    required: true,
    description: PATH_PARAMETERS[name],
    schema: { type: 'string' },
  }));
  const others = (op.media ?? []).map((type) => [type, { schema: { type: 'string' } }]);
  const schema = reply ?? (op.reply && { $ref: SCHEMAS + named.get(op.reply)?.id });
  return {
    operationId: op.id,
    summary: op.summary,
    description: op.scopes.length > 0 ? `Needs the scope ${op.scopes.join(' or ')}.` : undefined,
    parameters: [...inPath, ...parameters(op.query, 'query'), ...parameters(op.header, 'header')],
    requestBody: op.json && {
      required: body !== undefined || !op.json.safeParse({}).success,
      content: { 'application/json': { schema: body ?? jsonSchemaOf(op.json, 'input') } },
    },
    responses: {
      [op.status ?? 200]: {
        description: 'Success.',
        content: { ...(schema && { 'application/json': { schema } }), ...Object.fromEntries(others) },
      },
      ...(op.accepted && { 202: { description: op.accepted, content: { 'application/json': { schema } } } }),
      default: { $ref: '#/components/responses/Problem' },
    },
  };
}

function parameters(fields: z.ZodObject | undefined, where: 'query' | 'header'): Json[] {
  return Object.entries(fields?.shape ?? {}).map(([name, field]) => {
    const { description, pattern, ...schema } = jsonSchemaOf(field, 'input') ?? {};
    return {
      name,
      in: where,
      description,
      schema: schema.type === 'string' ? { ...schema, pattern } : schema,
    };
  });
}

/** The start route again, with one workflow's input and output. */
function describeStart(op: Operation, path: string, definition: Definition, add: AddSchema): Json {
  const id = componentName(definition.name);
  const input = add(`${id}.Input`, definition.input);
  const output = { anyOf: [add(`${id}.Output`, definition.output), { type: 'null' }] };
  const root = unwrapped(definition.input);
  const required = root?.type !== undefined && !('default' in root) ? ['input'] : [];
  return describe(
    { ...op, id: `start_${id}`, summary: `Start a run of ${definition.name}` },
    path,
    {
      type: 'object',
      properties: { ...Object(jsonSchemaOf(op.json, 'input')?.properties), input },
      required,
      additionalProperties: false,
    },
    { allOf: [{ $ref: `${SCHEMAS}Run` }, { type: 'object', properties: { output } }] },
  );
}

function eventsBody(definitions: readonly Definition[], add: AddSchema): Json {
  const typed = (type: Json): Json => ({ type: 'object', properties: { type }, required: ['type'] });
  const declared = definitions.flatMap(({ name, events }) =>
    Object.entries(events ?? {}).map(([type, schema]) => {
      const payload = unwrapped(schema);
      // `type` comes beside the payload's fields, even when its schema is strict.
      const fields = payload?.properties
        ? { ...payload, properties: { ...Object(payload.properties), type: {} } }
        : payload;
      return {
        allOf: [typed({ const: type }), add(`${componentName(name)}.Event.${componentName(type)}`, fields)],
      };
    }),
  );
  const open = declared.length === 0 || definitions.some(({ events }) => events === null);
  return { anyOf: open ? [...declared, typed({ type: 'string' })] : declared };
}

function replySchemas(): Json {
  const { schemas } = toJSONSchema(named, { io: 'input', uri: (id) => SCHEMAS + id });
  return Object.fromEntries(
    Object.entries(schemas).map(([id, { $schema: _dialect, $id: _id, ...schema }]) => [id, schema]),
  );
}
