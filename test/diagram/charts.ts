import { and, createMachine, not, setup } from 'xstate';
import { z } from 'zod';
import { attachedStep, toActor } from '../../src/core/step.ts';
import { approval, check, code, effect, failedWith, fanOut, workflow } from '../../src/index.ts';

const io = { input: z.any(), output: z.any(), run: () => null };
const plain = code(io);

/** A diagram reads only traits, so these are enough to stand for any step that calls a model. */
function modelStep(model: object, traits: object = {}) {
  const step = attachedStep(plain)!;
  const base = {
    name: 'claude-haiku-5-5',
    maxCalls: 3,
    maxTokens: 100,
    loops: false,
    plans: false,
    until: false,
    offline: false,
    prompt: '',
    tools: [],
  };
  return toActor<unknown, never>({
    ...step,
    traits: { ...step.traits, kind: 'custom', model: { ...base, ...model }, ...traits },
  });
}

export const actors = {
  load: plain,
  triage: modelStep({}),
  research: modelStep({
    name: 'claude-sonnet-5-6',
    loops: true,
    until: true,
    tools: [{ name: 'search', access: 'read' }],
  }),
  grade: modelStep({ name: 'claude-opus-5-6' }, { gate: 'judge' }),
  verify: check({ input: z.any(), maxVisits: 3, run: () => ({ pass: true }) }),
  review: approval({ input: z.any(), covers: ['pay'], auto: () => false, expires: '3d' }),
  notify: effect(io),
  pay: effect({ ...io, irreversible: true }),
  extract: fanOut({ each: modelStep({}), max: 50, tolerate: 2 }),
};

export const refund = workflow({
  name: 'refund',
  machine: setup({ actors }).createMachine({
    initial: 'triaging',
    states: {
      triaging: {
        invoke: {
          src: 'triage',
          onDone: [
            {
              guard: ({ event }) => event.output.kind === 'refund' && event.output.amount > 0,
              target: 'reviewing',
            },
            { target: 'noRefund' },
          ],
        },
      },
      reviewing: {
        invoke: {
          src: 'review',
          onDone: 'paying',
          onError: [{ guard: failedWith('approval_expired'), target: 'lapsed' }, { target: 'declined' }],
        },
      },
      paying: { invoke: { src: 'pay', onDone: 'paid' } },
      paid: { type: 'final' },
      noRefund: { type: 'final' },
      declined: { type: 'final', tags: 'failed' },
      lapsed: { type: 'final', tags: 'incomplete' },
    },
  }),
});

const section = workflow({
  name: 'section',
  machine: setup({ actors }).createMachine({
    initial: 'drafting',
    states: {
      drafting: { invoke: { src: 'research', onDone: 'grading' } },
      grading: {
        invoke: {
          src: 'grade',
          onDone: 'written',
          onError: { guard: failedWith('check_failed'), target: 'drafting' },
        },
      },
      written: { type: 'final' },
    },
  }),
});

/** Every feature of a chart at once. */
export const report = workflow({
  name: 'report',
  machine: setup({
    actors: { ...actors, section, sections: fanOut({ each: section, max: 8 }) },
    guards: { isUrgent: () => true, isHoliday: () => false },
    actions: { remind: () => {} },
  }).createMachine({
    id: 'report',
    initial: 'loading',
    on: { 'keelson.cancel': '.withdrawn' },
    states: {
      loading: { invoke: { src: 'load', onDone: 'working', onError: 'broken' } },
      working: {
        initial: 'gathering',
        on: { PAUSE: 'paused' },
        onDone: 'reviewing',
        states: {
          gathering: {
            type: 'parallel',
            onDone: 'verifying',
            states: {
              text: {
                initial: 'writing',
                states: {
                  writing: { invoke: { src: 'sections', onDone: 'ready' } },
                  ready: { type: 'final' },
                },
              },
              figures: {
                initial: 'extracting',
                states: {
                  extracting: { invoke: { src: 'extract', onDone: 'ready', onError: '#report.broken' } },
                  ready: { type: 'final' },
                },
              },
            },
          },
          verifying: {
            invoke: {
              src: 'verify',
              onDone: 'checked',
              onError: [
                { guard: failedWith('check_failed'), target: 'gathering' },
                { target: '#report.broken' },
              ],
            },
          },
          checked: { type: 'final' },
          resume: { type: 'history', history: 'deep' },
        },
      },
      paused: {
        on: { RESUME: 'working.resume', NOTE: { actions: 'remind' } },
        after: { '1d': { target: 'paused', reenter: true, actions: 'remind' }, '7d': 'withdrawn' },
      },
      reviewing: {
        invoke: {
          src: 'review',
          onDone: [
            { guard: and(['isUrgent', not('isHoliday')]), target: 'announcing' },
            { target: 'paying' },
          ],
          onError: 'broken',
        },
      },
      announcing: { invoke: { src: 'notify', onDone: 'paying' } },
      paying: { invoke: { src: 'pay', onDone: 'published' } },
      published: { type: 'final' },
      withdrawn: { type: 'final', tags: 'incomplete' },
      broken: { type: 'final', tags: 'failed' },
    },
  }),
});

