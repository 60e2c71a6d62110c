import { random } from '../../support/generated-charts.ts';
import { expressions, isJson, ITEM, NAMES, scopeOf, TYPES } from './expressions.ts';

const MODELS = ['big', 'other'];

/**
 * The source of a workflow, in which models write values that flow past gates to effects and the output.
 * It is text so that a failure can print it, and because the kernel looks for literals in a function's source.
 * `play.ts` supplies the names that it uses.
 */
export function generatedSource(seed) {
  const dice = random(Math.imul(seed + 1, 0x9e3779b1));
  const { below, chance, pick } = dice;
  const { expression, some, fields, reading } = expressions(dice);
  const list = (names) => JSON.stringify(names);
  // A seed keeps to a few fields, so that its steps touch the same ones.
  const used = [...new Set([pick(NAMES.filter(isJson)), ...some(NAMES, 5)])];
  let count = 0;

  const gateSchema = (names) => `${chance(0.2) ? 'narrowSchema' : 'schema'}(${list(names)})`;

  /** Each kind of step for an input with these fields, with the fields of its output. */
  const STEPS = {
    model(_names, _id, gives = some(used.filter(isJson), 5)) {
      const options = `model: '${pick(MODELS)}', maxTokens: 100, prompt: () => '${gives.join(' ')}'`;
      return { gives, step: `llm({ input: z.any(), output: schema(${list(gives)}), ${options} })` };
    },
    code(names, _id, gives = some(used)) {
      const passed = chance(0.4) && gives !== ITEM ? names : [];
      const record = `{ ${passed.length > 0 ? '...input, ' : ''}${fields(gives, scopeOf('input', names))} }`;
      const run = `(input) => opaque(input, ${record})`;
      return {
        gives: [...new Set([...passed, ...gives])],
        step: `code({ input: schema(${list(names)}), output: z.any(), retries: 2, run: ${run} })`,
      };
    },
    throwing(names) {
      const run = `(input) => { throw new Error('No ' + ${expression('string', scopeOf('input', names))}); }`;
      return { fails: true, step: `code({ input: schema(${list(names)}), output: z.any(), run: ${run} })` };
    },
    check(names) {
      const fails = chance(0.1);
      const verdict = fails ? `{ pass: false, reason: JSON.stringify(value) }` : `passes(${reading(names)})`;
      return { fails, step: `check({ input: ${gateSchema(names)}, run: (value) => (${verdict}) })` };
    },
    judge(names) {
      const prompt = chance(0.3) ? '' : `, prompt: (value) => JSON.stringify(${reading(names)})`;
      const options = `model: '${pick(MODELS)}', maxTokens: 100, criteria: ['Right']${prompt}`;
      return { step: `judge({ input: ${gateSchema(names)}, ${options} })` };
    },
    approval(names) {
      const auto = chance(0.35) ? `, auto: () => ${chance(0.8)}` : '';
      const editable = list(names.filter(() => chance(0.3)));
      return {
        gives: names,
        at: 'event.output.value',
        step: `approval({ input: schema(${list(names)}), editable: ${editable}${auto} })`,
      };
    },
    effect: (names, id) => ({
      step: `effect({ input: schema(${list(names)}), output: z.void(), idempotent: true, retries: 2, run: (input) => leaves('${id}', input) })`,
    }),
  };

  /** `gives` are the fields of its output, and `reports` is an event that a child sends its parent at its end. */
  function chart(depth, { context, gives, reports, written = [] }) {
    const actors = [];
    const handlers = [];
    const named = [];
    /** The input of the last gate, which an effect often repeats. */
    let shown;
    const inContext = () => scopeOf('context', [...NAMES.filter(() => chance(0.3)), ...used, ...written]);
    const handle = (id) => handlers.push(`${id}: { actions: assign(({ event }) => event.data) }`);
    const wanted = () => some([...used, ...written]);

    function input(names = wanted()) {
      const code = pick([
        'context',
        'context',
        `({ ${names.map((name) => `${name}: context.${name}`).join(', ')} })`,
        `({ ${fields(names, inContext())} })`,
        `({ ...context, ${fields(some(names, 1), inContext())} })`,
      ]);
      return { names, code };
    }

    /** An action that writes fields of the context, in one of the ways that XState has. */
    function writing(scope, names = some(used, 2)) {
      written.push(...names);
      const record = `{ ${fields(names, scope)} }`;
      const args = '({ context, event })';
      const id = `e${++count}`;
      const properties = () => names.map((name) => `${name}: ${args} => ${expression(TYPES[name], scope)}`);
      return pick([
        () => `assign({ ${properties().join(', ')} })`,
        () => `assign({ ${properties().join(', ')} })`,
        () => `assign(${args} => (${record}))`,
        () => `assign(${args} => ({ ...context, ${record.slice(2)}))`,
        () =>
          `enqueueActions(({ context, event, enqueue }) => enqueue.assign(opaque({ context, event }, ${record})))`,
        () => (handle(id), `raise(${args} => ({ type: '${id}', data: ${record} }))`),
        () => (handle(id), `raise(${args} => ({ type: '${id}', data: ${record} }), { delay: 1 })`),
        () => {
          named.push(`${id}: assign((_, params) => params)`);
          return `{ type: '${id}', params: ${args} => (${record}) }`;
        },
      ])();
    }

    function keeping({ gives: names, at = 'event.output' }) {
      if (!names) return '[]';
      if (chance(0.4)) return writing([...scopeOf(at, names), ...(chance(0.5) ? inContext() : [])]);
      written.push(...names);
      return pick([
        `assign(({ event }) => ${at})`,
        `assign(({ context, event }) => ({ ...context, ...${at} }))`,
      ]);
    }

    function invoking(id, made, code, next, actions = keeping(made)) {
      actors.push(`${id}: ${made.step}`);
      const quoting = made.fails ? writing([{ code: 'event.error.message', type: 'string' }], ['t']) : '[]';
      const ends = `onDone: { target: '${next}', actions: ${actions} }, onError: { target: '${next}', actions: ${quoting} }`;
      return `{ invoke: { src: '${id}', input: ({ context }) => ${code}, ${ends} } }`;
    }

    function fanOut(id, next) {
      const kind = pick(['model', 'code', 'check', 'check', 'judge', 'approval', 'effect', 'child']);
      const inner = pick(['({ ...TRUSTED, ...input })', '({ ...TRUSTED, item: input })']);
      const each =
        kind === 'child'
          ? {
              gives: ITEM,
              step: chart(depth + 1, { context: inner, gives: ITEM, written: ['item', ...ITEM] }),
            }
          : STEPS[kind](ITEM, id, ITEM);
      const row =
        each.gives && chance(0.8) ? (each.at ?? 'event.output').replace('event', 'row') : 'row.item';
      const rows = `event.output.results.map((row) => ${row})`;
      const made = {
        step: `fanOut({ each: ${each.step}, max: 9, tolerate: 9, concurrency: ${1 + below(3)} })`,
      };
      const items = expression('items', inContext());
      written.push('lines');
      return invoking(
        id,
        made,
        items,
        next,
        chance(0.7) ? `assign({ lines: ({ event }) => ${rows} })` : '[]',
      );
    }

    function state(kind, id, next, nesting) {
      if (kind === 'assign') return `{ always: { target: '${next}', actions: ${writing(inContext())} } }`;
      if (kind === 'fanOut') return fanOut(id, next);
      if (kind === 'child') {
        const inner = { context: pick(['input', '({ ...input })']), gives: wanted(), written: [...written] };
        const reports = chance(0.3) ? `e${++count}` : undefined;
        if (reports) handle(reports);
        const made = { gives: inner.gives, step: chart(depth + 1, { ...inner, reports }) };
        return invoking(
          id,
          made,
          chance(0.5) ? 'context' : `({ ...context, ${fields(wanted(), inContext())} })`,
          next,
        );
      }
      const inner = () => sequence(anyKinds(1 + below(3), nesting + 1), nesting + 1);
      if (kind === 'parallel')
        return `{ type: 'parallel', onDone: '${next}', states: { left: { ${inner()} }, right: { ${inner()} } } }`;
      if (kind === 'loop') {
        const lap = `entry: assign({ ${id}: ({ context }) => (context.${id} ?? 0) + 1 })`;
        const again = `{ guard: ({ context }) => context.${id} < 2, target: '${id}', reenter: true }`;
        return `{ ${lap}, onDone: [${again}, '${next}'], ${inner()} }`;
      }
      if (kind === 'compound') {
        const gives = wanted();
        const output = () => `output: ({ context }) => ({ ${fields(gives, inContext())} })`;
        const body = sequence(anyKinds(1 + below(2), nesting + 1), nesting + 1, output);
        return `{ ${body}, onDone: { target: '${next}', actions: ${keeping({ gives })} } }`;
      }
      if (kind === 'branch') {
        const skip = `{ guard: ({ context }) => ${expression('boolean', inContext())}, target: 'end' }`;
        return `{ initial: 'fork', onDone: '${next}', states: { fork: { always: [${skip}, 'taken'] }, taken: { onDone: 'end', ${inner()} }, end: { type: 'final' } } }`;
      }
      const isGate = ['check', 'judge', 'approval'].includes(kind);
      const given =
        kind === 'effect' && shown && chance(0.6) ? shown : input(isGate && chance(0.25) ? used : undefined);
      if (isGate) shown = given;
      return invoking(id, STEPS[kind](given.names, id), given.code, next);
    }

    function anyKinds(length, nesting) {
      const plain = [
        'model',
        'model',
        'assign',
        'assign',
        'code',
        'check',
        'judge',
        'approval',
        'effect',
        'effect',
      ];
      const nested =
        depth + nesting < 2 ? ['fanOut', 'fanOut', 'child', 'parallel', 'loop', 'branch', 'compound'] : [];
      return Array.from({ length }, () => (chance(0.03) ? 'throwing' : pick([...plain, ...nested])));
    }

    /** `ending` gives more of the final state. */
    function sequence(kinds, nesting, ending = () => '') {
      const ids = kinds.map(() => `s${++count}`);
      const states = ids.map((id, at) => `${id}: ${state(kinds[at], id, ids[at + 1] ?? 'end', nesting)}`);
      const end = `end: { type: 'final', tags: ['recovered'], ${ending()} }`;
      return `initial: '${ids[0]}', states: {\n${[...states, end].join(',\n')} }`;
    }

    const gate = () => pick(['check', 'check', 'judge', 'approval']);
    // The last gate comes after the effect. With it, only following the values tells whether the run is verified.
    const kinds =
      depth > 0
        ? anyKinds(1 + below(3), 0)
        : ['model', ...anyKinds(below(4), 0), gate(), ...anyKinds(below(2), 0), 'effect', 'check'];
    const report = () =>
      `entry: sendParent(({ context }) => ({ type: '${reports}', data: { ${fields(wanted(), inContext())} } }))`;
    const states = sequence(kinds, 0, reports && report);
    const output = gives ? `output: ({ context }) => ({ ${fields(gives, inContext())} }), ` : '';
    const config = `id: 'c${++count}', context: ({ input }) => ${context}, ${output}on: { ${handlers.join(',\n')} }, ${states}`;
    const machine = `createMachine({ ${config} }, { actions: { ${named.join(', ')} }, actors: {\n${actors.join(',\n')} } })`;
    return `workflow({ name: 'c${count}', machine: ${machine} })`;
  }

  return chart(0, { context: 'input', gives: chance(0.4) ? some(used, 2) : undefined });
}
