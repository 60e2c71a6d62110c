import type { HonoRequest } from 'hono';
import { KeelsonError, messageOf } from '../src/core/errors.ts';
import { decodeText } from '../src/core/text.ts';
import { type LimitName, LIMITS } from './limits.ts';
import { HttpError, overLimit } from './problem.ts';

const JSON_TYPE = /^application\/([\w.-]+\+)?json\s*(;|$)/i;

/** A request's JSON. An empty body reads as `{}`. */
export async function readJson(request: HonoRequest): Promise<unknown> {
  const bytes = await readBytes(request);
  if (bytes.length === 0) return {};
  if (!JSON_TYPE.test(request.header('content-type') ?? '')) {
    throw new HttpError(415, 'invalid_request', 'Send JSON, with the header Content-Type: application/json.');
  }
  const text = decode(bytes);
  checkShape(text);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new KeelsonError('invalid_json', `The body is not valid JSON: ${messageOf(error)}`);
  }
}

async function readBytes(request: HonoRequest): Promise<Uint8Array> {
  const declared = request.header('content-length');
  checkSize(Number(declared ?? 0));
  // The host application's middleware may have read the body; Hono then has it.
  const whole = declared !== undefined || request.raw.bodyUsed;
  try {
    const bytes = whole ? new Uint8Array(await request.arrayBuffer()) : await readChunks(request.raw);
    checkSize(bytes.length);
    return bytes;
  } catch (error) {
    if (error instanceof HttpError) throw error;
    throw new KeelsonError('invalid_request', 'The body did not arrive whole. Send the request again.');
  }
}

async function readChunks({ body }: Request): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  // Cancelling would close the connection before the refusal is sent.
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    checkSize(size);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function checkSize(bytes: number): void {
  if (bytes <= LIMITS.bodyBytes || Number.isNaN(bytes)) return;
  const limit = `${LIMITS.bodyBytes / 2 ** 20} MB`;
  throw overLimit(
    413,
    'bodyBytes',
    `The body is over the limit of ${limit}. Send a large file's path or URL.`,
  );
}

function decode(bytes: Uint8Array): string {
  try {
    return decodeText(bytes, 'The body');
  } catch (error) {
    throw new KeelsonError('invalid_json', messageOf(error));
  }
}

/** Counts brackets and colons before parsing, so that megabytes of `[` or `{}` are never built. */
function checkShape(text: string): void {
  // The fields so far of each open object or array but the innermost.
  const outer: number[] = [];
  let [objects, fields] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
    } else if (char === ']' || char === '}') {
      fields = outer.pop() ?? 0;
    } else if (char === '[' || char === '{') {
      checkCount(outer.push(fields), 'jsonDepth', 'levels deep');
      checkCount(++objects, 'jsonObjects', 'objects and arrays');
      fields = 0;
    } else if (char === ':') checkCount(++fields, 'jsonFields', 'fields in one object');
  }
}

function checkCount(count: number, limit: LimitName, what: string): void {
  if (count > LIMITS[limit])
    throw overLimit(400, limit, `The JSON is over the limit of ${LIMITS[limit]} ${what}.`);
}
