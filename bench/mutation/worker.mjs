// Assesses every nth mutant. Runs are seeded, so the results do not depend on the number of jobs.
import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parentPort, workerData } from 'node:worker_threads';
import { createJiti } from 'jiti';
import accountsPayable from './accounts-payable.mjs';
import { assess, baselineOf } from './assess.mjs';
import { mutantsOf } from './mutants.mjs';
import { withoutAuto } from './rebuild.mjs';

const DATA_FLOW = /field|gate/;

const { flags, job } = workerData;
const runs = Number(flags.runs);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const jiti = createJiti(import.meta.url, { alias: { keelson: here('../../dist/src/index.js') } });

const subjects = [{ name: accountsPayable.name, original: accountsPayable }];
for (const file of readdirSync(here('../../machines')).filter((name) => name.endsWith('.ts'))) {
  const original = await jiti.import(here(`../../machines/${file}`), { default: true });
  subjects.push({ name: original.name, original });
  // Where `unseen-value` is allowed, no defect can break it.
  if (original.machine.config.meta?.allow?.['unseen-value'])
    subjects.push({ name: `${original.name}-strict`, original: withoutAuto(original), kinds: DATA_FLOW });
}

let count = 0;
for (const { name, original, kinds = /./ } of subjects) {
  if (flags.only && flags.only !== name) continue;
  const baseline = baselineOf(original, runs);
  for (const mutant of mutantsOf(original)) {
    if (!kinds.test(mutant.kind) || !`${mutant.kind} ${mutant.name}`.includes(flags.match)) continue;
    if (count++ % Number(flags.jobs) !== job) continue;
    // oxlint-disable-next-line unicorn/require-post-message-target-origin
    parentPort.postMessage({
      subject: name,
      kind: mutant.kind,
      name: mutant.name,
      ...assess(mutant, baseline, runs),
    });
  }
}
