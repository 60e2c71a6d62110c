import type Anthropic from '@anthropic-ai/sdk';
import { inputTokens, REGIONAL_FACTOR } from '../../core/cost.ts';
import { isList, isRecord, own, toData } from '../../core/data.ts';
import type { Message, ModelAnswer, ModelRequest, Part, Tokens } from '../../core/model.ts';
import { KEPT } from '../ai-sdk/spec.ts';
import { wellFormed } from '../http.ts';

const CACHE = { type: 'ephemeral' } as const;

const FAST_FACTOR = 2;

const STOPS: Readonly<Record<Anthropic.StopReason, ModelAnswer['stop']>> = {
  end_turn: 'end',
  stop_sequence: 'end',
  tool_use: 'toolCalls',
  pause_turn: 'paused',
  max_tokens: 'truncated',
  model_context_window_exceeded: 'truncated',
  refusal: 'refused',
  schema_enforcement_failed: 'malformed',
};

/**
 * Writing to the cache costs extra, so only what will be sent again is cached: the system prompt, which
 * runs share, and the transcript of a conversation with tools.
 */
export function toParams(request: ModelRequest): Anthropic.MessageCreateParamsNonStreaming {
  const { model, system, messages, maxTokens, schema, effort, thinking, tools = [] } = request;
  const { tools: serverTools, output_config: output, ...extra } = request.providerOptions?.anthropic ?? {};
  const offered = [
    ...tools.map(({ name, description, schema: input }) => ({
      name,
      description,
      input_schema: { ...input, type: 'object' as const },
    })),
    // They are the user's own words to the API, which checks them.
    ...((isList(serverTools) ? serverTools : []) as unknown as Anthropic.ToolUnion[]),
  ];
  const config: Anthropic.OutputConfig = {
    ...(isRecord(output) && output),
    ...(effort && { effort }),
    ...(schema && { format: { type: 'json_schema', schema } }),
  };
  return {
    ...extra,
    model,
    max_tokens: maxTokens,
    messages: messages.map((each, index) =>
      toMessage(each, tools.length > 0 && index === messages.length - 1),
    ),
    ...(system?.trim() && { system: [{ type: 'text', text: wellFormed(system), cache_control: CACHE }] }),
    ...(Object.keys(config).length > 0 && { output_config: config }),
    ...(thinking !== undefined && { thinking: toThinking(thinking) }),
    ...(offered.length > 0 && { tools: offered }),
  };
}

function toThinking(thinking: NonNullable<ModelRequest['thinking']>): Anthropic.ThinkingConfigParam {
  if (typeof thinking === 'object') return { type: 'enabled', budget_tokens: thinking.budgetTokens };
  return { type: thinking ? 'adaptive' : 'disabled' };
}

/** The breakpoint is on a block, because Bedrock and Vertex refuse one for the whole request. */
function toMessage({ role, content }: Message, cached: boolean): Anthropic.MessageParam {
  // A deploy may have moved the conversation here from another provider.
  const parts = content.filter(
    (part) => !(part.type === 'opaque' && isRecord(part.block) && part.block.type === KEPT),
  );
  const marked = cached ? parts.findLastIndex(({ type }) => type !== 'opaque') : -1;
  const blocks = parts.map((part, index) => ({
    ...toBlock(part),
    ...(index === marked && { cache_control: CACHE }),
  }));
  return { role, content: blocks };
}

function toBlock(part: Part): Anthropic.ContentBlockParam {
  switch (part.type) {
    case 'text':
      return { type: 'text', text: wellFormed(part.text) };
    case 'image': {
      // The API names the types that it takes when it rejects another.
      const media_type = part.mediaType as Anthropic.Base64ImageSource['media_type'];
      return { type: 'image', source: { type: 'base64', media_type, data: part.data } };
    }
    case 'pdf':
      return { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: part.data } };
    case 'toolCall':
      return { type: 'tool_use', id: part.id, name: part.name, input: part.input };
    case 'toolResult':
      return {
        type: 'tool_result',
        tool_use_id: part.id,
        content: wellFormed(part.text),
        is_error: part.isError,
      };
    case 'opaque':
      // It came from the API, through toPart.
      return part.block as unknown as Anthropic.ContentBlockParam;
  }
}

export function toAnswer(message: Anthropic.Message, requestId?: string | null): ModelAnswer {
  const { usage, stop_details: refusal } = message;
  const tokens = toTokens(usage);
  const priceFactor =
    (usage.inference_geo === 'us' ? REGIONAL_FACTOR : 1) * (usage.speed === 'fast' ? FAST_FACTOR : 1);
  return {
    type: 'answer',
    model: message.model,
    content: message.content.map(toPart),
    // A reason that is newer than this table must not pass for a finished answer.
    stop: own(STOPS, message.stop_reason ?? '') ?? 'malformed',
    tokens,
    // A gateway may fill in zeros for what it does not know.
    ...(inputTokens(tokens) === 0 && !refusal && { estimated: true }),
    ...(priceFactor !== 1 && { priceFactor }),
    ...(refusal?.type === 'refusal' && {
      refusal: { category: refusal.category ?? undefined, explanation: refusal.explanation ?? undefined },
    }),
    ...(requestId && { requestId }),
  };
}

export function toTokens(usage: Anthropic.Usage): Tokens {
  return {
    input: usage.input_tokens ?? 0,
    output: usage.output_tokens ?? 0,
    cacheRead: usage.cache_read_input_tokens ?? 0,
    cacheWrite: usage.cache_creation_input_tokens ?? 0,
  };
}

function toPart(block: Anthropic.ContentBlock): Part {
  if (block.type === 'text') return { type: 'text', text: block.text };
  if (block.type !== 'tool_use') return { type: 'opaque', block: toData(block, 'a block of the answer') };
  return {
    type: 'toolCall',
    id: block.id,
    name: block.name,
    input: toData(block.input, "a tool call's input"),
  };
}
