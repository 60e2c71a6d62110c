import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { prove } from '../../src/check/prove.ts';
import { fanOut } from '../../src/index.ts';
import { failed, final, flow, HAIKU, make, maybe, nest, parallel, step, where } from './charts.ts';

/** Runs the named steps in turn, each in a state named by its place. */
const inTurn = (names, actors?, root?) =>
  flow(
    {
      ...Object.fromEntries(names.map((name, index) => [`s${index}`, step(name, `s${index + 1}`)])),
      [`s${names.length}`]: final,
    },
    { actors, root },
  );

describe('unchecked-agent', () => {
  const unchecked = (names, actors?) => where('unchecked-agent', inTurn(names, actors));

  test('any gate after the agent, or its own until, checks it', () => {
    expect(unchecked(['verify', 'roam', 'work'])).toEqual(['s1']);
    for (const gate of ['verify', 'grade', 'review']) expect(unchecked(['roam', 'work', gate])).toEqual([]);
    expect(unchecked(['roam'], { roam: make.roam({ until: () => ({ pass: true }) }) })).toEqual([]);
  });

  test('its own model and an automatic approval do not', () => {
    expect(unchecked(['roam', 'grade'], { grade: make.grade({ model: HAIKU }) })).toEqual(['s0']);
    expect(unchecked(['roam', 'review'], { review: make.review({ auto: () => true }) })).toEqual(['s0']);
  });

  test("a parent's gate checks a child's agent, and not the other way round", () => {
    const all = fanOut({ each: inTurn(['roam']), max: 2 });
    expect(unchecked(['all'], { all })).toEqual(['s0/s0']);
    expect(unchecked(['all', 'verify'], { all })).toEqual([]);
    expect(unchecked(['roam', 'child'], { child: inTurn(['verify']) })).toEqual(['s0']);
  });
});

test('self-judging: a dated name is the same model, and a check in between has the first say', () => {
  const actors = { grade: make.grade({ model: `${HAIKU}-20260101` }), child: inTurn(['write']) };
  const judging = (...names) => where('self-judging', inTurn(names, actors));
  expect(judging('write', 'work', 'grade')).toEqual(['s2']);
  expect(judging('child', 'grade')).toEqual(['s1']);
  expect(judging('grade', 'write')).toEqual([]);
  expect(judging('write', 'verify', 'grade')).toEqual([]);
  expect(where('self-judging', inTurn(['write', 'grade']))).toEqual([]);
});

test('swallowed-failure: a tag, a guard, a later success or later evidence answers for it', () => {
  const caught = (name, b) =>
    where('swallowed-failure', flow({ a: step(name, 'end', 'b'), b, end: final, out: failed }));
  expect(caught('work', step('save', 'end'))).toEqual(['a']);
  expect(caught('work', step('verify', 'end'))).toEqual(['a']);
  expect(caught('work', step('save', 'out'))).toEqual([]);
  expect(caught('work', step('save', 'end', undefined, { tags: 'recovered' }))).toEqual([]);
  expect(caught('work', { always: [{ guard: maybe, target: 'out' }, 'end'] })).toEqual([]);
  expect(caught('work', { after: { '1s': 'a' } })).toEqual([]);
  expect(caught('verify', step('review', 'end'))).toEqual([]);
});

test('interruptible-effect: a timer, an event or another region, but not a cancel', () => {
  const left = (rest, root?) =>
    where('interruptible-effect', flow({ a: step('save', 'end', 'end', rest), end: final }, { root }));
  expect(left({})).toEqual([]);
  expect(left({ after: { '5s': 'end' } })).toEqual(['a']);
  expect(left({}, { on: { STOP: '.end' } })).toEqual(['a']);
  expect(left({ on: { STOP: {} } }, { on: { STOP: '.end' } })).toEqual([]);
  expect(left({}, { on: { 'keelson.cancel': '.end' } })).toEqual([]);
  const region = (name, onError?) => nest({ a: step(name, 'z', onError), z: final });
  const beside = (y) =>
    where(
      'interruptible-effect',
      flow({ p: parallel({ x: region('save'), y }, { onDone: 'end' }), end: final }),
    );
  expect(beside(region('work'))).toEqual([]);
  expect(beside(region('work', '#m.end'))).toEqual(['p.x.a']);
});

test('unreviewed-field names the fields, through wrappers and lists', () => {
  const Id = z.object({ id: z.string() });
  const pay = make.pay({
    input: Id.extend({ iban: z.string() })
      .refine(() => true)
      .readonly(),
  });
  const found = (input, name = 'pay') =>
    prove(
      inTurn(['review', name], {
        pay,
        all: fanOut({ each: pay, max: 2 }),
        review: make.review({ input, covers: [name] }),
      }),
    );
  expect(found(Id)).toMatchObject([
    { rule: 'unreviewed-field', state: 's1', message: expect.stringContaining('`iban`') },
  ]);
  expect(found(z.array(Id), 'all')).toMatchObject([{ rule: 'unreviewed-field' }]);
  expect(found(Id.and(z.object({ iban: z.string(), note: z.string() })))).toEqual([]);
  expect(found(Id.loose())).toEqual([]);
});

