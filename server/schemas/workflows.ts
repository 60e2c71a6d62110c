import { z } from 'zod';
import { SOURCES } from '../../src/core/provenance.ts';
import { count, data, jsonSchema, name, page, strings } from './parts.ts';
import { Entry, Limits, Outcome, Run, Status } from './replies.ts';

// The replies about workflows, their charts and their paths.

export const Chart = name(
  'Chart',
  z.object({
    name: z.string(),
    hash: z.string(),
    states: z.array(z.looseObject({ path: z.string(), type: z.string() })),
    transitions: z.array(z.looseObject({ id: z.string(), source: z.string(), targets: strings })),
  }),
);

const Workflow = name(
  'Workflow',
  z.object({
    name: z.string(),
    description: z.string().nullable(),
    version: count,
    input: jsonSchema,
    output: jsonSchema,
    events: z.record(z.string(), jsonSchema).nullable().describe('Null when the workflow declares none.'),
    limits: Limits,
    schedule: z.object({ cron: z.string(), timezone: z.string() }).nullable(),
  }),
);

const Finding = z.looseObject({
  rule: z.string(),
  severity: z.enum(['error', 'warning']),
  state: z.string(),
  message: z.string(),
  path: strings,
});

export const WorkflowPage = page('WorkflowPage', Workflow);
export const WorkflowDetail = name(
  'WorkflowDetail',
  Workflow.extend({
    samples: z.array(z.unknown()),
    chart: Chart,
    steps: z.record(
      z.string(),
      z.object({
        name: z.string(),
        input: jsonSchema,
        output: jsonSchema,
        givenOutput: jsonSchema.describe('What a fork or a settlement may give as its output.'),
        each: z
          .object({ input: jsonSchema, output: jsonSchema, givenOutput: jsonSchema })
          .optional()
          .describe("Of a fan-out: its item's."),
      }),
    ),
    findings: z.array(Finding).nullable(),
    summary: z
      .looseObject({
        values: z
          .array(
            z.object({
              state: z.string().nullable().describe("The effect's state, or null for the output."),
              field: z.string(),
              sources: z.array(z.enum(SOURCES)),
              seen: z.enum(['always', 'not always', 'not needed']),
              basis: z.enum(['graph', 'samples']),
            }),
          )
          .describe(
            'Who can write each field of each effect and of the output, and whether a gate is shown it.',
          ),
      })
      .nullable(),
  }),
);

const Choice = name('Choice', z.looseObject({ type: z.string(), label: z.string() }));
const Progress = z.object({ taken: strings, states: strings });
const route = {
  input: data,
  start: Progress,
  moves: z.array(name('Move', Choice.extend(Progress.shape))),
  end: z.object({
    status: Status,
    state: z.string(),
    outcome: Outcome.nullable(),
    error: z.string().nullable(),
  }),
};

export const Paths = name(
  'Paths',
  z.object({
    paths: z.array(z.looseObject({ name: z.string(), ...route })),
    transitions: z.object({
      covered: count,
      total: count,
      missed: z.array(z.looseObject({ id: z.string(), hint: z.string() })),
    }),
    cut: z.string().nullable().describe('Which bound ended the search early, if one did.'),
  }),
);

export const Walk = name(
  'Walk',
  z.looseObject({ ...route, ...Progress.shape, run: Run, log: z.array(Entry), choices: z.array(Choice) }),
);

export const Layout = name('Layout', z.looseObject({ width: z.number(), height: z.number() }));

export const Refused = name(
  'Refused',
  z.object({
    layout: Layout,
    findings: z.array(
      Finding.extend({ route: strings.optional().describe("The ids of its path's transitions.") }),
    ),
  }),
);
