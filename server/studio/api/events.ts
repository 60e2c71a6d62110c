export type ServerEvent = { readonly event: string; readonly data: string };

/** The server-sent events in a body, as many at a time as have arrived. `EventSource` cannot send a token. */
export async function* eventsIn(body: ReadableStream<Uint8Array>): AsyncIterable<ServerEvent[]> {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let rest = '';
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (rest + decoder.decode(read.value, { stream: true })).split('\n\n');
    rest = blocks.pop() ?? '';
    const events = blocks.flatMap(parseEvent);
    if (events.length > 0) yield events;
  }
}

function parseEvent(block: string): ServerEvent[] {
  const lines = block.split('\n');
  const field = (name: string): string[] =>
    lines.filter((line) => line.startsWith(`${name}: `)).map((line) => line.slice(name.length + 2));
  const data = field('data');
  return data.length > 0 ? [{ event: field('event')[0] ?? 'message', data: data.join('\n') }] : [];
}
