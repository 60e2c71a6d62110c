// Decides which rules a workflow breaks by running it at random on the kernel. It imports nothing from
// src/check or src/explore.
import { createHash } from 'node:crypto';
import { functionStep } from '../../dist/src/core/function-step.js';
import { advance } from '../../dist/src/kernel/advance.js';
import { stepOf } from '../../dist/src/kernel/lookup.js';
import { wakeAt } from '../../dist/src/kernel/time.js';
import { isWork } from '../../dist/src/kernel/view.js';
import { follower } from './flows.mjs';
import { validValues } from './values.mjs';

const MOST_MOVES = 150;
const ENDLESS = 15;
const OFTEN = 20;
const ENOUGH_FAULTS = 5;
const INJECTED = 'Injected.';
const RULES = {
  stuck: 'dead-end',
  chart_error: 'chart-throws',
  invalid_input: 'missing-input',
  invalid_output: 'missing-input',
  not_approved: 'unapproved-effect',
};

/** The rules that some run broke, the states that some run entered, and where values went: see `follower`. */
export function witness(workflow, runs) {
  const steps = new WeakMap();
  const substitute = (step) => steps.get(step) ?? steps.set(step, standIn(step)).get(step);
  const playable = { ...workflow, limits: { ...workflow.limits, time: null }, substitute };
  const finals = new Set(finalsOf(workflow));
  const broken = new Set();
  const entries = new Map();
  const finishing = new Set();
  const { flows, follow } = follower(workflow);
  let faults = 0;
  // Further runs could only add rules for a finding to name, and most of the time would go to them.
  for (let seed = 1; seed <= runs && faults < ENOUGH_FAULTS; seed++) {
    const { rule, states } = play(playable, seed, follow());
    if (rule) {
      broken.add(rule);
      faults++;
    }
    // A run that was cut short by a fault says nothing about whether it could have finished.
    const finished = rule !== undefined || [...states].some((state) => finals.has(state));
    for (const state of states) {
      entries.set(state, (entries.get(state) ?? 0) + 1);
      if (finished) finishing.add(state);
    }
  }
  if ([...entries].some(([state, count]) => count >= OFTEN && !finishing.has(state))) broken.add('dead-end');
  return { broken, entered: new Set(entries.keys()), ...flows };
}

function finalsOf({ chart }) {
  return chart.states.filter(({ type, parent }) => type === 'final' && parent === '').map(({ path }) => path);
}

/** A step becomes one task, whose result `play` makes up. Approvals, fan-outs and children stay real. */
function standIn(step) {
  const { traits } = step;
  if (traits.approval || traits.fanOut || traits.child) return step;
  const task = functionStep({ ...traits, retries: 0, timeout: undefined, fallback: undefined }, () => {});
  // A check or a judge reads all that it is shown.
  return { ...task, resume: (_state, _slot, result) => ({ ...result, read: true }) };
}

function play(workflow, seed, observe) {
  let draws = 0;
  const below = (count) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % count;
  const pick = (list) => list[below(list.length)];
  // In every second run each step keeps to its first result, which is how a loop goes on for ever.
  const habits = seed % 2 ? undefined : new Map();
  const states = new Set();
  const starts = new Map();
  let now = Date.UTC(2030, 0, 1);
  let run;
  let input = { type: 'start', id: 'run', input: pick(validValues(workflow.input)) };

  for (let move = 0; move < MOST_MOVES; move++) {
    const change = advance(workflow, run, input, { now, prices: {} });
    if (change.refused) throw change.refused;
    run = change.run;
    observe(change);
    for (const entry of change.log.filter(({ type }) => type === 'transition')) {
      for (const state of enteredBy(workflow, entry)) states.add(state);
    }
    const failures = [
      ...change.log.filter(({ type }) => type === 'step.failed').map(({ error }) => error),
      run.stopped?.error,
    ];
    const fault = failures.find((failure) => RULES[failure?.code] && failure.message !== INJECTED);
    if (fault) return { rule: RULES[fault.code], states };
    if (run.ended) break;

    const tasks = Object.values(run.tasks).filter(({ status }) => status === 'active');
    const work = tasks.filter(isWork);
    if (work.length > 0) {
      const task = pick(work);
      const invocation = run.invocations[task.owner];
      const { traits } = stepOf(workflow, invocation);
      // Not by frame: a loop around a child starts a new one in each round.
      const place = `${invocation.state} ${invocation.item}`;
      if (traits.model || traits.effect) starts.set(place, (starts.get(place) ?? 0) + 1);
      if (starts.get(place) >= ENDLESS && habits) return { rule: 'unbounded-loop', states };
      // An approval's rule is asked afresh, so that a loop through it comes to wait for the person.
      const result = (!traits.approval && habits?.get(invocation.state)) || resultOf(traits, below, pick);
      habits?.set(invocation.state, result);
      input = { type: 'result', task: task.id, result };
      continue;
    }
    starts.clear();
    const ask = tasks.find(({ command }) => command.type === 'ask');
    const alarm = wakeAt(run);
    if (ask && (alarm === null || below(4) > 0)) {
      const { traits } = stepOf(workflow, run.invocations[ask.owner]);
      const person = { by: `person ${move}`, roles: ['finance'] };
      const decision = habits?.get(traits) ?? decisionOn(traits, below, pick);
      // A person who keeps sending it back is how a run comes to a `maxVisits`.
      if (decision.comment) habits?.set(traits, decision);
      input = { type: 'decision', task: ask.id, ...person, ...decision };
    } else if (run.accepts.length > 0 && (alarm === null || below(4) > 0)) {
      const type = pick(run.accepts);
      input = { type: 'event', event: { ...pick(validValues(workflow.events[type])), type } };
    } else if (alarm === null) break;
    else [now, input] = [Math.max(now, alarm), { type: 'tick' }];
  }
  return { states };
}

function decisionOn({ input, approval }, below, pick) {
  if (below(3) === 0) return { decision: 'reject', comment: pick([undefined, 'Look again.']) };
  if (approval.editable.length === 0 || below(2) === 0) return { decision: 'approve' };
  const other = pick(validValues(input));
  return {
    decision: 'approve',
    value: Object.fromEntries(approval.editable.map((name) => [name, other[name]])),
  };
}

function resultOf(traits, below, pick) {
  if (traits.approval) return { type: 'value', value: below(3) === 0 };
  const failure = (code) => ({ type: 'failure', failure: { code, message: INJECTED } });
  if (traits.gate && below(3) === 0) return failure('check_failed');
  if (below(12) === 0) return failure(pick(['step_failed', ...traits.errors.filter((code) => !RULES[code])]));
  return {
    type: 'value',
    value: traits.output ? traits.output.parse(pick(validValues(traits.output))) : { pass: true },
  };
}

/** The targets of the transitions show the states that an `always` left at once. */
function enteredBy({ chart, invokes }, { scope, taken, states }) {
  const [key, ...rest] = scope.split('/');
  if (rest.length > 0) {
    const { traits } = invokes.get(key).step;
    const child = traits.child ?? traits.fanOut.each.traits.child;
    return enteredBy(child, { scope: rest.join('/'), taken, states }).map((state) => `${key}/${state}`);
  }
  return [
    ...states,
    ...chart.transitions.filter(({ id }) => taken.includes(id)).flatMap(({ targets }) => targets),
  ];
}
