// Runs every path of a generated workflow on the kernel. It uses neither the proof nor the explorer's search.
import { applyMove, startRun, withInertSteps } from '../../../src/explore/moves/replay.ts';
import { stepOf } from '../../../src/kernel/lookup.ts';
import { partsOf } from '../../../src/kernel/provenance/taint.ts';
import { wakeAt } from '../../../src/kernel/time.ts';
import { isOpenAsk, isWork } from '../../../src/kernel/view.ts';
import { guards } from './generated.ts';

const MOST_STATES = 1000;

/**
 * Gives `fields`, which maps `state field` to its `sources` and whether it ever left `unseen`, and the states that
 * ever lacked an input. Gives nothing if there are too many paths. Each value names its writer, and no two are equal.
 */
export function everyPath(definition) {
  const workflow = withInertSteps(definition);
  const fields = new Map();
  const lacking = new Set();
  const rowOf = (key) => fields.get(key) ?? fields.set(key, { sources: new Set(), unseen: false }).get(key);
  let made = 0;
  const written = (source, names) => {
    const value = () => `${source}#${made++}`;
    return Object.fromEntries(
      names.map((name) => [name, name === 'o' ? { x: value(), y: value() } : value()]),
    );
  };
  const leave = (state, value) => {
    for (const [field, part] of Object.entries(value ?? {}))
      for (const source of (part.x ?? part).split('#')[0].split('+'))
        rowOf(`${state} ${field}`).sources.add(source);
  };

  function actsAt(run) {
    const acts = Object.values(run.tasks).flatMap((task) => {
      const invocation = run.invocations[task.owner];
      if (!invocation || !(isWork(task) || isOpenAsk(task))) return [];
      const { state, step, item, input, taint } = invocation;
      const { gate, approval, model, output } = stepOf(workflow, invocation).traits;
      const at = (acts) => acts.map((act) => ({ state, step, item, ...act }));
      if (isOpenAsk(task)) {
        const edits = [[], approval.editable, ...approval.editable.map((name) => [name])];
        return at([
          { type: 'reject' },
          ...edits.map((names) => ({ type: 'approve', value: written('person', names) })),
        ]);
      }
      if (approval) return at([true, false].map((approves) => ({ type: 'auto', approves })));
      const names = Object.keys(output?.shape ?? {});
      const isComputed = partsOf(input, taint).some(({ origin, path, value }) =>
        (typeof value === 'string' ? [''] : Object.keys(value).map((key) => `.${key}`)).some(
          (leaf) => !origin.seen.includes(path + leaf),
        ),
      );
      const own = written(model ? 'model' : isComputed ? 'code+model' : 'code', names);
      const copies = model ? [] : names.filter((name) => input[name] !== undefined);
      const outputs = gate
        ? [gate === 'check' ? { pass: true } : { verdicts: [{ pass: true, reason: '' }] }]
        : copies.reduce(
            (all, name) => all.flatMap((each) => [each, { ...each, [name]: input[name] }]),
            [output.shape && own],
          );
      return at([
        { type: 'error', error: { code: 'step_failed', message: '' } },
        ...outputs.map((each) => ({ type: 'output', output: each })),
      ]);
    });
    const events = run.accepts.map((type) => ({
      type: 'event',
      event: { ...written('event', Object.keys(definition.events[type].shape)), type },
    }));
    return [
      ...acts,
      ...events,
      ...(wakeAt(run) === null ? [] : [{ type: 'time', ms: wakeAt(run) - run.updatedAt }]),
    ];
  }

  const known = new Set();
  const queue = [];
  const take = (change) => {
    if (change.refused) return;
    const { run, log } = change;
    for (const { state, field } of run.unseen) rowOf(`${state} ${field}`).unseen = true;
    for (const entry of log) {
      // A child's failure is logged again at each step around it.
      if (entry.error?.code === 'invalid_input' && entry.error.message.includes(`"${entry.step}"`))
        lacking.add(entry.state);
      const isRefused = log.some(
        ({ invocation, error }) => invocation === entry.invocation && error?.code === 'invalid_input',
      );
      if (entry.type === 'step.started' && entry.kind === 'effect' && !isRefused)
        leave(entry.state, entry.input);
    }
    leave(null, run.output);
    if (!run.stopped && known.size < known.add(keyOf(run)).size) queue.push(run);
  };
  underAllGuards(() => startRun(workflow, { i: 'input#' }), take);
  for (const run of queue) {
    if (known.size > MOST_STATES) return undefined;
    for (const act of actsAt(run)) underAllGuards(() => applyMove(workflow, run, act), take);
  }
  return { fields, lacking };
}

/** Makes a move once for each way that the guards which it asks can go. */
function underAllGuards(move, take, answers = new Map()) {
  Object.assign(guards, { answers, asked: new Set() });
  const change = move();
  const open = [...guards.asked].filter((id) => !answers.has(id));
  take(change);
  for (const [index, id] of open.entries())
    underAllGuards(
      move,
      take,
      new Map([...answers, ...open.slice(0, index).map((each) => [each, false]), [id, true]]),
    );
}

/** The run, with its values and origins numbered in order, so that a loop comes back to a known state. */
function keyOf({ frames, invocations, tasks }) {
  const numbers = new Map();
  const numbered = (name) => numbers.get(name) ?? numbers.set(name, numbers.size).get(name);
  const sorted = (list) => list.toSorted((one, other) => one.route.join().localeCompare(other.route.join()));
  const parts = [
    sorted(Object.values(frames)).map(({ position, taint }) => [position, taint]),
    sorted(Object.values(invocations).filter(({ abandoned }) => !abandoned)).map(
      ({ route, input, taint, tasks: own }) => [route, input, taint, own.map((id) => tasks[id].slot)],
    ),
  ];
  return JSON.stringify(parts, (key, value) => {
    if (key === 'origin') return [numbered(value.id), value.models.toSorted(), value.seen.toSorted()];
    if (value?.constructor === Object) return Object.fromEntries(Object.entries(value).sort());
    return typeof value === 'string' ? value.replace(/#\d+/, () => `#${numbered(value)}`) : value;
  });
}
