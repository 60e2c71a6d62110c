import type { Client } from 'pg';

const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 5000;

/**
 * Hears a channel on a connection of its own, and connects again whenever that breaks. What is sent
 * meanwhile is missed, which polling makes up for. Gives the function that stops it.
 */
export function listenTo(
  channel: string,
  newClient: () => Client,
  heard: (payload: string) => void,
): () => Promise<void> {
  let current: Client | undefined;
  let timer: NodeJS.Timeout | undefined;
  let pause = FIRST_PAUSE;

  async function connect(): Promise<void> {
    const client = newClient();
    current = client;
    const lost = (): void => {
      if (current !== client) return;
      current = undefined;
      client.end().catch(() => {});
      timer = setTimeout(() => (attempt = connect()), pause).unref();
      pause = Math.min(pause * 2, LONGEST_PAUSE);
    };
    client.on('error', lost).on('end', lost);
    client.on('notification', ({ payload }) => {
      if (current === client && payload) heard(payload);
    });
    try {
      await client.connect();
      await client.query(`LISTEN ${channel}`);
      pause = FIRST_PAUSE;
    } catch {
      lost();
    }
  }

  let attempt = connect();
  return async () => {
    const client = current;
    current = undefined;
    clearTimeout(timer);
    // pg never settles a connection that is ended while it is being made.
    await attempt;
    await client?.end().catch(() => {});
  };
}
