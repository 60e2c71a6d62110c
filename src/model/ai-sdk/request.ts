import { type Data, isList, isRecord } from '../../core/data.ts';
import type { Message, ModelRequest, Part } from '../../core/model.ts';
import { wellFormed } from '../http.ts';
import { type CallOptions, KEPT, type Kept, type LanguageModel, type ProviderOptions } from './spec.ts';

type Prompt = CallOptions['prompt'][number][];
type Options = ProviderOptions[string];

/** Throws if the provider cannot be told one of the request's settings. */
export function toCallOptions(model: LanguageModel, request: ModelRequest): CallOptions {
  const { schema, tools = [], maxTokens, providerOptions: given = {} } = request;
  // Many servers cannot call a tool while they are held to a schema, and some take JSON but no schema.
  const asJson = schema !== undefined && tools.length === 0;
  const enforced = asJson && model.supportsStructuredOutputs !== false;
  const told = schema && !enforced && `${ANSWER_AS_JSON}\n${JSON.stringify(schema)}`;
  const system = [request.system?.trim() && request.system, told].filter(Boolean).join('\n\n');

  const { reasoning, options } = reasoningOf(model, request);
  const loose = enforced && isLikeOpenAi(model) && !isStrict(schema);
  // Google's package reads only one of its two keys.
  const key =
    model.provider.includes('vertex') && given.vertex ? 'vertex' : (model.provider.split('.')[0] ?? '');
  return {
    prompt: [
      ...(system ? [{ role: 'system', content: wellFormed(system) }] : []),
      ...toPrompt(model, request),
    ],
    maxOutputTokens: maxTokens,
    responseFormat: asJson ? { type: 'json', ...(enforced && { schema }) } : undefined,
    tools: tools.length
      ? tools.map(({ schema: inputSchema, ...tool }) => ({ type: 'function', ...tool, inputSchema }))
      : undefined,
    reasoning,
    providerOptions: {
      ...given,
      [key]: { ...(loose && { strictJsonSchema: false }), ...options, ...given[key] },
    },
  };
}

const ANSWER_AS_JSON = 'Give your final answer as JSON and nothing else. It must fit this JSON Schema:';

function isLikeOpenAi({ provider }: LanguageModel): boolean {
  return /^(?!google\.).*\.(chat|responses)$/.test(provider);
}

/** Whether OpenAI's strict mode takes a schema. It refuses optional fields, untyped ones, and the format `uri`. */
function isStrict(schema: Data): boolean {
  if (!isRecord(schema)) return true;
  const { type, properties, required, items, anyOf, $defs, $ref, format } = schema;
  const [fields, definitions] = [properties, $defs].map((each) =>
    isRecord(each) ? Object.values(each) : [],
  );
  if (format === 'uri' || !(type ?? anyOf ?? $ref)) return false;
  if (fields?.length !== (isList(required) ? required.length : 0)) return false;
  return [fields, definitions, items, anyOf].flat().every(isStrict);
}

/** Version 4 has one setting for all providers. Version 3 has only each provider's own. */
function reasoningOf(
  model: LanguageModel,
  { effort, thinking }: ModelRequest,
): { readonly reasoning?: string; readonly options?: Options } {
  if (effort === undefined && thinking === undefined) return {};
  const google = model.provider.startsWith('google.');
  const level = thinking === false ? 'none' : (effort ?? 'medium');
  if (typeof thinking === 'object') {
    if (google && !effort) return { options: { thinkingConfig: { thinkingBudget: thinking.budgetTokens } } };
  } else if (model.specificationVersion !== 'v3') return { reasoning: level };
  else if (isLikeOpenAi(model)) return { options: { reasoningEffort: level } };
  else if (google) {
    const thinkingLevel = ['xhigh', 'max'].includes(level) ? 'high' : level;
    return { options: { thinkingConfig: level === 'none' ? { thinkingBudget: 0 } : { thinkingLevel } } };
  }
  throw new Error(
    `The provider "${model.provider}" cannot be told this step's effort or thinking. Give its own option in providerOptions instead.`,
  );
}

function toPrompt(model: LanguageModel, { messages }: ModelRequest): Prompt {
  const prompt: Prompt = [];
  const toolNames = new Map<string, string>();
  for (const message of messages) {
    const results = message.content.filter((part) => part.type === 'toolResult');
    const content = results.map(({ id, text, isError }) => ({
      type: 'tool-result',
      toolCallId: id,
      toolName: toolNames.get(id) ?? '',
      output: { type: isError ? 'error-text' : 'text', value: wellFormed(text) },
    }));
    if (content.length > 0) prompt.push({ role: 'tool', content });
    for (const part of message.content) if (part.type === 'toolCall') toolNames.set(part.id, part.name);
    const rest = toContent(model, message);
    if (rest.length > 0) prompt.push({ role: message.role, content: rest });
  }
  return prompt;
}

function toContent(model: LanguageModel, { content }: Message): object[] {
  const keptIn = (part: Part | undefined): Kept | undefined => {
    if (part?.type !== 'opaque' || !isRecord(part.block)) return undefined;
    // Only answer.ts writes a block of this type.
    return part.block.type === KEPT && part.block.provider === model.provider
      ? (part.block as Kept)
      : undefined;
  };
  return content.flatMap((part, index): object[] => {
    const [kept, before] = [keptIn(part), keptIn(content[index - 1])];
    if (kept?.reasoning !== undefined)
      return [{ type: 'reasoning', text: wellFormed(kept.reasoning), providerOptions: kept.metadata }];
    const providerOptions = before?.reasoning === undefined ? before?.metadata : undefined;
    switch (part.type) {
      case 'text':
        return [{ type: 'text', text: wellFormed(part.text), providerOptions }];
      case 'toolCall':
        return [
          { type: 'tool-call', toolCallId: part.id, toolName: part.name, input: part.input, providerOptions },
        ];
      case 'image':
      case 'pdf': {
        const data = model.specificationVersion === 'v3' ? part.data : { type: 'data', data: part.data };
        return [{ type: 'file', mediaType: part.type === 'pdf' ? 'application/pdf' : part.mediaType, data }];
      }
      default:
        return [];
    }
  });
}
