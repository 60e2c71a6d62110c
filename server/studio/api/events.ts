import { createParser } from 'eventsource-parser';

export type ServerEvent = { readonly event: string; readonly data: string };

/** The server-sent events in a body, as many at a time as have arrived. `EventSource` cannot send a token. */
export async function* eventsIn(body: ReadableStream<Uint8Array>): AsyncIterable<ServerEvent[]> {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  const events: ServerEvent[] = [];
  const parser = createParser({ onEvent: ({ event = 'message', data }) => events.push({ event, data }) });
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    parser.feed(decoder.decode(read.value, { stream: true }));
    if (events.length > 0) yield events.splice(0);
  }
}
