import { agent, approval, chart, effect, failedWith, fileTools, workflow } from 'keelson';
import { z } from 'zod';
import {
  applyPatch,
  folderOf,
  makePatch,
  makeWorkspace,
  removeWorkspace,
  testPatch,
} from './fix-until-green/workspace.ts';
import { settings } from './support/settings.ts';

/** Tests and their configuration, wherever they lie among the writable paths. */
const PROTECTED = [
  '**/test',
  '**/tests',
  '**/spec',
  '**/__*__',
  '**/*.test.*',
  '**/*.spec.*',
  '**/*_test.*',
  '**/*-test.*',
  '**/test_*',
  '**/test-*',
  '**/test.*',
  '**/conftest.py',
  '**/*.config.*',
  '**/tsconfig*.json',
  '**/package.json',
  '**/node_modules',
  '**/.*',
];

const Task = z.object({
  task: z.string().min(1).default('Make the tests pass.').describe('What to tell the agent'),
});
const Fix = z.object({ summary: z.string(), patch: z.string() });

const prepare = effect({
  input: z.object({}),
  output: z.object({ green: z.boolean(), failures: z.string() }),
  idempotent: true,
  async run(_, ctx) {
    await makeWorkspace(ctx);
    const { pass, reason = '' } = await testPatch(ctx, '');
    if (pass) await removeWorkspace(ctx);
    return { green: pass, failures: reason };
  },
});

const fix = agent({
  why: 'Nobody knows beforehand which files have to be read or changed',
  input: Task.extend({ failures: z.string() }),
  output: Fix,
  answer: Fix.pick({ summary: true }),
  model: 'claude-sonnet-5-6',
  system:
    'You fix code so that its tests pass. Fix the cause, and change as little as you can. When you answer, the tests are run.',
  prompt: ({ task, failures }) => `${task}\n\n${failures}`,
  tools: fileTools({
    root: (_, ctx) => folderOf(ctx, 'work'),
    writable: (_, { deps }) => settings(deps).writable,
    protect: PROTECTED,
  }),
  allowWrites: true,
  async finish({ summary }, ctx) {
    const written = ctx.toolCalls.filter(({ name }) =>
      ['write_file', 'edit_file', 'delete_file'].includes(name),
    );
    return {
      summary,
      patch: await makePatch(
        ctx,
        written.map(({ input }) => input.path),
      ),
    };
  },
  until: ({ patch }, ctx) =>
    patch ? testPatch(ctx, patch) : { pass: false, reason: 'Nothing has been changed.' },
});

const review = approval({
  why: 'Passing tests do not show that a change is a good one',
  input: Fix,
  covers: ['apply'],
  expires: '7d',
});

const apply = effect({
  why: 'The patch is applied to the repository',
  input: Fix.pick({ patch: true }),
  output: z.void(),
  irreversible: true,
  async run({ patch }, ctx) {
    await applyPatch(ctx, settings(ctx.deps).repository, patch);
    await removeWorkspace(ctx);
  },
});

export default workflow({
  name: 'fix-until-green',
  description: 'A coding agent works on a copy of a repository until its tests pass, and proposes the patch',
  budget: { usd: 3, time: '30m' },
  machine: chart({
    input: Task,
    output: Fix.partial(),
    actors: { prepare, fix, review, apply },
  }).createMachine({
    initial: 'preparing',
    states: {
      preparing: {
        invoke: {
          src: 'prepare',
          onDone: [{ guard: ({ event }) => event.output.green, target: 'alreadyGreen' }, 'fixing'],
        },
      },
      fixing: { invoke: { src: 'fix', onDone: 'reviewing' } },
      reviewing: {
        invoke: {
          src: 'review',
          onDone: 'applying',
          onError: [
            { guard: failedWith('approval_rejected'), target: 'rejected' },
            { guard: failedWith('approval_expired'), target: 'lapsed' },
          ],
        },
      },
      applying: { invoke: { src: 'apply', onDone: 'applied' } },
      applied: { type: 'final' },
      alreadyGreen: { type: 'final' },
      rejected: { type: 'final', tags: 'failed' },
      lapsed: { type: 'final', tags: 'incomplete' },
    },
  }),
});
