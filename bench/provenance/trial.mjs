// One timed trial, on the build in <checkout>. Prints its figures as JSON.
//   node bench/provenance/trial.mjs <checkout> <workload> <size> <folder>
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const [checkout, workload, size, folder] = process.argv.slice(2);
const load = (path) => import(pathToFileURL(resolve(checkout, path)).href);
const { check, code, createEngine, effect, fanOut, llm, sqlite, workflow } = await load('dist/src/index.js');
const { z } = await load('node_modules/zod/index.js');
const { assign, createMachine } = createRequire(resolve(checkout, 'package.json'))('xstate');

const AT_ONCE = 100;
const STEPS = 20;

const Email = z.object({ id: z.int() });
const Invoice = Email.extend({ iban: z.string(), cents: z.int(), payee: z.object({ name: z.string() }) });
const invoiceOf = ({ id }) => ({ iban: `XX${id}`, cents: 100 + id, payee: { name: 'Acme' } });
const reading = { input: Email, output: Invoice.omit({ id: true }) };

// Runs are offline, so that no time in an SDK hides the cost. An offline answer is followed like any other.
const byModel = llm({ ...reading, model: 'claude-haiku-5-5', prompt: () => 'Read it.', offline: invoiceOf });
const byCode = code({ ...reading, run: invoiceOf });
const addFee = code({ input: Invoice, output: z.int(), run: ({ cents }) => cents + 1 });
const isKnown = check({
  input: Invoice,
  run: ({ iban, cents, payee }) => ({ pass: iban.startsWith('XX') && cents > 0 && payee.name === 'Acme' }),
});
const pay = effect({ input: Invoice, output: z.void(), idempotent: true, run: () => {} });

const takeOutput = assign(({ event }) => event.output);
const takeCents = assign({ cents: ({ event }) => event.output });
const pickInvoice = ({ context: { id, iban, cents, payee } }) => ({ id, iban, cents, payee });

/** A workflow of `[actor, input, actions]` steps in a row. */
function inOrder(name, input, steps) {
  const states = steps.map(([, stepInput, actions], index) => {
    const target = index + 1 < steps.length ? `s${index + 1}` : 'done';
    return [`s${index}`, { invoke: { src: `a${index}`, input: stepInput, onDone: { target, actions } } }];
  });
  const config = {
    context: (args) => args.input,
    initial: 's0',
    states: { ...Object.fromEntries(states), done: { type: 'final' } },
  };
  const actors = Object.fromEntries(steps.map(([actor], index) => [`a${index}`, actor]));
  return workflow({
    name,
    input,
    budget: { steps: 1e6, modelCalls: 1e6 },
    machine: createMachine(config, { actors }),
  });
}

function invoices(read, fees) {
  return inOrder('invoice', Email, [
    [read, ({ context }) => context, takeOutput],
    ...Array.from({ length: fees }, () => [addFee, pickInvoice, takeCents]),
    [isKnown, pickInvoice],
    [pay, pickInvoice],
  ]);
}

function children() {
  const all = fanOut({ each: invoices(byModel, 0), max: 1e6, concurrency: AT_ONCE });
  return inOrder('batch', z.object({ emails: z.array(Email) }), [[all, ({ context }) => context.emails]]);
}

const emails = Array.from({ length: Number(size) }, (_, id) => ({ id }));
const [flow, inputs] = {
  noModel: () => [invoices(byCode, STEPS - 3), emails],
  modelValues: () => [invoices(byModel, STEPS - 3), emails],
  children: () => [children(), [{ emails }]],
}[workload]();

const file = join(folder, 'runs.db');
const engine = await createEngine({ workflows: [flow], store: sqlite(file) });
const queue = inputs.values();
async function work() {
  for (const input of queue) {
    const run = await engine.wait((await engine.start(flow.name, input, { offline: true })).id);
    assert.equal(run.outcome, 'verified', JSON.stringify(run.error ?? run.unseen));
  }
}

const [started, cpuBefore] = [performance.now(), process.cpuUsage()];
await Promise.all(Array.from({ length: AT_ONCE }, work));
const [ms, { user, system }] = [performance.now() - started, process.cpuUsage(cpuBefore)];
await engine.close();
console.log(JSON.stringify({ ms, cpu: (user + system) / 1000, bytes: statSync(file).size }));
