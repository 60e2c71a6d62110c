import type { Data } from '../../core/data.ts';
import type { ModelAnswer, ModelFailure } from '../../core/model.ts';
import { type Ended, failed } from '../../core/step.ts';

/** The explanation is only logged: it may quote a value, and this failure counts as holding none. */
export function refused({ model, refusal: { category } = {}, requestId }: ModelAnswer): Ended {
  const message = `${model} declined to answer${category ? ` (${category})` : ''}.`;
  return failed('model_refused', message, defined({ category, requestId }));
}

export function truncated({ content }: ModelAnswer, maxTokens: number): Ended {
  const wrote = content.some(
    (part) => part.type === 'toolCall' || (part.type === 'text' && part.text !== ''),
  );
  const thought = content.some(({ type }) => type === 'opaque');
  const fix = `Raise maxTokens${thought || !wrote ? ', lower effort' : ''}, or send or ask for less.`;
  const cause =
    thought && !wrote
      ? `Thinking used up maxTokens (${maxTokens}) or the context window before any answer.`
      : `The answer was cut off by maxTokens (${maxTokens}) or the context window.`;
  return failed('model_truncated', `${cause} ${fix}`);
}

/** Whether a rejection is for a key or a spend limit, in which the transcript has no part. */
export function isAboutAccount({ status = 0, code = '' }: ModelFailure): boolean {
  return (
    [401, 402, 403, 429].includes(status) ||
    /^(authentication|billing|permission)_error$|quota|spend_limit/.test(code)
  );
}

/** What the provider's support would ask for. */
export function detailsOf({ status, code, requestId }: ModelFailure): Data {
  return defined({ status, code, requestId });
}

function defined(fields: Readonly<Record<string, Data>>): Data {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
