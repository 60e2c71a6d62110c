import { createEngine, sqlite } from 'keelson';
import { beforeEach, describe, expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { each } from '../support/engine-flows.ts';
import { silentLogger } from '../support/logger.ts';
import {
  afterReading,
  checkOf,
  judgeOf,
  model,
  payOf,
  read,
  reviewOf,
  WRITER,
} from '../support/unseen-flows.ts';
import { keelson, oneStep, project, write } from './cli.ts';

const OTHER = 'claude-sonnet-5-6';
const ADVICE = 'To cover it, have a check, a judge on another model or a person read it before paying.';
const IBAN = 'iban, from the model step in reading, reached the effect in paying unseen.';
const BOTH = 'iban, cents, from the model step in reading, reached the effect in paying unseen.';
const ADVICE_FOR_BOTH = ADVICE.replaceAll(' it', ' them');

const centsOnly = checkOf(({ cents }) => cents > 0);
const whole = checkOf(({ iban, cents }) => iban && cents);
const paying = payOf();

beforeEach(() => void project());

/** Runs the workflow until it rests, and gives what `keelson show` prints. */
async function shown(workflow, { offline = false, decision } = {}) {
  const engine = await createEngine({
    workflows: [workflow],
    store: sqlite('runs.db'),
    model,
    logger: silentLogger,
  });
  const { id, waitingFor } = await engine.wait((await engine.start(workflow, {}, { offline })).id);
  if (decision) await engine.wait((await engine.decide(waitingFor[0].id, decision)).id);
  await engine.close();
  return (await keelson(`show ${id} --db runs.db`)).stdout;
}

/** The lines beside a label. */
function under(label, text) {
  const [, lines = ''] = new RegExp(`^${label} +(.*(?:\\n {11}.*)*)`, 'm').exec(text) ?? [];
  return lines ? lines.split(/\n +/) : [];
}

describe('show says what left unseen, and what would have covered it', () => {
  test.each([
    ['no gate', { paying }, [BOTH, ADVICE_FOR_BOTH]],
    [
      'a check that did not read it',
      { checking: centsOnly, paying },
      [IBAN, 'The check in checking was given iban, and did not read it.', ADVICE],
    ],
    [
      'an automatic approval',
      { reviewing: reviewOf({ auto: () => true }), paying },
      [BOTH, 'The approval in reviewing was automatic, and that sees nothing.', ADVICE_FOR_BOTH],
    ],
    [
      'a check that came afterwards',
      { paying, checking: whole },
      [BOTH, 'The check in checking came only afterwards.', ADVICE_FOR_BOTH],
    ],
    [
      'a check that failed',
      { checking: checkOf(() => false), paying },
      [BOTH, 'The check in checking failed, and only one that passes counts.', ADVICE_FOR_BOTH],
    ],
    [
      'a judge on the same model',
      { judging: judgeOf({ model: WRITER }), paying },
      [
        BOTH,
        'The judge in judging is on the model that wrote it, and cannot vouch for its own work.',
        ADVICE_FOR_BOTH,
      ],
    ],
    [
      "a judge's prompt that left it out",
      { judging: judgeOf({ model: OTHER, prompt: ({ cents }) => `Pay ${cents}` }), paying },
      [IBAN, 'The judge in judging was given iban, and its prompt did not show it.', ADVICE],
    ],
    [
      'a field that has another name at the effect',
      {
        checking: centsOnly,
        paying: [
          payOf({ input: z.object({ to: z.string() }) }),
          { input: ({ context }) => ({ to: context.iban }) },
        ],
      },
      [IBAN.replace('iban', 'to'), 'The check in checking was given iban, and did not read it.', ADVICE],
    ],
    [
      'the items of a fan-out',
      {
        checking: centsOnly,
        paying: [
          each(payOf({ input: z.any() })),
          { input: ({ context }) => [1, 2].map(() => ({ iban: context.iban })) },
        ],
      },
      [IBAN, 'The check in checking was given iban, and did not read it.', ADVICE],
    ],
  ])('%s', async (_name, steps, lines) => {
    expect(under('Unseen', await shown(afterReading(steps)))).toEqual(lines);
  });

  test('a gate that had another value under the same name is not blamed', async () => {
    const checking = [
      reviewOf({ auto: () => true }),
      { input: { iban: 'GB29NWBK60161331926819', cents: 1 } },
    ];
    expect(under('Unseen', await shown(afterReading({ checking, paying })))).toEqual([BOTH, ADVICE_FOR_BOTH]);
  });

  test('a value that the model wrote again after its check', async () => {
    const rereading = [read, { onDone: { actions: assign(({ event }) => event.output) } }];
    expect(under('Unseen', await shown(afterReading({ checking: whole, rereading, paying })))).toEqual([
      BOTH.replace('reading', 'rereading'),
      'The gate in checking saw the same contents, but this value was computed or written anew, and cannot be traced to it.',
      ADVICE_FOR_BOTH,
    ]);
  });

  test('an edit that the chart dropped', async () => {
    const workflow = afterReading({ reviewing: reviewOf({ editable: ['iban'] }), paying });
    const text = await shown(workflow, { decision: { decision: 'approve', value: { iban: 'GB29' } } });
    expect(under('Unseen', text)).toEqual([
      IBAN,
      'The person in reviewing changed iban, but the old value went on.',
      ADVICE,
    ]);
  });

  test('an offline judge', async () => {
    const judging = judgeOf({
      model: OTHER,
      offline: () => ({ verdicts: [{ reason: 'Fine.', pass: true }] }),
    });
    const text = await shown(afterReading({ judging, paying }), { offline: true });
    expect(under('Unseen', text)).toContain('The judge in judging ran offline, and that sees nothing.');
  });

  test('an output that is no object', async () => {
    const text = await shown(
      afterReading({ checking: centsOnly }, { output: ({ context }) => context.iban }),
    );
    expect(under('Outcome', text)).toEqual([
      'unverified: it finished, but a model-written value left it unseen',
    ]);
    expect(under('Unseen', text)).toEqual([
      'A value, from the model step in reading, reached the output unseen.',
      'The check in checking was given iban, and did not read it.',
      ADVICE.replace('paying', 'the run ends'),
    ]);
  });

  test('an effect that requireSeen held back', async () => {
    const text = await shown(afterReading({ checking: centsOnly, paying: payOf({ requireSeen: true }) }));
    expect(under('Failures', text)[0]).toContain(
      'not_seen in paying: "paying" did not run: no gate has seen iban',
    );
    expect(under('Unseen', text)).toEqual([
      'iban, from the model step in reading, was unseen, so the effect in paying did not start.',
      'The check in checking was given iban, and did not read it.',
      ADVICE,
    ]);
  });

  test('nothing, when all was seen', async () => {
    const text = await shown(afterReading({ checking: whole, paying }));
    expect(under('Outcome', text)).toEqual([
      'verified: evidence covers every model step, and no value left unseen',
    ]);
    expect(text).not.toContain('Unseen');
  });
});

test('run says it too', async () => {
  const step = `llm({ input: z.any(), output: z.object({ reply: z.string() }), model: '${WRITER}', prompt: () => 'Hi', offline: () => ({ reply: 'Hello' }) })`;
  write({ 'machines/greet.ts': oneStep('greet', step) });
  const { status, stdout } = await keelson('run greet --offline');
  expect(status).toBe(0);
  expect(under('Unseen', stdout)[0]).toBe(
    'reply, from the model step in working, reached the output unseen.',
  );
});

test('an approver is told what a model wrote, and what has failed', async () => {
  const own = { onDone: { actions: assign({ cents: 100 }) } };
  const text = await shown(
    afterReading({ fixing: [centsOnly, own], checking: checkOf(() => false), reviewing: reviewOf() }),
  );
  expect(under('By a model', text)).toEqual(['iban']);
  expect(under('Despite', text)).toEqual([
    'check_failed in checking: The check did not pass.',
    'Approving overrules the failed gates among these, except a rejection at another approval.',
  ]);
  expect((await keelson('approvals --db runs.db')).stdout).toMatch(
    /BY A MODEL +DESPITE +VALUE\n.* iban +1 failure +iban: DE89/,
  );
});

test('an approver is told when the value is cut short', async () => {
  const flow = {
    fixing: [centsOnly, { onDone: { actions: assign({ iban: 'DE89'.repeat(500) }) } }],
    reviewing: reviewOf(),
  };
  expect(under('Value', await shown(afterReading(flow))).at(-1)).toBe(
    'Approving vouches for all of this value. keelson show --verbose prints the rest.',
  );
});
