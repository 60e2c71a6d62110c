// Keelson beside its peers, at equal durability. docs/performance.md has the method.
//   npm run bench -- [--rounds 3] [--only load,chain] [--with keelson,bare] [--size 1] [--postgres <url>] [--json]
import { existsSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { trial } from './engine/launch.mjs';
import { chosen, figure, MACHINE, median, positive, refuse, table } from './engine/report.mjs';
import { WORKLOADS } from './engine/workloads.mjs';

const { values: flags } = parseArgs({
  options: {
    rounds: { type: 'string', default: '3' },
    only: { type: 'string' },
    with: { type: 'string' },
    size: { type: 'string', default: '1' },
    postgres: { type: 'string' },
    json: { type: 'boolean' },
  },
});

const DURABLE = ['load', 'modelValues', 'chain', 'fanOut', 'growth', 'park', 'agent', 'cold'];
const CONTENDERS = {
  keelson: { workloads: [...DURABLE, 'model'] },
  'keelson-postgres': { workloads: DURABLE, module: 'keelson', postgres: true },
  langgraph: { workloads: DURABLE, peer: true },
  mastra: { workloads: DURABLE, peer: true },
  dbos: { workloads: DURABLE, peer: true, postgres: true },
  bare: { workloads: ['load', 'chain', 'growth'] },
  sdk: { workloads: ['model'] },
};

function obstacle({ peer, postgres }) {
  if (peer && Number.parseInt(process.versions.node) < 22) return 'it needs Node 22 or later';
  if (peer && !existsSync(new URL('node_modules', import.meta.url))) return 'run npm ci --prefix bench';
  return postgres && !flags.postgres ? 'give a server with --postgres <url>' : undefined;
}

const rounds = positive('rounds', flags.rounds);
const share = positive('size', flags.size);
const contenders = chosen('with', flags.with, Object.keys(CONTENDERS)).filter((name) => {
  const problem = obstacle(CONTENDERS[name]);
  if (problem) console.error(`Leaving out ${name}: ${problem}.`);
  return !problem;
});
const entries = chosen('only', flags.only, Object.keys(WORKLOADS)).flatMap((workload) => {
  const size = WORKLOADS[workload].cold ? 1 : Math.ceil(WORKLOADS[workload].size * share);
  const able = contenders.filter((name) => CONTENDERS[name].workloads.includes(workload));
  return able.map((contender) => ({ workload, contender, size, trials: [] }));
});
if (entries.length === 0) refuse('None of these contenders runs any of these workloads.');

for (let round = 0; round < rounds; round++) {
  // Every other round goes backwards, so that a machine that drifts favours nobody.
  for (const { workload, contender, size, trials } of round % 2 ? entries.toReversed() : entries) {
    const { module = contender, postgres } = CONTENDERS[contender];
    trials.push(await trial({ module, workload, size, postgres: postgres && flags.postgres }));
    console.error(`round ${round + 1}, ${workload}, ${contender}: ${figure(trials.at(-1).ms)} ms`);
  }
}

const medians = entries.map(({ trials, ...entry }) => {
  const all = (name) => trials.map((each) => each[name]);
  const steps = WORKLOADS[entry.workload].steps(entry.size);
  return {
    ...entry,
    ms: median(all('ms')),
    spread: [Math.min(...all('ms')), Math.max(...all('ms'))],
    stepsPerSecond: (steps * 1000) / median(all('ms')),
    cpuMsPerStep: median(all('cpuMs')) / steps,
    disk: median(all('disk')),
    fsync: all('fsync').every(Boolean),
    trials,
  };
});
const results = medians.map((result) => {
  const own = medians.find(
    ({ workload, contender }) => workload === result.workload && contender === 'keelson',
  );
  return { ...result, timeRatio: result.ms / own?.ms, cpuRatio: result.cpuMsPerStep / own?.cpuMsPerStep };
});

if (flags.json) console.log(JSON.stringify({ machine: MACHINE, rounds, results }, null, 2));
else {
  const rows = results.map((result) => ({
    workload: result.workload,
    contender: result.contender,
    'median ms': figure(result.ms),
    spread: result.spread.map((ms) => figure(ms)).join(' to '),
    '× keelson': figure(result.timeRatio, 1),
    'steps/s': figure(result.stepsPerSecond),
    'CPU ms/step': figure(result.cpuMsPerStep, 3),
    'disk MB': figure(result.disk / 1e6, 2),
    fsync: result.fsync ? 'on' : '',
  }));
  console.log(`${MACHINE}. Rounds: ${rounds}.\n\n${table(rows)}`);
}
