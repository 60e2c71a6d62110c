// What it costs to follow model-written values, against a built checkout of a Keelson that does not.
//   node bench/provenance.mjs --baseline <checkout> [--only noModel,modelValues,children] [--rounds 9] [--size 1]
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { inFolder, script } from './engine/launch.mjs';
import { chosen, figure, MACHINE, median, positive, refuse, table } from './engine/report.mjs';

const { values: flags } = parseArgs({
  options: {
    baseline: { type: 'string' },
    only: { type: 'string' },
    rounds: { type: 'string', default: '9' },
    size: { type: 'string', default: '1' },
  },
});
const BASELINE = resolve(
  flags.baseline ?? refuse('--baseline takes a built checkout. See docs/performance.md.'),
);
const THIS = join(import.meta.dirname, '..');
const SIZES = { noModel: [1000], modelValues: [1000], children: [800, 8000] };

async function compare(workload, size) {
  const rounds = [];
  for (let round = 0; round < positive('rounds', flags.rounds); round++) {
    const order = Object.entries({ before: BASELINE, after: THIS });
    const figures = {};
    for (const [side, checkout] of round % 2 ? order.toReversed() : order) {
      const trial = (folder) => script('../provenance/trial.mjs', [checkout, workload, size, folder]);
      figures[side] = await inFolder(trial);
    }
    rounds.push(figures);
  }
  // The machine's speed drifts, so each ratio is taken within one round.
  const ratios = (name) => rounds.map(({ before, after }) => after[name] / before[name]);
  const time = ratios('ms');
  return {
    workload,
    size: figure(size),
    'median ms': figure(median(rounds.map(({ after }) => after.ms))),
    '× time': figure(median(time), 2),
    spread: `${figure(Math.min(...time), 2)} to ${figure(Math.max(...time), 2)}`,
    '× CPU': figure(median(ratios('cpu')), 2),
    'disk MB': figure(median(rounds.map(({ after }) => after.bytes)) / 1e6, 1),
    '× disk': figure(median(ratios('bytes')), 2),
  };
}

const rows = [];
for (const workload of chosen('only', flags.only, Object.keys(SIZES))) {
  for (const size of SIZES[workload])
    rows.push(await compare(workload, Math.ceil(size * positive('size', flags.size))));
}
console.log(`${MACHINE}\n\n${table(rows)}`);
