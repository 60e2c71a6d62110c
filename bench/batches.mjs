// Documents through a mock of the Message Batches API, one run each, with the worker killed three times.
//   node bench/batches.mjs [--documents 10000]
// The clock runs 20 times as fast as the real one, so that polls which are minutes apart take seconds.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { mockBatches } from '../test/support/mock-batches.mjs';
import { fastClock } from './batches/clock.mjs';
import { inFolder } from './engine/launch.mjs';
import { figure, MACHINE, positive, table } from './engine/report.mjs';

const { values } = parseArgs({ options: { documents: { type: 'string', default: '10000' } } });
const documents = positive('documents', values.documents);
const began = Date.now();

// Killed when a batch is made but its id is not told, before one is made, and when results are asked for.
const kills = ['submitted', 'submitting', 'reading'];
let worker;
function intercept(stage) {
  if (stage === 'polling') mock.end();
  if (stage !== kills[0] && !(stage === 'reading' && kills.includes(stage))) return undefined;
  kills.splice(kills.indexOf(stage), 1);
  worker.kill('SIGKILL');
  return 500;
}
const answer = ({ messages }) => ({ json: { number: Number.parseInt(messages[0].content[0].text) } });
const mock = await mockBatches(answer, { now: fastClock(began).now, intercept });

const figures = await inFolder(async (folder) => {
  const args = [`${folder}/runs.db`, mock.options.baseURL, documents, began].map(String);
  for (let result; ;) {
    worker = fork(new URL('batches/worker.mjs', import.meta.url), args, {
      execArgv: ['--max-old-space-size=600'],
    });
    worker.once('message', (message) => (result = message));
    const [, signal] = await once(worker, 'exit');
    if (result) return result;
    assert.equal(signal, 'SIGKILL', 'The worker failed.');
  }
}).finally(mock.close);

const prompts = mock.prompts();
const row = {
  documents: figure(documents),
  kills: figure(3 - kills.length),
  batches: figure(mock.batches.length),
  'submitted twice': figure(prompts.length - new Set(prompts).size),
  'right answers': figure(figures.right),
  dollars: figure(figures.usd, 4),
  seconds: figure((Date.now() - began) / 1000),
};
console.log(`${MACHINE}\n\n${table([row])}`);
assert.deepEqual([prompts.length, figures.right], [documents, documents]);
