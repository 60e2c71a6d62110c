// The workloads as one would write them for Temporal alone. This file is bundled into its sandbox.
import { proxyActivities } from '@temporalio/workflow';

const { increment, double } = proxyActivities({ startToCloseTimeout: '1m' });

export async function count(input, { steps }) {
  let value = input;
  for (let step = 0; step < steps; step++) value = await increment(value);
  return value;
}

export async function fanOut({ items }, { atOnce }) {
  const doubled = [];
  let next = 0;
  const lane = async () => {
    for (let index; (index = next++) < items.length;) doubled[index] = await double(items[index]);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
  return { doubled };
}
