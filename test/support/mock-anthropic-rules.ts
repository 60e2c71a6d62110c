/* What the Messages API answers 400 to, as its documentation describes it. Each rule throws its reason. */

export type Block = { readonly type: string; readonly [field: string]: unknown };
export type Schema = { readonly [keyword: string]: unknown };
export type Body = {
  readonly model: string;
  readonly max_tokens: number;
  readonly system?: string | readonly Block[];
  readonly messages: readonly { readonly role: string; readonly content: string | readonly Block[] }[];
  readonly tools?: readonly {
    readonly name: string;
    readonly description?: string;
    readonly input_schema: Schema;
    readonly strict?: boolean;
  }[];
  readonly output_config?: { readonly format?: { readonly type: string; readonly schema: Schema } };
  readonly tool_choice?: { readonly type: string };
  readonly [field: string]: unknown;
};

/** What the server has said before, to hold later requests to it. */
export type Memory = {
  /** By signature: the thinking, and the fingerprint of the conversation that led to it. */
  readonly thoughts: Map<string, { readonly thinking: string; readonly after: string }>;
  /** By tool call id: the signature of the thinking that came with it. */
  readonly calls: Map<string, string>;
  /** The fingerprints of the answers that ended in pause_turn. */
  readonly paused: Set<string>;
};

const FIELDS =
  'model max_tokens messages system stream tools tool_choice output_config inference_geo metadata stop_sequences thinking service_tier temperature top_p top_k'.split(
    ' ',
  );
const KEYWORDS =
  'type properties required additionalProperties items enum const anyOf allOf description title default format pattern minItems $ref $defs'.split(
    ' ',
  );
const FORMATS = 'date-time time date duration email hostname uri ipv4 ipv6 uuid'.split(' ');

function must(condition: unknown, reason: string): asserts condition {
  if (!condition) throw new Error(reason);
}

export function blocksOf(content: string | readonly Block[] | undefined): readonly Block[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
}

export function fingerprint(value: unknown): string {
  return JSON.stringify(value, (key, part) => (key === 'cache_control' ? undefined : part));
}

export function conversationBefore(body: Body, index: number): string {
  return fingerprint([body.system, body.tools, body.messages.slice(0, index)]);
}

export function checkRequest(body: Body, memory: Memory): void {
  const text = JSON.stringify(body, (_key, part) => {
    must(typeof part !== 'string' || !/\p{Surrogate}/u.test(part), 'The body holds half a surrogate pair');
    return part;
  });
  for (const field of Object.keys(body)) must(FIELDS.includes(field), `${field}: unknown field`);
  must(typeof body.model === 'string', 'model: required');
  must(Number.isInteger(body.max_tokens) && body.max_tokens > 0, 'max_tokens: must be a positive integer');
  must((text.match(/[^\\]"cache_control":/g) ?? []).length <= 4, 'At most 4 cache_control markers');
  if (body.model.includes('-5-6')) {
    for (const field of ['temperature', 'top_p', 'top_k'])
      must(!(field in body), `${field}: not for this model`);
    must(!['any', 'tool'].includes(body.tool_choice?.type ?? ''), 'tool_choice: this model cannot be forced');
  }
  for (const block of blocksOf(body.system)) checkBlock(block, 'system');
  checkMessages(body, memory);

  const counts = { optional: 0, unions: 0 };
  const names = (body.tools ?? []).map(({ name }) => name);
  must(new Set(names).size === names.length, 'tools: names must be unique');
  for (const tool of body.tools ?? []) {
    must(/^[\w-]{1,64}$/.test(tool.name), 'tools: bad name');
    must(tool.input_schema?.type === 'object', `tools.${tool.name}: input_schema must be an object`);
    must(
      !['anyOf', 'oneOf', 'allOf'].some((key) => key in tool.input_schema),
      `tools.${tool.name}: no union at the top`,
    );
    if (tool.strict) checkSchema(tool.input_schema, tool.name, tool.input_schema, [], counts);
  }
  const format = body.output_config?.format;
  if (format) {
    must(format.type === 'json_schema' && format.schema?.type === 'object', 'format: needs an object schema');
    checkSchema(format.schema, 'schema', format.schema, ['#'], counts);
  }
  must(counts.optional <= 24, 'schema: more than 24 optional fields');
  must(counts.unions <= 16, 'schema: more than 16 union fields');
}

