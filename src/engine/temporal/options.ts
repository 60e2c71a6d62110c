import { Cipher } from '../../core/cipher.ts';
import { type Duration, milliseconds } from '../../core/duration.ts';
import { KeelsonError } from '../../core/errors.ts';
import type { CommonOptions } from '../options.ts';
import { Codec } from './codec.ts';

/** Certificates and keys, as the bytes of PEM files. */
export type TemporalTls = {
  readonly serverRootCACertificate?: Uint8Array;
  readonly serverNameOverride?: string;
  readonly clientCertPair?: { readonly crt: Uint8Array; readonly key: Uint8Array };
};

/** Where Temporal is. */
export type TemporalSettings = {
  /** `host:port`, such as `localhost:7233`. */
  readonly address: string;
  /** Default `'default'`. */
  readonly namespace?: string;
  /** Default `'keelson'`. Engines share their runs if they share this, and must then load the same workflows. */
  readonly taskQueue?: string;
  /** Default: on if there is an `apiKey`. */
  readonly tls?: boolean | TemporalTls;
  readonly apiKey?: string;
};

/** What `createTemporalEngine` takes. */
export type TemporalOptions = CommonOptions &
  TemporalSettings & {
    /** How long after a worker falls silent its steps count as lost. Default 10 s. */
    readonly lease?: Duration;
    /**
     * - `'all'` (default): works on every run of the task queue, and keeps its schedules.
     * - `'own'`: works on the task queue only if no `'all'` worker does.
     * - `'none'`: starts and reads runs, and needs a worker elsewhere to change one.
     */
    readonly worker?: 'all' | 'own' | 'none';
  };

export type Settings = TemporalSettings & {
  readonly namespace: string;
  readonly taskQueue: string;
  readonly lease: number;
  readonly mode: 'all' | 'own' | 'none';
  readonly codec: Codec;
};

// Temporal's timers are no finer than this.
const MIN_LEASE_MS = 1000;

export function toSettings(options: TemporalOptions): Settings {
  const { address, namespace = 'default', taskQueue = 'keelson', tls, apiKey } = options;
  const { worker: mode = 'all' } = options;
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_config', `Temporal's ${problem}`);
  };
  if (typeof address !== 'string' || !/^(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?$/i.test(address)) {
    refuse('address is host:port, such as localhost:7233, without a scheme or a password.');
  }
  if (typeof namespace !== 'string' || namespace === '') refuse('namespace must be a name.');
  if (typeof taskQueue !== 'string' || !/^[\w.-]{1,100}$/.test(taskQueue)) {
    refuse(`taskQueue is up to 100 letters, digits, ., - and _, not ${JSON.stringify(taskQueue)}.`);
  }
  if (!['all', 'own', 'none'].includes(mode)) {
    refuse(`worker is 'all', 'own' or 'none', not ${JSON.stringify(mode)}.`);
  }
  const lease = milliseconds(options.lease ?? 10_000, 'lease', 'invalid_config');
  if (lease < MIN_LEASE_MS) refuse(`lease must be at least ${MIN_LEASE_MS} ms.`);
  return {
    address,
    namespace,
    taskQueue,
    tls,
    apiKey,
    lease,
    mode,
    codec: new Codec(new Cipher(options.encryption)),
  };
}
