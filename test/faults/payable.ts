import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { tempFolder } from './processes.ts';

const path = (relative) => join(import.meta.dirname, relative);
const upTo = (length) => Array.from({ length }, (_, index) => index);
const random = (below) => Math.floor(Math.random() * below);
const VENDORS = 3;
const USD_PER_TOKEN = 1e-4;
/** Every fourth tenant's invoices are so long that they would pass its limit. */
const tokensOf = (tenant) => (tenant % 4 === 0 ? 1000 : 100);

/** Each tenth is a copy of the one before it, whose number is read in another way. */
function invoicesOf(count, tenants) {
  return upTo(count).map((n) => {
    const [tenant, place] = [n % tenants, Math.floor(n / tenants)];
    const original = place % 10 === 9 ? place - 1 : place;
    const vendor = `V-${original % VENDORS}`;
    const amount = original % 4 === 0 ? 10_000.01 + original : 100 + original;
    const fields = {
      invoice: `N${place}`,
      order: `PO-${original}`,
      amount,
      currency: 'EUR',
      iban: `XX${vendor}`,
    };
    return {
      key: `k${place}`,
      tenant: `t${tenant}`,
      vendor,
      fields,
      text: JSON.stringify({ ...fields, output: tokensOf(tenant) }),
    };
  });
}

/** Keeps three `keelson serve` processes up. `request` goes to any of them, and is repeated until one answers. */
function servers(folder, db, env) {
  const up = new Set();
  const children = new Set();
  let wanted = true;
  function start() {
    const args = [
      path('../../dist/src/cli/main.js'),
      'serve',
      path('../../machines/payable.ts'),
      '--port',
      '0',
      '--db',
      db,
    ];
    const child = spawn(process.execPath, args, { cwd: folder, env, stdio: ['ignore', 'pipe', 'inherit'] });
    children.add(child);
    child.stdout.on('data', (text) => up.add(Object.assign(child, { url: /http:\S+/.exec(text)[0] })));
    child.on('exit', (status) => {
      for (const set of [up, children]) set.delete(child);
      if (status) wanted = false;
      if (wanted) start();
    });
  }
  onTestFinished(() => {
    wanted = false;
    for (const child of children) child.kill('SIGKILL');
  });
  upTo(3).forEach(start);

  async function request(name, url, body?, key?) {
    const headers = {
      Authorization: `Bearer ${name}-secret-0123456789`,
      'Content-Type': 'application/json',
      ...(key && { 'Idempotency-Key': key }),
    };
    for (; ; await sleep(50)) {
      if (!wanted) throw new Error('A server has failed.');
      const child = [...up][random(up.size)];
      const reply = await fetch(child?.url + url, {
        method: body ? 'POST' : 'GET',
        headers,
        body: JSON.stringify(body),
      })
        .then(async (response) => ({ status: response.status, body: await response.json() }))
        .catch(() => undefined);
      if (!reply || reply.status === 503) continue;
      expect(reply.status, JSON.stringify(reply.body)).toBeLessThan(300);
      return reply.body;
    }
  }
  return { request, up };
}

/** Takes invoices through machines/payable.ts, encrypted and over HTTP, while its servers are killed. Gives what they came to. */
export async function payInvoices({ db, invoices: count, tenants, kills }) {
  const folder = tempFolder();
  const invoices = invoicesOf(count, tenants);
  const usd = (count / tenants) * 0.07;
  const originals = [
    ...new Map(invoices.map((each) => [`${each.tenant} ${each.fields.order}`, each])).values(),
  ];
  const orders = new Map(originals.map(({ vendor, fields }) => [fields.order, { vendor, ...fields }]));
  const vendors = upTo(tenants * VENDORS).map((n) => {
    const [tenant, vendor] = [`t${Math.floor(n / VENDORS)}`, `V-${n % VENDORS}`];
    const own = originals.filter((each) => each.tenant === tenant && each.vendor === vendor);
    return { tenant, vendor, iban: `XX${vendor}`, orders: own.map(({ fields }) => fields) };
  });
  writeFileSync(join(folder, 'purchasing.json'), JSON.stringify({ vendors }));
  copyFileSync(path('payable.config.mjs'), join(folder, 'keelson.config.mjs'));
  const bank = join(folder, 'out', 'payments');
  mkdirSync(bank, { recursive: true });
  const access = [
    ...upTo(tenants).map((n) => [`t${n}`, `run+tenant=t${n}`]),
    ['ann', 'approve+role=finance'],
    ['bob', 'approve+role=finance'],
    ['admin', 'read+run'],
  ];
  // It is about noon there, so the day does not end meanwhile.
  const east = 12 - new Date().getUTCHours();
  const { request, up } = servers(folder, db, {
    PATH: process.env.PATH,
    SPEND: JSON.stringify({ usd, timezone: `Etc/GMT${east > 0 ? '-' : '+'}${Math.abs(east)}` }),
    KEELSON_KEYS: randomBytes(32).toString('base64'),
    KEELSON_TOKENS: access.map(([name, scopes]) => `${name}:${scopes}:${name}-secret-0123456789`).join(),
  });

  const figures = { kills: 0, held: 0 };
  const confirmed = new Set();
  const paymentFiles = () => readdirSync(bank).filter((name) => name.endsWith('.json'));
  let working = true;
  const repeat = async (work) => {
    for (; working; await sleep(10)) await work();
  };
  const sign = (name) => async () => {
    const { items } = await request(name, '/v1/approvals');
    await Promise.all(items.map(({ id }) => request(name, `/v1/approvals/${id}`, { decision: 'approve' })));
    await sleep(100);
  };
  const confirm = () =>
    Promise.all(
      paymentFiles()
        .filter((name) => !confirmed.has(name))
        .map(async (name) => {
          confirmed.add(name);
          const body = {
            event: { type: 'settled' },
            labels: [`payment:${name.replace('.json', '')}`],
            hold: '1h',
          };
          if ((await request('admin', '/v1/workflows/payable/events', body, name)).heldUntil) figures.held++;
        }),
    );
  async function kill() {
    const due = ((figures.kills + 0.5) / kills) * count * 0.6;
    if (figures.kills === kills || confirmed.size < due || up.size < 2) return;
    const victim = [...up][random(up.size)];
    up.delete(victim);
    victim.kill('SIGKILL');
    figures.kills++;
  }
  async function submit() {
    for (let at = 0; at < count; at += 20) {
      const start = ({ tenant, vendor, text, key }) =>
        request(tenant, '/v1/workflows/payable/runs', { input: { vendor, text } }, key);
      await Promise.all(invoices.slice(at, at + 20).map(start));
    }
    for (let open = true; open; await sleep(200)) {
      // One list, because a run could pass between two.
      open = (await everyRun()).some(({ status }) => status !== 'done');
      if (open) await sleep(count);
    }
    working = false;
  }
  async function everyRun() {
    const runs = [];
    for (let cursor = ''; cursor !== null;) {
      const page = await request('admin', `/v1/runs?limit=1000${cursor && `&cursor=${cursor}`}`);
      runs.push(...page.items);
      cursor = page.next;
    }
    return runs;
  }
  const began = performance.now();
  await Promise.all([submit(), ...[sign('ann'), sign('bob'), confirm, kill].map(repeat)]).finally(
    () => (working = false),
  );
  const seconds = Math.round((performance.now() - began) / 1000);

  const lines = (name) =>
    existsSync(join(folder, name))
      ? readFileSync(join(folder, name), 'utf8')
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line))
      : [];
  const payments = paymentFiles().map((name) => JSON.parse(readFileSync(join(bank, name), 'utf8')));
  const runs = [];
  for (const run of await everyRun())
    runs.push({ ...run, log: (await request('admin', `/v1/runs/${run.id}/log`)).items });
  expect(lines('complaints.jsonl').filter(({ error }) => !/cannot be used/.test(error))).toEqual([]);
  expect(runs).toHaveLength(count);
  return { ...figures, seconds, ...audit({ runs, payments, billed: lines('billed.jsonl'), orders, usd }) };
}

