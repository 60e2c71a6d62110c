import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { temporalDb, temporalSettings } from '../../../src/cli/temporal.ts';
import { keelson, project, suggested } from '../../cli/cli.ts';
import { describeTemporal, freshQueue, temporalAddress } from '../../support/temporal.ts';

const source = (state) => `
import { approval, workflow } from 'keelson';
import { setup } from 'xstate';
import { z } from 'zod';
export default workflow({
  name: 'review',
  machine: setup({ actors: { ask: approval({ input: z.any() }) } }).createMachine({
    initial: '${state}',
    states: { ${state}: { invoke: { src: 'ask', input: 1, onDone: 'done' } }, done: { type: 'final' } },
  }),
});`;

const errorOf = async (line) => (await keelson(`${line} --json`)).json.error;

describe('the settings for Temporal', () => {
  test.for([
    ['runs --temporal 127.0.0.1:1 --db runs.db', '--db and --temporal both say'],
    ['runs --namespace shop', 'go with --temporal'],
    ['runs --temporal http://127.0.0.1:1', 'host:port'],
    [`runs --temporal 127.0.0.1:1 --task-queue "it's"`, 'taskQueue is up to 100 letters'],
  ])('refuse %s', async ([line, message]) => {
    project();
    expect((await errorOf(line)).message).toContain(message);
  });

  test('take secrets from the environment', () => {
    project({ 'client.crt': 'certificate', 'client.key': 'key' });
    const settings = () => temporalSettings(temporalDb({ temporal: 'host:1', namespace: 'a&b' }));
    vi.stubEnv('TEMPORAL_API_KEY', 'secret');
    vi.stubEnv('TEMPORAL_TLS', 'true');
    expect(settings()).toEqual({ address: 'host:1', namespace: 'a&b', apiKey: 'secret', tls: true });
    vi.stubEnv('TEMPORAL_TLS_CLIENT_CERT_PATH', 'client.crt');
    expect(settings).toThrow('Set both');
    vi.stubEnv('TEMPORAL_TLS_CLIENT_KEY_PATH', 'missing.key');
    expect(settings).toThrow('TEMPORAL_TLS_CLIENT_KEY_PATH names no file');
    vi.stubEnv('TEMPORAL_TLS_CLIENT_KEY_PATH', 'client.key');
    expect(settings().tls).toEqual({
      clientCertPair: { crt: Buffer.from('certificate'), key: Buffer.from('key') },
    });
  });
});

describeTemporal('the command line on Temporal', () => {
  test('runs, lists, checks and approves, with commands that work as pasted', async () => {
    project({ 'machines/review.ts': source('asking'), 'renamed/review.ts': source('waiting') });
    const where = `--temporal ${temporalAddress} --task-queue ${freshQueue().taskQueue}`;
    const started = await keelson(`run machines/review.ts ${where}`);
    expect(started.status).toBe(4);
    const inbox = async () => (await keelson(`approvals ${where} --json`)).json.items;
    await expect.poll(inbox).toHaveLength(1);
    expect((await keelson(`check renamed ${where} --json`)).json.runs).toMatchObject([
      { verdict: 'stranded' },
    ]);

    const approved = await keelson(`${suggested(started.stdout, 'approve')} --json`);
    expect(approved.json).toMatchObject({ outcome: 'verified' });
    expect((await keelson(`show ${approved.json.id} ${where}`)).stdout).toContain('verified');
    expect(existsSync('.keelson')).toBe(false);
  });

  test('names a namespace that is not there', async () => {
    project();
    expect(await errorOf(`runs --temporal ${temporalAddress} --namespace nowhere`)).toMatchObject({
      code: 'invalid_config',
      message: expect.stringContaining('has no namespace "nowhere"'),
    });
  });

  test('says so when the server does not answer, here to TLS', async () => {
    project();
    const greetings = [];
    const server = createServer((socket) => {
      socket.on('error', () => {}).once('data', (data) => (greetings.push(data[0]), socket.destroy()));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    const address = `127.0.0.1:${server.address().port}`;
    vi.stubEnv('KEELSON_TEMPORAL', address);
    vi.stubEnv('TEMPORAL_TLS_SERVER_NAME', 'localhost');
    expect(await errorOf('runs')).toMatchObject({
      code: 'store_unavailable',
      message: expect.stringContaining(`Temporal at ${address} is not answering`),
    });
    // The first byte of a TLS handshake.
    expect(greetings[0]).toBe(22);
  });
});
