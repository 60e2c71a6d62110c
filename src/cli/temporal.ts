import { readFileSync } from 'node:fs';
import { KeelsonError, messageOf } from '../core/errors.ts';
import type { TemporalSettings, TemporalTls } from '../engine/temporal/options.ts';

/*
 * Commands know where the runs are as one text, `db`. The flags for Temporal are folded into it, as
 * `temporal:temporal=…&namespace=…&task-queue=…`.
 */

export type TemporalFlags = {
  readonly temporal: string;
  readonly namespace?: string;
  readonly taskQueue?: string;
};

const PREFIX = 'temporal:';

export function temporalDb({ temporal, namespace, taskQueue }: TemporalFlags): string {
  const flags = { temporal, ...(namespace && { namespace }), ...(taskQueue && { 'task-queue': taskQueue }) };
  return `${PREFIX}${new URLSearchParams(flags).toString()}`;
}

export function isTemporal(db: string): boolean {
  return db.startsWith(`${PREFIX}temporal=`);
}

/** The flags that `db` was made of, without their dashes. */
export function temporalFlags(db: string): URLSearchParams {
  return new URLSearchParams(db.slice(PREFIX.length));
}

/** Secrets come from the environment, under the names that Temporal's own tools read. */
export function temporalSettings(db: string): TemporalSettings {
  const flags = temporalFlags(db);
  return {
    address: flags.get('temporal') ?? '',
    namespace: flags.get('namespace') ?? undefined,
    taskQueue: flags.get('task-queue') ?? undefined,
    apiKey: process.env.TEMPORAL_API_KEY || undefined,
    tls: tlsSetting(),
  };
}

function tlsSetting(): boolean | TemporalTls | undefined {
  const given = process.env.TEMPORAL_TLS?.toLowerCase();
  if (given === 'false' || given === '0') return false;
  if (given && given !== 'true' && given !== '1') {
    throw new KeelsonError('invalid_config', `TEMPORAL_TLS is true or false, not ${JSON.stringify(given)}.`);
  }
  const crt = fileIn('TEMPORAL_TLS_CLIENT_CERT_PATH');
  const key = fileIn('TEMPORAL_TLS_CLIENT_KEY_PATH');
  if (!crt !== !key) {
    const message = 'Set both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH, or neither.';
    throw new KeelsonError('invalid_config', message);
  }
  const tls = {
    clientCertPair: crt && key && { crt, key },
    serverRootCACertificate: fileIn('TEMPORAL_TLS_SERVER_CA_CERT_PATH'),
    serverNameOverride: process.env.TEMPORAL_TLS_SERVER_NAME || undefined,
  };
  return Object.values(tls).some(Boolean) ? tls : given ? true : undefined;
}

function fileIn(variable: string): Buffer | undefined {
  const path = process.env[variable];
  try {
    return path ? readFileSync(path) : undefined;
  } catch (cause) {
    throw new KeelsonError('invalid_config', `${variable} names no file to read: ${messageOf(cause)}`, {
      cause,
    });
  }
}
