import { type Price, REGIONAL_FACTOR } from './cost.ts';
import { type Data, isRecord } from './data.ts';
import type { ModelSettings } from './model.ts';

/* What a step's `providerOptions` may do. Names are compared without case or underscores, as providers differ in both. */

const names = (list: string): ReadonlySet<string> => new Set(list.toLowerCase().split(/\s+/));
const plain = (name: string): string => name.replaceAll('_', '').toLowerCase();

const SET_BY_STEP = names(
  'model messages system stream maxTokens maxOutputTokens maxCompletionTokens responseFormat n',
);

const FREE = names(`temperature topP topK minP seed stop stopSequences frequencyPenalty presencePenalty
  repetitionPenalty logitBias user userProfileId workspaceId metadata labels diagnostics safetyIdentifier
  safetySettings threshold store include promptCacheKey parallelToolCalls toolChoice reasoning reasoningEffort
  reasoningSummary thinkingConfig effort textVerbosity strictJsonSchema structuredOutputs systemMessageMode
  forceReasoning chatTemplateKwargs`);

function optionsIn({ providerOptions = {} }: ModelSettings): { path: string; name: string; value: Data }[] {
  return Object.entries(providerOptions).flatMap(([provider, options]) =>
    Object.entries(options)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => ({ path: `providerOptions.${provider}.${name}`, name: plain(name), value })),
  );
}

/** The path of an option that would replace what the step itself sends. */
export function overridingOption(settings: ModelSettings): string | undefined {
  return optionsIn(settings).find(({ name }) => SET_BY_STEP.has(name))?.path;
}

/** The path of an option that may cost more than a call reserves. One that is not known to be free counts as such. */
export function unpricedOption(settings: ModelSettings, price: Price): string | undefined {
  if (price.input === 0 && price.output === 0) return undefined;
  return optionsIn(settings).find(({ name, value }) => !isPriced(name, value))?.path;
}

function isPriced(name: string, value: Data): boolean {
  if (name === 'servicetier') return typeof value === 'string' && /^(auto|default|flex|standard)/.test(value);
  if (name === 'speed') return value === 'standard';
  if (name === 'inferencegeo') return value === 'us' || value === 'global';
  // The AI SDK adds such a budget to the longest answer.
  if (name === 'thinking') return !(isRecord(value) && 'budgetTokens' in value);
  return FREE.has(name);
}

/** What the options multiply the price by. */
export function priceFactorOf(settings: ModelSettings): number {
  const inUs = optionsIn(settings).some(({ name, value }) => name === 'inferencegeo' && value === 'us');
  return inUs ? REGIONAL_FACTOR : 1;
}
