import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { tempFolder } from '../faults/processes.ts';
import { postgresUrl } from './postgres.ts';

// Debian puts it where only root's PATH looks.
const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };

export function hasPgBouncer() {
  try {
    execFileSync('pgbouncer', ['--version'], { env, stdio: 'ignore' });
    return true;
  } catch {
    return false;
  }
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A certificate for `localhost`, signed by an authority that nobody knows. */
function privateCertificate(folder) {
  const make = (name, subject, more = '') => {
    const key = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes';
    const command = `req -x509 -days 1 ${key} -keyout ${name}.key -out ${name}.pem -subj /CN=${subject} ${more}`;
    execFileSync('openssl', command.trim().split(' '), { cwd: folder, stdio: 'ignore' });
    chmodSync(join(folder, `${name}.key`), 0o644);
  };
  make('ca', 'authority');
  make('server', 'localhost', '-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost');
  return {
    client_tls_sslmode: 'require',
    client_tls_key_file: join(folder, 'server.key'),
    client_tls_cert_file: join(folder, 'server.pem'),
  };
}

/** PgBouncer in transaction mode before the tests' Postgres, until the test ends. `ca` is the file of its authority. */
export async function pgBouncer({ tls = false, ...settings } = {}) {
  const folder = tempFolder();
  chmodSync(folder, 0o755);
  const url = new URL(postgresUrl);
  const all = {
    listen_addr: '127.0.0.1',
    listen_port: await freePort(),
    unix_socket_dir: '',
    auth_type: 'trust',
    auth_file: join(folder, 'users'),
    pool_mode: 'transaction',
    ...(tls && privateCertificate(folder)),
    ...settings,
  };
  const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}`);
  const file = join(folder, 'pgbouncer.ini');
  writeFileSync(
    file,
    ['[databases]', `* = host=${url.hostname} port=${url.port || 5432}`, '[pgbouncer]', ...lines, ''].join(
      '\n',
    ),
  );
  writeFileSync(all.auth_file, `"${url.username}" "${decodeURIComponent(url.password)}"\n`);

  // It refuses to run as root.
  const child = spawn('pgbouncer', [...(process.getuid() === 0 ? ['--user', 'nobody'] : []), file], { env });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  let log = '';
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (chunk) => (log += chunk).includes('process up') && resolve());
    void exited.then(() => reject(new Error(`PgBouncer did not start: ${log}`)));
  });
  return {
    url: Object.assign(url, { hostname: '127.0.0.1', port: all.listen_port }).href,
    ca: join(folder, 'ca.pem'),
  };
}
