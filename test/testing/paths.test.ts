import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import * as testing from 'keelson/testing';
import { describe, expect, test, vi } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { exportRun } from '../../src/testing/export-run.ts';
import { afterReading, checkOf, payOf, reviewOf } from '../support/unseen-flows.ts';
import { runPaths } from '../../src/testing/run-paths.ts';
import { final, flow, refund, regions, step } from '../explore/fixtures.ts';

const AsyncFunction = (async () => {}).constructor;
const failures = ({ results }) => results.flatMap(({ failure }) => failure ?? []);

/** Runs generated source, with its imports given as arguments. */
const evaluate = (source, names) => new AsyncFunction(...Object.keys(names), source)(...Object.values(names));

testing.testPaths(refund(), {
  crash: true,
  expect: (run) => expect(run.state === 'paid').toBe(run.outcome === 'verified'),
});

describe('runPaths', () => {
  test('an injected error that ends the run honestly is a pass', async () => {
    const report = await runPaths(refund());
    expect(report).toMatchObject({
      name: 'refund',
      paths: 7,
      failed: 0,
      transitions: { covered: 6, total: 6 },
    });
    expect(report.results.map(({ path }) => path.end.error)).toContain('step_failed');
  });

  test('a broken schema fails its path, and the message has the path and the call', async () => {
    const [failure, ...others] = failures(await runPaths(refund({ assigns: false })));
    expect(others).toEqual([]);
    expect(failure.reason).toMatch(/^missing-input in "reviewing".*amount/);
    expect(failure.message).toContain('2. triaging succeeds (kind: "refund", amount: 1)');
    expect(failure.message).toContain('triage: { kind: "refund", amount: 1 },');
  });

  test('no custom action runs', async () => {
    const entry = vi.fn();
    const subject = flow({ states: { a: { entry, always: 'b' }, b: final } });
    expect(await runPaths(subject)).toMatchObject({ paths: 1, failed: 0 });
    expect(entry).not.toHaveBeenCalled();
    await testing.testRun(subject);
    expect(entry).toHaveBeenCalledOnce();
  });

  test('crash cuts every step off once', async () => {
    const logs = [];
    await runPaths(refund(), {
      crash: true,
      expect: (run, { log }) => run.state === 'paid' && logs.push(log),
    });
    expect(logs[0].filter(({ type }) => type === 'step.interrupted')).toMatchObject(
      ['triage', 'review', 'pay'].map((name) => ({ step: name, crashed: true })),
    );
  });

  test('a chart that reads something outside the run is caught', async () => {
    let exploring = true;
    const subject = flow(
      {
        states: {
          a: { invoke: { src: 's', onDone: [{ guard: () => exploring, target: 'b' }, { target: 'c' }] } },
          b: final,
          c: final,
        },
      },
      { s: step() },
    );
    const report = runPaths(subject);
    exploring = false;
    expect(failures(await report)).toMatchObject([
      { reason: expect.stringMatching(/"state":"c".*not as.*"state":"b"/) },
    ]);
  });

  test('an uncovered transition is excused by name, or by its state', async () => {
    const dead = (meta) =>
      flow({
        states: { a: { meta, always: [{ guard: () => false, target: 'b' }, { target: 'b' }] }, b: final },
      });
    expect((await runPaths(dead())).uncovered).toMatchObject([{ id: 'a:always:0' }]);
    expect((await runPaths(dead(), { allow: ['a:always:0'] })).uncovered).toEqual([]);
    expect((await runPaths(dead({ allow: { 'uncovered-transition': 'A switch' } }))).uncovered).toEqual([]);
    expect((await runPaths(dead({ allow: { 'uncovered-transition': ' ' } }))).uncovered).toHaveLength(1);
    await expect(runPaths(dead(), { allow: 'a:always:0' })).rejects.toThrow(/allow is a list/);
    await expect(runPaths(dead(), { limit: '5' })).rejects.toThrow(/limit is a number/);
    await expect(runPaths(dead(), { allow: ['a:always:7'] })).rejects.toThrow(
      /no transition.*Uncovered: "a:always:0"/,
    );
  });
});

