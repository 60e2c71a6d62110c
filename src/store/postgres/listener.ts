import { randomUUID } from 'node:crypto';
import type { Client } from 'pg';

const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 5000;
const PROBE_CHANNEL = 'keelson_probe';
const PROBE_MS = 15_000;

export type Listener = {
  /** Whether the last notification that it sent itself has arrived. */
  readonly hears: () => boolean;
  /** Gives up its connection for a while, because queries need it more. */
  readonly stepAside: () => void;
  readonly stop: () => Promise<void>;
};

type ListenerDeps = {
  readonly newClient: () => Client;
  /** Must use another connection than the listener's. */
  readonly notify: (channel: string, payload: string) => Promise<unknown>;
  readonly heard: (payload: string) => void;
};

/**
 * Hears a channel on a connection of its own, and connects again whenever that breaks. What is sent meanwhile is
 * missed, which polling makes up for. Behind a pooler in transaction mode LISTEN succeeds and nothing ever arrives,
 * so it tests itself. It joins the channel only after that, or the pooler would log a stray message at every commit.
 */
export function listenTo(channel: string, { newClient, notify, heard }: ListenerDeps): Listener {
  const self = randomUUID();
  let current: Client | undefined;
  /** The last client that has connected. */
  let connected: Client | undefined;
  let timer: NodeJS.Timeout | undefined;
  let pause = FIRST_PAUSE;
  let hears = false;
  let probing = false;

  function drop(client: Client | undefined, ms: number): void {
    if (!client || current !== client) return;
    current = undefined;
    hears = false;
    client.end().catch(() => {});
    clearTimeout(timer);
    timer = setTimeout(() => (attempt = connect()), ms).unref();
  }

  function probe(): void {
    if (probing) hears = false;
    probing = true;
    notify(PROBE_CHANNEL, self).catch(() => {});
    timer = setTimeout(probe, PROBE_MS).unref();
  }

  async function connect(): Promise<void> {
    const client = newClient();
    current = client;
    const lost = (): void => {
      if (current !== client) return;
      drop(client, pause);
      pause = Math.min(pause * 2, LONGEST_PAUSE);
    };
    let joining: Promise<unknown> | undefined;
    const join = async (): Promise<void> => {
      await (joining ??= client.query(`LISTEN ${channel}`));
      if (current === client) [hears, probing] = [true, false];
    };
    client.on('error', lost).on('end', lost);
    client.on('notification', ({ channel: from, payload }) => {
      if (current !== client || !payload) return;
      if (from !== PROBE_CHANNEL) heard(payload);
      else if (payload === self) join().catch(lost);
    });
    try {
      await client.connect();
      await client.query(`/* a self-test */ LISTEN ${PROBE_CHANNEL}`);
      if (current !== client) return;
      connected = client;
      pause = FIRST_PAUSE;
      probe();
    } catch {
      lost();
    }
  }

  let attempt = connect();
  return {
    hears: () => hears,
    stepAside: () => drop(connected, PROBE_MS),
    async stop() {
      const client = current;
      current = undefined;
      clearTimeout(timer);
      // pg never settles a connection that is ended while it is being made.
      await attempt;
      await client?.end().catch(() => {});
    },
  };
}
