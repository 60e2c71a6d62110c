import { createMachine, initialTransition, raise, transition } from 'xstate';
import { z } from 'zod';
import { failedWith, workflow } from '../../src/index.ts';
import { random } from '../support/generated-charts.ts';
import { make } from './charts.ts';

const actors = {
  work: make.work(),
  write: make.write(),
  bounded: make.write({ maxVisits: 2 }),
  review: make.review(),
  pay: make.pay(),
};
const MOST_GRANTS = 4;
const MOST_SITUATIONS = 300;

/** A small chart of every construct. It has no guard but `failedWith`, so its graph is all there is to it. */
export function generatedWorkflow(seed) {
  const { below, chance, pick } = random(seed);
  const configs = [];
  const ids = [];

  function state(
    id,
    depth,
    kind = depth > 1 ? 'atomic' : pick(['atomic', 'atomic', 'compound', 'parallel']),
  ) {
    const config = { id };
    if (kind === 'parallel') {
      config.type = kind;
      config.states = { x: state(`${id}x`, 2, 'region'), y: state(`${id}y`, 2, 'region') };
    } else if (kind !== 'atomic') {
      const keys = ['a', 'b', 'c'].slice(0, 1 + below(3));
      config.initial = 'a';
      config.states = Object.fromEntries(keys.map((key) => [key, state(id + key, depth + 1)]));
      config.states.z = { id: `${id}z`, type: 'final' };
      if (depth > 0 && chance(0.4))
        config.states.h = { id: `${id}h`, type: 'history', history: pick(['shallow', 'deep']) };
      const siblings = Object.values(config.states).map((each) => each.id);
      ids.push(...siblings);
      for (const key of keys) configs.push([config.states[key], siblings]);
    }
    return config;
  }

  const root = state('m', 0, 'compound');
  for (const [config, siblings] of configs) {
    const go = () => {
      const target = chance(0.5)
        ? siblings[siblings.indexOf(config.id) + 1]
        : pick(chance(0.6) ? siblings : ids);
      return { target: `#${target}`, reenter: true, actions: chance(0.1) ? raise({ type: 'R' }) : [] };
    };
    if (config.states) config.onDone = go();
    else if (chance(0.1)) config.always = go();
    if (chance(config.states ? 0.1 : 0.85)) {
      const guard = pick([undefined, failedWith('visit_limit'), failedWith('step_failed')]);
      const src = pick(['review', 'review', ...Object.keys(actors)]);
      config.invoke = {
        id: config.id,
        src,
        onDone: go(),
        onError: chance(0.4) ? { guard, ...go() } : undefined,
      };
    }
    config.on = Object.fromEntries(
      ['A', 'R'].filter(() => chance(0.2)).map((event) => [event, chance(0.25) ? {} : go()]),
    );
    if (chance(0.1)) config.after = { 1000: go() };
  }
  const machine = createMachine({ ...root, options: { maxIterations: 30 } }, { actors });
  return workflow({ name: 'm', machine, events: { A: z.object({}) } });
}

/**
 * Every situation of the chart, by XState's own `transition` and none of the checker's code. Undefined if the
 * chart spins, is too large, or takes XState to a configuration that is not legal.
 */
export function groundTruth({ machine }) {
  const truth = { entered: new Set(), unapproved: new Set(), situations: new Map() };
  const nodeOf = (id) => machine.getStateNodeById(id);
  const pathOf = (node) => node.path.join('.');
  const isLegal = ({ _nodes }) =>
    _nodes.every((node) => {
      const inside = Object.values(node.states).filter((child) => child.type !== 'history');
      const active = inside.filter((child) => _nodes.includes(child)).length;
      return (
        (!node.parent || _nodes.includes(node.parent)) &&
        active === (node.type === 'compound' ? 1 : inside.length)
      );
    });

  function arrive([snapshot, actions], { running, timers, grants, visits }) {
    if (snapshot.status === 'error' || !isLegal(snapshot)) throw new Error('no truth');
    [running, timers] = [{ ...running }, new Set(timers)];
    const started = new Set();
    for (const { type, params } of actions) {
      if (type === 'xstate.spawnChild') started.add(params.id);
      if (type === 'xstate.raise' && params.delay) timers.add(params.id);
      if (type === 'xstate.cancel') timers.delete(params.sendId);
    }
    const isActive = (id) => snapshot.status === 'active' && snapshot._nodes.includes(nodeOf(id));
    for (const id of Object.keys(running)) if (!isActive(id)) delete running[id];
    for (const id of [...started].filter(isActive)) {
      const { src } = nodeOf(id).invoke[0];
      running[id] =
        src === 'bounded' && visits === 2 ? ['visit_limit'] : ['done', 'step_failed', 'step_timeout'];
      if (src === 'bounded') visits = Math.min(2, visits + 1);
      if (src === 'pay' && grants === 0) truth.unapproved.add(pathOf(nodeOf(id)));
      if (src === 'pay') grants = Math.max(0, grants - 1);
    }
    const history = Object.entries(snapshot.historyValue).map(([id, nodes]) => [id, nodes.map(pathOf)]);
    const key = JSON.stringify([
      snapshot.value,
      history,
      Object.entries(running).sort(),
      [...timers].sort(),
      grants,
      visits,
    ]);
    const states = snapshot._nodes.map(pathOf);
    for (const path of states) truth.entered.add(path);
    if (!truth.situations.has(key))
      truth.situations.set(key, { snapshot, states, running, timers, grants, visits, next: [] });
    if (truth.situations.size > MOST_SITUATIONS) throw new Error('no truth');
    return truth.situations.get(key);
  }

  try {
    arrive(initialTransition(machine), { running: {}, timers: [], grants: 0, visits: 0 });
    for (const from of truth.situations.values()) {
      if (from.snapshot.status !== 'active') continue;
      const send = (event, change, step?) => {
        const result = transition(machine, from.snapshot, event);
        if (result[0].status !== 'error')
          from.next.push({ to: arrive(result, { ...from, ...change }), step });
      };
      send({ type: 'A' }, {});
      for (const type of from.timers)
        send({ type }, { timers: [...from.timers].filter((each) => each !== type) });
      for (const [id, results] of Object.entries(from.running)) {
        const { [id]: _ended, ...running } = from.running;
        const { src } = nodeOf(id).invoke[0];
        for (const code of results) {
          const grants = Math.min(MOST_GRANTS, from.grants + Number(src === 'review' && code === 'done'));
          const event =
            code === 'done'
              ? { type: `xstate.done.actor.${id}` }
              : { type: `xstate.error.actor.${id}`, error: { code, message: '' } };
          send(event, { running, grants }, src === 'review' ? undefined : pathOf(nodeOf(id)));
        }
      }
    }
  } catch (error) {
    if (!/no truth|Infinite loop/.test(error.message)) throw error;
    return undefined;
  }
  return { ...truth, situations: [...truth.situations.values()] };
}

/** The situations that these moves lead to, at once or later. */
export function following(moves, allowed = (_move) => true) {
  const found = new Set(moves.map(({ to }) => to));
  for (const { next } of found) for (const move of next.filter(allowed)) found.add(move.to);
  return [...found];
}