const racing = flow(
  {
    context: { n: 0 },
    states: {
      a: {
        invoke: {
          src: 's',
          onDone: [
            {
              guard: ({ context }) => context.n < 2,
              target: 'a',
              reenter: true,
              actions: assign({ n: ({ context }) => context.n + 1 }),
            },
            { target: 'b' },
          ],
        },
        after: { '2h': 'late' },
        on: { 'keelson.cancel': 'b' },
      },
      b: { on: { go: 'done' } },
      late: { after: { 0: 'done' } },
      done: final,
    },
  },
  { s: step(z.object({ at: z.date() }), { timeout: '1s' }) },
);

test.each([refund(), regions(2), racing])(
  'the call that a failure prints reproduces each path of $name',
  async (subject) => {
    const runs = [];
    const report = await runPaths(subject, {
      expect(run) {
        runs.push(run);
        throw new Error('Show me');
      },
    });
    expect(report.paths).toBeGreaterThan(0);
    expect(report.failed).toBe(report.paths);
    for (const [index, { message }] of failures(report).entries()) {
      const source = `${message.split('To reproduce it:')[1]}\nreturn scenario.run;`;
      const { state, outcome, context, error } = runs[index];
      expect(
        await evaluate(source, { ...testing, [`${subject.name}Workflow`]: subject }),
        source,
      ).toMatchObject({ state, outcome, context, error });
    }
  },
);

describe('an exported run', () => {
  async function exported(finish) {
    const model = testing.scriptedModel([{ answer: { kind: 'refund', amount: 50 } }]);
    const deps = { payments: { refund: () => ({ receipt: '"); throw 1; //\n`${x}`' }) } };
    const scenario = await testing.testRun(refund(), {
      input: { id: '1', text: "It's */ broken\u2028" },
      model,
      deps,
    });
    await finish(scenario);
    return exportRun(scenario.run, scenario.log, './refund.js');
  }

  function runTest(source, refundWorkflow) {
    const body = source.replace(/^import .*$/gm, '').replace(/^test\(/m, 'return test(');
    return evaluate(body, { ...testing, refundWorkflow, expect, test: (_name, run) => run() });
  }

  test('passes on the same chart, and fails on a broken one', async () => {
    const source = await exported((scenario) => scenario.approve({ by: 'ada', comment: 'Fine' }));
    expect(source).toContain('import refundWorkflow from "./refund.js";');
    expect(source).toContain('await scenario.approve({ by: "ada", comment: "Fine" });');
    await runTest(source, refund());
    await expect(runTest(source, refund({ assigns: false }))).rejects.toThrow(/no open approval/);
  });

  test.each([
    ['left unseen', {}, 'unverified'],
    ['was held back', { requireSeen: true }, 'partial'],
  ])('passes where a value that a check did not read %s', async (_name, options, outcome) => {
    const steps = { checking: checkOf(({ cents }) => cents > 0), paying: payOf(options) };
    const subject = afterReading(steps, { name: 'refund' });
    const { run, log } = await testing.testRun(subject, { input: {}, offline: true });
    expect(run.outcome).toBe(outcome);
    await runTest(exportRun(run, log, './refund.js'), subject);
  });

  test('leaves out the outcome that an earlier release gave', async () => {
    const scenario = await testing.testRun(afterReading({ reviewing: reviewOf() }), {
      input: {},
      offline: true,
    });
    await scenario.approve();
    const { run, log } = scenario;
    expect(exportRun(run, log, './a.js')).toContain('outcome: "verified"');
    expect(exportRun({ ...run, unseen: null }, log, './a.js')).not.toContain('outcome: "verified"');
  });

  test('lets the time pass that the run waited', async () => {
    const source = await exported((scenario) => scenario.advance('4d'));
    expect(source).toContain('await scenario.advance("3d");');
    await runTest(source, refund());
  });
});

test('outside vitest, CommonJS can require it, testRun works and testPaths says what it needs', async () => {
  const script = `
    const { createMachine } = require('xstate');
    const { testPaths, testRun } = require('keelson/testing');
    const machine = createMachine({ id: 'm', initial: 'a', states: { a: { after: { 5000: 'b' } }, b: { type: 'final' } } });
    try { testPaths(machine); } catch (error) { console.log(error.code); }
    testRun(machine).then((scenario) => scenario.advance('5s')).then((run) => console.log(run.state));`;
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', script]);
  expect(stdout).toBe('missing_dependency\nb\n');
});