function checkMessages(body: Body, memory: Memory): void {
  const { messages } = body;
  must(Array.isArray(messages) && messages[0]?.role === 'user', 'messages: must start with a user message');
  let open: unknown[] = [];
  const seen = new Set<unknown>();
  for (const [index, { role, content }] of body.messages.entries()) {
    const where = `messages.${index}`;
    const blocks = blocksOf(content);
    must(role === 'user' || role === 'assistant', `${where}: bad role`);
    must(blocks.length > 0, `${where}: content must not be empty`);
    for (const block of blocks) checkBlock(block, where);

    const results = blocks.filter(({ type }) => type === 'tool_result');
    const answered = results.map((block) => block.tool_use_id);
    must(
      open.every((id) => answered.includes(id)),
      `${where}: each tool_use needs its tool_result in the next message`,
    );
    must(answered.length === open.length, `${where}: a tool_result has no tool_use in the message before`);
    must(
      results.every((block, at) => blocks[at] === block),
      `${where}: tool_result blocks must come first`,
    );
    open = blocks.filter(({ type }) => type === 'tool_use').map(({ id }) => id);

    for (const id of open) {
      must(!seen.has(id), `${where}: tool_use ids must be unique`);
      seen.add(id);
      const signature = memory.calls.get(String(id));
      must(!signature || blocks[0]?.signature === signature, `${where}: the thinking block was dropped`);
    }
    for (const block of blocks.filter(({ type }) => type === 'thinking')) {
      const thought = memory.thoughts.get(String(block.signature));
      must(thought && thought.thinking === block.thinking, `${where}: thinking must come back unchanged`);
      must(thought.after === conversationBefore(body, index), `${where}: the history before it was changed`);
    }
  }
  must(open.length === 0, 'messages: the last tool_use has no tool_result');
  const last = body.messages.at(-1);
  must(
    last?.role === 'user' || memory.paused.has(fingerprint(last?.content)),
    'messages: prefill is not supported',
  );
}

function checkBlock(block: Block, where: string): void {
  const source = (block.source ?? {}) as Record<string, unknown>;
  if (block.type === 'text')
    must(typeof block.text === 'string' && block.text.trim(), `${where}: text must not be blank`);
  else if (block.type === 'image')
    must(/^image\/(jpeg|png|gif|webp)$/.test(String(source.media_type)), `${where}: bad media_type`);
  else if (block.type === 'document')
    must(source.media_type === 'application/pdf' && source.data, `${where}: bad document`);
  else if (block.type === 'tool_use')
    must(block.input?.constructor === Object, `${where}: input must be an object`);
  else if (block.type === 'tool_result')
    must(!block.is_error || block.content, `${where}: an error needs content`);
  else must(['thinking', 'redacted_thinking'].includes(block.type), `${where}: unknown block ${block.type}`);
}

function checkSchema(
  schema: Schema,
  path: string,
  root: Schema,
  open: string[],
  counts: { optional: number; unions: number },
): void {
  const inner = (part: unknown, name: string, refs = open): void =>
    checkSchema(part as Schema, `${path}.${name}`, root, refs, counts);
  for (const keyword of Object.keys(schema))
    must(KEYWORDS.includes(keyword), `${path}: ${keyword} is not supported`);
  if (typeof schema.$ref === 'string') {
    must(!open.includes(schema.$ref), `${path}: recursion is not supported`);
    const name = schema.$ref.replace('#/$defs/', '');
    return inner((root.$defs as Schema)[name], name, [...open, schema.$ref]);
  }
  must(
    ['type', 'anyOf', 'allOf', 'enum', 'const'].some((key) => key in schema),
    `${path}: needs a type`,
  );
  must(!(schema.anyOf && schema.type), `${path}: anyOf cannot stand beside type`);
  must(!schema.format || FORMATS.includes(schema.format as string), `${path}: unsupported format`);
  must(((schema.minItems as number | undefined) ?? 0) <= 1, `${path}: minItems is 0 or 1`);
  if (schema.anyOf || Array.isArray(schema.type)) counts.unions++;
  for (const [index, option] of ((schema.anyOf ?? schema.allOf ?? []) as unknown[]).entries())
    inner(option, String(index));
  if (schema.items) inner(schema.items, 'items');
  if (schema.type !== 'object') return;
  must(schema.additionalProperties === false, `${path}: additionalProperties must be false`);
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    if (!((schema.required ?? []) as string[]).includes(name)) counts.optional++;
    inner(field, name);
  }
}
