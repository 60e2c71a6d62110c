import { type Data, isRecord, own, toData } from '../../core/data.ts';
import { type ModelAnswer, type ModelResult, NO_TOKENS, type Part, type Tokens } from '../../core/model.ts';
import { KEPT, type Kept, type ProviderOptions, type StreamPart, type Usage } from './spec.ts';

const STOPS: Readonly<Record<string, ModelAnswer['stop']>> = {
  stop: 'end',
  'tool-calls': 'toolCalls',
  length: 'truncated',
  'content-filter': 'refused',
  other: 'malformed',
};

type Block = { readonly type: string; text: string; metadata?: ProviderOptions };
type ToolCall = Extract<StreamPart, { type: 'tool-call' }>;

/** Gathers a stream's parts into an answer. */
export class AnswerBuilder {
  readonly #provider: string;
  readonly #blocks: (Block | ToolCall)[] = [];
  /** A provider may use an id again once its block has ended. */
  readonly #open = new Map<string, Block>();
  #model: string;
  #finish: Extract<StreamPart, { type: 'finish' }> | undefined;

  constructor(provider: string, model: string) {
    this.#provider = provider;
    this.#model = model;
  }

  /** Throws the error that a part carries. */
  add(part: StreamPart): void {
    if (part.type === 'error') throw part.error;
    if (part.type === 'finish') this.#finish = part;
    else if (part.type === 'response-metadata') this.#model = part.modelId || this.#model;
    else if (part.type === 'tool-call') this.#blocks.push(...(part.providerExecuted ? [] : [part]));
    else if ('id' in part) {
      const [type = '', stage] = part.type.split('-');
      if ((type !== 'text' && type !== 'reasoning') || stage === 'file') return;
      const key = `${type} ${part.id}`;
      let block = stage === 'start' ? undefined : this.#open.get(key);
      if (!block) this.#blocks.push((block = { type, text: '' }));
      this.#open.set(key, block);
      block.text += part.delta ?? '';
      block.metadata = part.providerMetadata ?? block.metadata;
    }
  }

  build(requestId: string | undefined): ModelResult {
    const { usage, finishReason } = this.#finish ?? {};
    const tokens = toTokens(usage, this.#blocks.length > 0);
    const told = own(STOPS, finishReason?.unified ?? '');
    // Some providers say `other` for a stream that ended with no reason at all.
    if (!told || (told === 'malformed' && finishReason?.raw === undefined)) {
      const message = `The answer broke off: ${finishReason?.raw ?? 'its stream ended early'}`;
      return { type: 'unavailable', message, requestId, tokens };
    }
    const content = this.#blocks.flatMap((block) => this.#partsOf(block));
    const calls = content.filter((part) => part.type === 'toolCall');
    let stop = told;
    if (told === 'end' || told === 'toolCalls') {
      if (calls.some(({ input }) => !isRecord(input))) stop = 'malformed';
      else stop = calls.length > 0 ? 'toolCalls' : 'end';
    }
    return {
      type: 'answer',
      model: this.#model,
      content,
      stop,
      tokens: tokens ?? NO_TOKENS,
      ...(!tokens && { estimated: true }),
      ...(stop === 'refused' && { refusal: { category: finishReason?.raw } }),
      ...(requestId && { requestId }),
    };
  }

  #partsOf(block: Block | ToolCall): Part[] {
    const keep = (fields: Pick<Kept, 'reasoning' | 'metadata'>): Part => {
      const kept: Kept = { type: KEPT, provider: this.#provider, ...fields };
      return { type: 'opaque', block: toData(kept, "the provider's metadata") };
    };
    if (block.type === 'reasoning' && 'text' in block)
      return [keep({ reasoning: block.text, metadata: block.metadata })];
    if ('text' in block && block.text.trim() === '') return [];
    const [part, metadata]: [Part, ProviderOptions | undefined] =
      'text' in block
        ? [{ type: 'text', text: block.text }, block.metadata]
        : [
            { type: 'toolCall', id: block.toolCallId, name: block.toolName, input: readInput(block.input) },
            block.providerMetadata,
          ];
    return metadata ? [keep({ metadata }), part] : [part];
  }
}

/** Text that is not JSON stays text, for the log. */
function readInput(text: string): Data {
  try {
    return toData(JSON.parse(text.trim() || '{}'), "a tool call's input");
  } catch {
    return text;
  }
}

/** Undefined unless both sides were reported. Some providers fill what is missing with zeros. */
function toTokens(
  { inputTokens = {}, outputTokens = {}, raw }: Usage = {},
  wrote = true,
): Tokens | undefined {
  const { total: input = 0, cacheRead = 0, cacheWrite = 0 } = inputTokens;
  const { total = 0, text = 0, reasoning = 0 } = outputTokens;
  // xAI leaves reasoning out of its count of output, and has it only in the sum of both sides.
  const rest = typeof raw?.total_tokens === 'number' ? raw.total_tokens - input : 0;
  const output = Math.max(total, text + reasoning, rest);
  if (!(input > 0) || (wrote && !(output > 0))) return undefined;
  return { input: Math.max(0, input - cacheRead - cacheWrite), output, cacheRead, cacheWrite };
}