test('tangled-prompt counts the branches of the prose, not of the code', () => {
  const tangled = (options) => where('tangled-prompt', inTurn(['write'], { write: make.write(options) }));
  expect(
    tangled({ prompt: () => 'If it is a bill, pay.\nIf it is spam, drop it; otherwise reply.' }),
  ).toEqual(['s0']);
  expect(tangled({ system: '- if A, x\n- if B, y', prompt: () => 'Otherwise, z' })).toEqual(['s0']);
  expect(tangled({ system: 'If A, x. Otherwise, if B, y. Say if you know, and ask if unsure.' })).toEqual([]);
  const prompt = ({ id }) => {
    if (id === 'a') return 'A';
    else if (id === 'b') return 'B';
    if (id === 'c') return 'C';
    return 'D';
  };
  expect(tangled({ prompt })).toEqual([]);
});

test('mostly-agents takes three agents that are over half of the steps', () => {
  const mostly = (...names) => where('mostly-agents', inTurn(names));
  expect(mostly('roam', 'roam', 'roam', 'work', 'verify')).toEqual(['']);
  expect(mostly('roam', 'roam', 'roam', 'work', 'work', 'verify')).toEqual([]);
  expect(mostly('roam', 'roam', 'verify')).toEqual([]);
});

test('large-chart takes over 15 steps on one level', () => {
  expect(where('large-chart', inTurn(Array(15).fill('work')))).toEqual([]);
  expect(where('large-chart', inTurn(Array(16).fill('work')))).toEqual(['']);
});

test('missing-why is for model steps, and a fan-out can speak for its items', () => {
  const write = make.write({ why: undefined });
  const actors = {
    write,
    bare: fanOut({ each: write, max: 2 }),
    told: fanOut({ why: 'Prose', each: write, max: 2 }),
  };
  expect(where('missing-why', inTurn(['work', 'write', 'bare', 'told'], actors))).toEqual(['s1', 's2']);
});

describe('meta.allow', () => {
  const actors = { write: make.write({ why: undefined }) };
  const allow = (rule, reason) => ({ meta: { allow: { [rule]: reason } } });

  test('silences a warning in its state, the states inside and their children, given a reason', () => {
    const child = inTurn(['write'], actors);
    const found = (root) => where('missing-why', inTurn(['write', 'child'], { ...actors, child }, root));
    expect(found(allow('missing-why', 'A sketch'))).toEqual([]);
    expect(found(allow('missing-why', ' '))).toEqual(['s0', 's1/s0']);
    expect(found(allow('large-chart', 'A sketch'))).toEqual(['s0', 's1/s0']);
    const states = {
      a: step('write', 'b', undefined, allow('missing-why', 'A sketch')),
      b: step('write', 'c'),
      c: final,
    };
    expect(where('missing-why', flow(states, { actors }))).toEqual(['b']);
  });

  test('never silences an error', () => {
    expect(where('unapproved-effect', inTurn(['pay'], {}, allow('unapproved-effect', 'Trust me')))).toEqual([
      's0',
    ]);
  });
});

describe('mistyped-tag', () => {
  const tagged = (tags, meta?) => prove(flow({ a: step('work', 'end'), end: { ...final, tags, meta } }));

  test.each([
    ['failed', ['failure', 'Failed', 'FAILED', 'fail', 'failing', 'faild', 'fialed', 'failed ', 'failled']],
    ['incomplete', ['incomplet', 'Incomplete', 'in-complete', 'uncomplete', 'incompleted', 'imcomplte']],
    ['recovered', ['recoverd', 'recover', 'recovery', 'recoverred', 'Recoverd']],
  ])('names the tag %s as the one that was meant', (meant, tags) => {
    for (const tag of tags) {
      expect(tagged(['paid', tag]), tag).toMatchObject([
        { rule: 'mistyped-tag', state: 'end', message: expect.stringContaining(`Write '${meant}'`) },
      ]);
    }
  });

  test('leaves other words alone, and a state that has the real tag too', () => {
    const words =
      'complete completed covered received recorded removed mailed billed filled fixed failover 失敗';
    expect(tagged(words.split(' '))).toEqual([]);
    expect(tagged(['failed', 'failure'])).toEqual([]);
  });

  test('looks in children, and can be allowed', () => {
    const child = flow({ end: { ...final, tags: 'filed' } });
    expect(where('mistyped-tag', inTurn(['child'], { child }))).toEqual(['s0/end']);
    expect(tagged('filed', { allow: { 'mistyped-tag': 'The paper is on file' } })).toEqual([]);
  });
});

test('ignored-edit: the next step, or the output, may read the edit from the event', () => {
  const actors = { review: make.review({ covers: [], editable: ['id'] }) };
  const ignored = (b) => where('ignored-edit', flow({ a: step('review', 'b'), b, end: final }, { actors }));
  const value = ({ event }) => event.output.value;
  expect(ignored(step('save', 'end'))).toEqual(['a']);
  expect(ignored({ invoke: { src: 'save', input: value, onDone: 'end' } })).toEqual([]);
  expect(ignored({ ...final, output: value })).toEqual([]);
});
