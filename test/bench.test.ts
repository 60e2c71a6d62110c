import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

// The workloads assert their own results. Their figures mean nothing at these sizes, so none is looked at.
async function bench(script: string, ...flags: string[]) {
  const { stdout } = await promisify(execFile)(process.execPath, [`bench/${script}`, '--json', ...flags]);
  return JSON.parse(stdout);
}

test("each of Keelson's workloads runs, with its commits flushed", async () => {
  const { results } = await bench('engine.mjs', '--with', 'keelson', '--rounds', '1', '--size', '0.01');
  const workloads = ['load', 'chain', 'fanOut', 'growth', 'park', 'cold', 'model'];
  expect(results).toMatchObject(workloads.map((workload) => ({ workload, fsync: true })));
});

test('the workloads of waiting runs and of fairness run', async () => {
  const { waiting, fairness } = await bench('scale.mjs', '--only', 'waiting,fairness', '--size', '0.002');
  expect(waiting).toContainEqual(expect.objectContaining({ '200 waiting': expect.any(Number) }));
  expect(fairness).toHaveLength(2);
});

test('a workload that does not exist is refused by name', async () => {
  await expect(bench('engine.mjs', '--only', 'lode')).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringContaining('not "lode"'),
  });
});
