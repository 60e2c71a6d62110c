// Large values and long runs, each at its size and at ten times it, in a process with a capped heap.
//   node bench/size.mjs [--only due,results] [--size 1] [--times 1,10] [--postgres <url>] [--build <checkout>]
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { inDatabase, inFolder, script } from './engine/launch.mjs';
import { chosen, figure, MACHINE, positive, table } from './engine/report.mjs';
import { CASES } from './size/cases.mjs';

const { values: flags } = parseArgs({
  options: {
    only: { type: 'string' },
    size: { type: 'string', default: '1' },
    times: { type: 'string', default: '1,10' },
    postgres: { type: 'string' },
    build: { type: 'string', default: resolve(import.meta.dirname, '..') },
  },
});
const share = positive('size', flags.size);

/** `fill` runs first, in a process of its own, so that the measured one starts with nothing in memory. */
function trial(name, count) {
  const { fill, heap = 400 } = CASES[name];
  const inStore = async (db) => {
    const phase = (which, megabytes) =>
      script('../size/trial.mjs', [name, which, count, db, resolve(flags.build)], {
        flags: ['--expose-gc', `--max-old-space-size=${megabytes}`],
      });
    if (fill) await phase('fill', 2000);
    return phase('run', heap);
  };
  return flags.postgres ? inDatabase(flags.postgres, inStore) : inFolder((at) => inStore(`${at}/runs.db`));
}

const rows = [];
for (const name of chosen('only', flags.only, Object.keys(CASES))) {
  for (const times of flags.times.split(',')) {
    const count = Math.ceil(CASES[name].count * share) * positive('times', times);
    const { ms, heap, resident, ...more } = await trial(name, count).catch((error) => {
      process.exitCode = 1;
      return { failed: /heap out of memory|\w*Error.*/.exec(error.stderr)?.[0] ?? error.message };
    });
    const shown = ([what, value]) => `${what}: ${typeof value === 'number' ? figure(value, 2) : value}`;
    rows.push({
      case: name,
      count: figure(count),
      seconds: figure(ms / 1000, 1),
      'peak heap, MB': figure(heap / 1e6),
      'peak resident, MB': figure(resident / 1e6),
      also: Object.entries(more).map(shown).join('; '),
    });
  }
}
console.log(`${MACHINE}\n\n${table(rows)}`);