function audit({ runs, payments, billed, orders, usd }) {
  const ends = {};
  for (const { state, error } of runs) {
    const end = state === 'paid' ? state : error.code;
    ends[end] = (ends[end] ?? 0) + 1;
  }
  expect(Object.keys(ends)).toEqual(expect.arrayContaining(['already_applied', 'budget_exceeded', 'paid']));
  // Besides those, only a step that three kills happened to hit ends a run.
  for (const { error } of runs)
    if (error && !/already_applied|budget_exceeded/.test(error.code))
      expect(error.message).toMatch(/fell silent/);

  expect(new Set(payments.map(({ tenant, order }) => `${tenant} ${order}`)).size).toBe(payments.length);
  for (const { order, amount } of payments) expect(amount).toBe(orders.get(order).amount);
  const paid = runs.filter(({ state }) => state === 'paid');
  expect(paid.filter(({ outcome }) => outcome !== 'verified')).toEqual([]);
  expect(payments.map(({ payment }) => `payment:${payment}`)).toEqual(
    expect.arrayContaining(paid.map(({ labels }) => labels[2])),
  );
  for (const { log } of paid) {
    const { amount } = log.find(({ step, type }) => step === 'pay' && type === 'step.started').input;
    if (amount > 10_000)
      expect(log.find(({ type }) => type === 'approval.decided').signedBy.toSorted()).toEqual(['ann', 'bob']);
  }

  const timeOf = ({ log }, type) => Date.parse(log.find((entry) => entry.type === type).at);
  const turns = runs.map((run) => ({
    ...run,
    from: timeOf(run, 'run.admitted'),
    to: timeOf(run, 'run.ended'),
  }));
  const lastEnd = new Map();
  for (const { id, tenant, labels, from, to } of turns.sort((a, b) => a.from - b.from || a.to - b.to)) {
    const vendor = `${tenant} ${labels[0]}`;
    expect(from, `the turn of ${id}`).toBeGreaterThanOrEqual(lastEnd.get(vendor) ?? 0);
    lastEnd.set(vendor, to);
    for (const { at } of billed.filter(({ runId }) => runId === id))
      expect(at, `a call of ${id}`).toBeGreaterThanOrEqual(from);
  }

  const sum = (items, tenant, amountOf) =>
    items.reduce((total, item) => total + (item.tenant === tenant ? amountOf(item) : 0), 0);
  const spent = [...new Set(runs.map(({ tenant }) => tenant))].map((tenant) => {
    const [real, reported] = [
      sum(billed, tenant, ({ tokens }) => tokens * USD_PER_TOKEN),
      sum(runs, tenant, ({ usage }) => usage.usd),
    ];
    expect(real, tenant).toBeLessThanOrEqual(reported + 1e-9);
    expect(reported, tenant).toBeLessThanOrEqual(usd + 1e-9);
    return reported;
  });
  const interrupted = runs.flatMap(({ log }) => log.filter(({ type }) => type === 'step.interrupted')).length;
  return {
    ...ends,
    payments: payments.length,
    interrupted,
    mostSpent: Math.max(...spent).toFixed(4),
    limit: usd.toFixed(2),
  };
}