export const NAMES = [
  '請求書の内容を確認して担当者に承認を依頼する状態です',
  '承認待ち',
  '</text><script>alert(1)</script>',
  '"quoted" & \'single\' ]]>',
  'a --> b : c; d',
  'state x { [*] } %% note',
  'direction LR',
  '%%{init: {"theme":"dark"}}%%',
  '<<fork>> [[choice]] :::x',
  '**bold** _it_ `tick` $$x$$ #35;',
  'line\nbreak\ttab\u0000\u202e\ud800',
  'a.b/c\\d',
  'WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW',
  'aVeryLongStateNameThatGoesOnAndOnAndOnWithoutAnySpace',
  'Ждущий подтверждения 🎉🎉',
  'classDef style:#f00;',
  'end',
  ' ',
];

/** A state, an event and a tag with each awkward name. */
export const awkward = workflow({
  name: 'awkward',
  machine: createMachine({
    initial: NAMES[0],
    states: Object.fromEntries(
      NAMES.map((name, index) => [
        name,
        {
          id: `n${index}`,
          tags: name,
          description: name,
          on: { [name]: `#n${(index + 1) % NAMES.length}` },
          ...(index % 3 === 1 && { initial: name, states: { [name]: {} } }),
        },
      ]),
    ),
  }),
});

/** A seeded chart of `size` states. With `tangled`, transitions go anywhere; otherwise mostly onward. */
export function generated(seed: number, size: number, { nested = true, tangled = true } = {}) {
  let state = seed * 7919 + 1;
  const below = (most: number) => (state = (state * 48271) % 2147483647) % most;
  const pick = <Item>(items: readonly Item[]) => items[below(items.length)]!;
  const all = { ...actors, section, sections: fanOut({ each: section, max: 3 }) };
  const root: Record<string, unknown> = { id: 's0' };
  const configs = [root];
  const frames = [root];
  for (let index = 1; index < size; index++) {
    const parent = tangled ? pick(frames) : frames.at(below(6) === 0 ? 0 : -1)!;
    const config: Record<string, unknown> = { id: `s${index}` };
    const key = below(4) === 0 ? `${pick(NAMES)}${index}` : `state${index}`;
    const first = !parent.states;
    if (first && parent !== root && below(3) === 0) parent.type = 'parallel';
    else if (first) parent.initial = key;
    parent.states = Object.assign(parent.states ?? {}, { [key]: config });
    const roll = below(12);
    if (nested && roll < 2 && (tangled || parent === root)) frames.push(config);
    else if (roll === 2 && !first) Object.assign(config, { type: 'final', tags: pick([[], 'failed']) });
    else if (roll === 3 && !first && tangled) config.type = 'history';
    configs.push(config);
  }
  for (const [index, config] of configs.entries()) {
    if (config.type === 'final' || config.type === 'history') continue;
    const near = (ahead: number) =>
      `#s${tangled ? below(size) : Math.min(size - 1, Math.max(1, index + ahead))}`;
    if (index > 0 && below(4) > 0) {
      const src = pick(Object.keys(tangled ? all : actors));
      config.invoke = { src, onDone: near(1), onError: below(2) ? undefined : near(below(8) - 2) };
    } else {
      const guard = ({ context }) => context.total > 1000 && context.currency !== '円';
      config.on = { [pick([...NAMES, 'GO', 'STOP'])]: [{ guard, target: near(2) }, { target: near(1) }] };
    }
    if (below(8) === 0) config.after = { '5m': `#s${index}` };
  }
  return workflow({ name: `generated-${seed}`, machine: setup({ actors: all }).createMachine(root) }).chart;
}

/** Steps in a row, half of them in a frame, that all fail to the same state. */
export function chain(size: number) {
  const steps = (count: number, last: string) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, index) => [
        `step${index}`,
        {
          invoke: { src: 'load', onDone: index + 1 < count ? `step${index + 1}` : last, onError: '#broken' },
        },
      ]),
    );
  const inner = { initial: 'step0', states: steps(size / 2, '#end') };
  const ends = { end: { id: 'end', type: 'final' }, broken: { id: 'broken', type: 'final', tags: 'failed' } };
  const states = { ...steps(size / 2, 'inner'), inner, ...ends };
  return workflow({ name: 'chain', machine: setup({ actors }).createMachine({ initial: 'step0', states }) })
    .chart;
}
