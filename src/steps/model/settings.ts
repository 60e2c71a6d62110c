import { isRecord, toData } from '../../core/data.ts';
import { messageOf } from '../../core/errors.ts';
import type { ModelSettings } from '../../core/model.ts';
import { overridingOption } from '../../core/provider-options.ts';
import { badOption } from '../options.ts';

const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'];

/** Checks a step's `effort`, `thinking` and `providerOptions`. Those that are not set have no key. */
export function readSettings(kind: string, given: ModelSettings, maxTokens: number): ModelSettings {
  const { effort, thinking, providerOptions } = given;
  if (effort !== undefined && !EFFORTS.includes(effort))
    throw badOption(kind, `effort is one of ${EFFORTS.join(', ')}, not ${JSON.stringify(effort)}.`);
  if (thinking !== undefined && typeof thinking !== 'boolean') {
    const budget = thinking?.budgetTokens;
    if (!Number.isInteger(budget) || budget < 1 || budget >= maxTokens) {
      const problem = `thinking is true, false or { budgetTokens }, a whole number below maxTokens (${maxTokens}).`;
      throw badOption(kind, problem);
    }
  }
  return {
    ...(effort && { effort }),
    ...(thinking !== undefined && { thinking }),
    ...(providerOptions !== undefined && { providerOptions: readProviderOptions(kind, providerOptions) }),
  };
}

function readProviderOptions(
  kind: string,
  given: NonNullable<ModelSettings['providerOptions']>,
): ModelSettings['providerOptions'] {
  if (!isRecord(given) || !Object.values(given).every(isRecord)) {
    throw badOption(kind, "providerOptions go under their provider's name, as in { openai: { seed: 1 } }.");
  }
  const overriding = overridingOption({ providerOptions: given });
  if (overriding)
    throw badOption(kind, `${overriding} would replace what the step sends. Use the step's option.`);
  try {
    // Its shape was checked above, and this only copies and freezes it.
    return toData(given, 'providerOptions') as ModelSettings['providerOptions'];
  } catch (error) {
    throw badOption(kind, messageOf(error));
  }
}
