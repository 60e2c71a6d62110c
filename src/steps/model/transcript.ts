import { z } from 'zod';
import type { Data } from '../../core/data.ts';
import { messageOf } from '../../core/errors.ts';
import type { Message, ModelAnswer, Part } from '../../core/model.ts';
import { invalid, parse, type Parsed, type Schema } from '../../core/schema.ts';
import type { Wire } from './wire-schema.ts';

const Base64 = z.string().regex(/^[\w+/=-]+$/, 'must be base64, without a data: prefix or line breaks');

const Parts = z.array(
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('text'), text: z.string() }),
    z.object({ type: z.literal('image'), mediaType: z.string(), data: Base64 }),
    z.object({ type: z.literal('pdf'), data: Base64 }),
  ]),
);

/** The first message, from what `prompt` returned. Throws if the API would turn it down. */
export function firstMessage(prompt: unknown): Message {
  const parsed = Parts.safeParse(typeof prompt === 'string' ? [{ type: 'text', text: prompt }] : prompt);
  if (!parsed.success) {
    throw new TypeError(
      `prompt must give text, or a list of text, image and pdf parts. ${z.prettifyError(parsed.error)}`,
    );
  }
  const content = parsed.data.filter(saysSomething);
  if (content.length === 0) throw new TypeError('prompt gave nothing to send.');
  return { role: 'user', content };
}

/** The API rejects blank text, even where the model wrote it. */
function saysSomething(part: Part): boolean {
  return part.type !== 'text' || part.text.trim() !== '';
}

/** Adds an answer, unless it holds nothing that could be sent back. The API wants a malformed one left out. */
export function withAnswer(messages: readonly Message[], { content, stop }: ModelAnswer): readonly Message[] {
  const kept = content.every(saysSomething) ? content : content.filter(saysSomething);
  const empty = stop === 'paused' ? kept.length === 0 : kept.every((part) => part.type === 'opaque');
  return empty || stop === 'malformed' ? messages : [...messages, { role: 'assistant', content: kept }];
}

export function hasThinking(messages: readonly Message[]): boolean {
  return messages.some(({ content }) => content.some(({ type }) => type === 'opaque'));
}

/** Adds our reply. Any tool calls that it cuts short get a result, without which the API rejects the transcript. */
export function withReply(messages: readonly Message[], text: string): readonly Message[] {
  const skipped = (messages.at(-1)?.content ?? [])
    .filter((part) => part.type === 'toolCall')
    .map(({ id }): Part => ({ type: 'toolResult', id, text: 'This call was not run.', isError: true }));
  return [...messages, { role: 'user', content: [...skipped, { type: 'text', text }] }];
}

/** The value in an answer's text, as `schema` parses it. With `bare`, no prose may come before it. */
export function readAnswer(content: readonly Part[], wire: Wire, schema: Schema, bare = false): Parsed {
  const texts = content.flatMap((part) => (part.type === 'text' ? part.text : []));
  const whole = texts.join('').trim();
  const found = jsonIn(whole, bare) ?? (bare ? undefined : jsonIn(texts.at(-1)?.trim() ?? '', false));
  if (!found) {
    const message = whole === '' ? 'it is empty' : 'it is not JSON';
    return { ok: false, message, issues: [{ path: '', message }] };
  }
  try {
    return parse(schema, wire.decode(found.value));
  } catch (error) {
    return invalid([{ path: '', message: messageOf(error) }]);
  }
}

/**
 * Where the schema is not enforced, prose or a fence may come before the JSON. The JSON begins at the first brace, so
 * that no part of a broken answer passes for the whole. Words after it may take it back, so they are not skipped.
 */
function jsonIn(text: string, bare: boolean): { readonly value: unknown } | undefined {
  const unfenced = text.replace(/^```(json)?/, '').replace(/```$/, '');
  const prose = unfenced.slice(0, Math.max(0, unfenced.indexOf('{')));
  const skips = !bare && prose !== '' && prose.lastIndexOf('[') <= prose.lastIndexOf(']');
  for (const json of skips ? [unfenced, unfenced.slice(prose.length)] : [unfenced]) {
    try {
      return { value: JSON.parse(json) };
    } catch {
      // The next form may be JSON.
    }
  }
  return undefined;
}

/** Whether a message holds the whole of a text, as it is or as JSON. Other values can be shown in too many ways to tell. */
export function appearsIn({ content }: Message): (value: Data) => boolean {
  const squeezed = (text: string): string => text.replace(/\s+/g, '');
  const whole = squeezed(
    content.map((part) => ('text' in part ? part.text : 'data' in part ? part.data : '')).join(''),
  );
  const escapes = whole.includes('\\');
  // Values mostly come in their order, so searching on from the last keeps a long list linear.
  let from = 0;
  const has = (text: string, start: number): boolean => {
    const at = whole.indexOf(squeezed(text), start);
    if (at >= 0) from = at;
    return at >= 0;
  };
  return (value) => {
    if (typeof value !== 'string') return true;
    const json = JSON.stringify(value).slice(1, -1);
    const forms = escapes ? [json, value] : [value];
    return [from, 0].some((start) => forms.some((form) => has(form, start)));
  };
}
