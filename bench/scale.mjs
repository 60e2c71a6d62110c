// How Keelson holds up at size: ten times each workload, many waiting runs, and small runs beside a huge one.
//   npm run bench:scale -- [--only tenfold,waiting,fairness] [--size 1] [--json]
import { parseArgs } from 'node:util';
import { inFolder, script, trial } from './engine/launch.mjs';
import { chosen, figure, MACHINE, positive, table } from './engine/report.mjs';
import { WORKLOADS } from './engine/workloads.mjs';

const { values: flags } = parseArgs({
  options: { only: { type: 'string' }, size: { type: 'string', default: '1' }, json: { type: 'boolean' } },
});
const share = positive('size', flags.size);
const sized = (full) => Math.ceil(full * share);

const PARTS = {
  async tenfold() {
    const rows = [];
    for (const [workload, { size, cold }] of Object.entries(WORKLOADS)) {
      if (cold) continue;
      const small = await trial({ module: 'keelson', workload, size: sized(size) });
      const large = await trial({ module: 'keelson', workload, size: sized(size) * 10 });
      const grown = (name) => large[name] / small[name];
      rows.push({
        workload,
        'ms at ten times': large.ms,
        '× time': grown('ms'),
        '× bytes written': grown('written'),
        '× disk': grown('disk'),
        '× peak memory': grown('memory'),
      });
    }
    return rows;
  },

  async waiting() {
    const withRuns = (runs) =>
      inFolder(async (folder) => {
        const phase = (name, count) =>
          script('waiting.mjs', [name, count, folder, share], { flags: ['--expose-gc'] });
        return { ...(await phase('fill', runs)), ...(await phase('restart', runs)) };
      });
    const [none, many] = [await withRuns(0), await withRuns(sized(100_000))];
    const heading = `${figure(sized(100_000))} waiting`;
    return Object.keys(many).map((measure) => ({
      measure,
      'none waiting': none[measure],
      [heading]: many[measure],
    }));
  },

  fairness: () => inFolder((folder) => script('fairness.mjs', [sized(100_000), folder])),
};

const results = {};
for (const name of chosen('only', flags.only, Object.keys(PARTS))) results[name] = await PARTS[name]();

if (flags.json) console.log(JSON.stringify({ machine: MACHINE, ...results }, null, 2));
else {
  const cell = ([name, value]) => [name, typeof value === 'string' ? value : figure(value, 1)];
  const tables = Object.values(results).map((rows) =>
    table(rows.map((row) => Object.fromEntries(Object.entries(row).map(cell)))),
  );
  console.log([MACHINE, ...tables].join('\n\n'));
}
