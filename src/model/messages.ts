import type Anthropic from '@anthropic-ai/sdk';
import { own, toData } from '../core/data.ts';
import type { ModelAnswer, ModelRequest, Part } from '../core/model.ts';

const CACHE = { type: 'ephemeral' } as const;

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
export function toParams(request: ModelRequest): Anthropic.MessageStreamParams {
  const { model, system, messages, maxTokens, schema, tools = [] } = request;
  return {
    model,
    max_tokens: maxTokens,
    messages: messages.map(({ role, content }) => ({ role, content: content.map(toBlock) })),
    ...(system?.trim() && { system: [{ type: 'text', text: wellFormed(system), cache_control: CACHE }] }),
    ...(schema && { output_config: { format: { type: 'json_schema', schema } } }),
    ...(tools.length > 0 && {
      cache_control: CACHE,
      tools: tools.map((tool) => ({
        name: tool.name,
        description: tool.description,
        input_schema: { ...tool.schema, type: 'object' },
      })),
    }),
  };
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

/** Slicing a string can leave half an emoji, and the API rejects the whole request for it. */
function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, '\uFFFD');
}

export function toAnswer(message: Anthropic.Message): ModelAnswer {
  const { usage } = message;
  return {
    type: 'answer',
    model: message.model,
    content: message.content.map(toPart),
    // A reason that is newer than this table must not pass for a finished answer.
    stop: own(STOPS, message.stop_reason ?? '') ?? 'malformed',
    tokens: {
      input: usage.input_tokens ?? 0,
      output: usage.output_tokens ?? 0,
      cacheRead: usage.cache_read_input_tokens ?? 0,
      cacheWrite: usage.cache_creation_input_tokens ?? 0,
    },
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
