import { z } from 'zod';
import { count, name, page, strings } from './parts.ts';

export const Stats = name(
  'Stats',
  z.object({
    workflow: z.string(),
    chart: z.string().nullable().describe("The hash of the chart that the transitions' ids belong to."),
    otherCharts: count.optional().describe('How many other charts the runs were under, if any.'),
    runs: count,
    outcomes: z.object({
      verified: count,
      unverified: count,
      partial: count,
      failed: count,
      incomplete: count,
      running: count,
      waiting: count,
    }),
    usd: z.number(),
    states: z.array(
      z.object({
        state: z.string(),
        visits: count,
        failures: count,
        items: count,
        itemFailures: count,
        meanMs: count.nullable().describe('Of its steps that have ended.'),
        usd: z.number().describe("With its items and its child's states."),
        repairs: count,
      }),
    ),
    transitions: z.array(
      z.object({
        id: z.string().nullable().describe('Null for one that only an earlier chart had.'),
        source: z.string(),
        targets: strings,
        trigger: z.string(),
        count,
      }),
    ),
    approvals: z.array(
      z.object({
        state: z.string(),
        automatic: count,
        approved: count,
        rejected: count,
        expired: count,
        edited: count,
        fields: z.record(z.string(), count).describe('How often it was approved with each field edited.'),
      }),
    ),
  }),
);

export const SpendPage = page(
  'SpendPage',
  name(
    'Spend',
    z.object({
      usd: z.number(),
      per: z.enum(['day', 'month']),
      by: z.enum(['tenant', 'workflow']).nullable(),
      timezone: z.string(),
      period: z.string().describe('The current one, such as 2027-01-31 or 2027-01.'),
      buckets: z.array(
        z.object({
          name: z
            .string()
            .nullable()
            .describe('A tenant or workflow. Null for all runs, or those without a tenant.'),
          spent: z.number(),
          reserved: z.number().describe('For calls in flight.'),
        }),
      ),
    }),
  ),
);
