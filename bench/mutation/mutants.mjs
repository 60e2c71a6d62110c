import { assign } from 'xstate';
import { attachedStep, toActor } from '../../dist/src/core/step.js';
import { fanOut } from '../../dist/src/index.js';
import { droppedFields, takenFields } from './fields.mjs';
import { isDefault, rebuild } from './rebuild.mjs';

/** Every mutant of a workflow and of its children: `{ kind, name, build }`, each with one defect. */
export function mutantsOf(original) {
  const { config, implementations } = original.machine;
  const { actors } = implementations;
  const trusted = trustedFields(original);
  return [
    ...[...chartDefects(config, actors), ...movedGates(config, actors)].map((defect) => ({
      ...defect,
      build: () => rebuild(original, { config: defect.config }),
    })),
    ...Object.entries(actors).flatMap(([name, actor]) =>
      actorDefects(actor, trusted).map((defect) => ({
        kind: defect.kind,
        name: `${name}: ${defect.name}`,
        build: () => rebuild(original, { actors: { [name]: defect.build() } }),
      })),
    ),
  ];
}

/** The fields of the run's input and of what code steps give, with their schemas. */
function trustedFields({ input, invokes }) {
  const outputs = [...invokes.values()].flatMap(({ step: { traits } }) =>
    traits.kind === 'code' ? traits.output : [],
  );
  return Object.assign({}, ...[input, ...outputs].map(({ shape }) => shape));
}

function actorDefects(actor, trusted) {
  if (actor.chart) return mutantsOf(actor);
  const step = attachedStep(actor);
  const { traits } = step;
  const unbound = { kind: 'removed bound', name: 'no maxVisits', traits: { maxVisits: undefined } };
  const items = traits.fanOut?.each.traits.child;
  return [
    ...[
      ...(traits.maxVisits === undefined ? [] : [unbound]),
      ...droppedFields(traits),
      ...takenFields(traits, trusted),
    ].map((defect) => ({
      ...defect,
      build: () => toActor({ ...step, traits: { ...traits, ...defect.traits } }),
    })),
    ...(items ? mutantsOf(items) : []).map((defect) => ({
      ...defect,
      build: () =>
        fanOut({ ...traits.fanOut, why: traits.why, maxVisits: traits.maxVisits, each: defect.build() }),
    })),
  ];
}

/** Each gate, taken out of its place and put behind each effect that follows it among its siblings. */
function movedGates(root, actors) {
  const triggers = triggersIn(root);
  const traitsOf = ({ state }) => attachedStep(actors[state.invoke.src])?.traits ?? {};
  const dones = triggers.filter(({ keys }) => keys.slice(-2).join() === 'invoke,onDone');
  const nameOf = ({ keys }) => keys.at(-3);
  const nextOf = ({ state }) => branchesOf(state.invoke.onDone).at(-1).target;
  const redirect = (config, { keys }, from, to) =>
    setIn(
      config,
      keys,
      branchesOf(getIn(config, keys)).map((branch) =>
        branch.target === from ? { ...branch, target: to } : branch,
      ),
    );
  return dones
    .filter((gate) => traitsOf(gate).gate)
    .flatMap((gate) => {
      const isSibling = ({ siblings }) => siblings === gate.siblings;
      const later = new Set([gate]);
      for (const each of later) {
        const next = dones.find((done) => isSibling(done) && nameOf(done) === nextOf(each));
        if (next) later.add(next);
      }
      const without = triggers
        .filter(isSibling)
        .reduce((config, trigger) => redirect(config, trigger, nameOf(gate), nextOf(gate)), root);
      return [...later]
        .filter((effect) => traitsOf(effect).effect)
        .map((effect) => ({
          kind: 'gate moved after its effect',
          name: `${nameOf(gate)} after ${nameOf(effect)}`,
          config: redirect(
            redirect(without, effect, nextOf(effect), nameOf(gate)),
            gate,
            nextOf(gate),
            nextOf(effect),
          ),
        }));
    });
}

function chartDefects(root, actors) {
  const isApproval = (state) => state.invoke && attachedStep(actors[state.invoke.src])?.traits.approval;
  return triggersIn(root).flatMap(({ keys, label, state, siblings }) => {
    const branches = branchesOf(getIn(root, keys));
    const defect = (kind, name, changed) => ({
      kind,
      name: `${label} ${name}`,
      config: setIn(root, keys, changed),
    });
    const defects = branches.flatMap((branch, index) => {
      const alter = (change) => branches.with(index, { ...branch, ...change });
      const afterApproval = (approval) => [approval.invoke.onDone].flat().map((each) => each.target ?? each);
      // Going where an approval's onDone goes, from before it or from its onError, leaves the approval out.
      const approval = [siblings[branch.target], keys.at(-1) === 'onError' && state].find(
        (each) => each && isApproval(each),
      );
      const retargeted = Object.keys(siblings)
        .filter((target) => branch.target && target !== branch.target)
        .map((target) => {
          const bypasses = approval && afterApproval(approval).includes(target);
          return defect(
            bypasses ? 'bypassed approval' : 'retargeted transition',
            `${index} → ${target}`,
            alter({ target }),
          );
        });
      const actions = [branch.actions ?? []].flat();
      // `chart()` would put a default back. An author loses it by giving the branch another `assign`.
      const without = (action) =>
        actions.flatMap((each) => (each !== action ? each : isDefault(each) ? assign({}) : []));
      const dropped = actions
        .filter((action) => action.type === 'xstate.assign')
        .map((action) =>
          defect('dropped assign', `${index} without assign`, alter({ actions: without(action) })),
        );
      return [...retargeted, ...dropped];
    });
    const hasDefault = branches.length > 1 && !branches.at(-1).guard;
    return hasDefault
      ? [...defects, defect('lost default branch', 'without its default', branches.slice(0, -1))]
      : defects;
  });
}

/** Where each list of branches is in a machine's config. */
function triggersIn(parent, above = [], names = []) {
  return Object.entries(parent.states ?? {}).flatMap(([key, state]) => {
    const [here, path] = [
      [...above, 'states', key],
      [...names, key],
    ];
    const own = [
      ['always'],
      ['onDone'],
      ['invoke', 'onDone'],
      ['invoke', 'onError'],
      ...['on', 'after'].flatMap((group) => Object.keys(state[group] ?? {}).map((event) => [group, event])),
    ]
      .filter((keys) => getIn(state, keys))
      .map((keys) => ({
        keys: [...here, ...keys],
        label: `${path.join('.')} ${keys.at(-1)}`,
        state,
        siblings: parent.states,
      }));
    return [...own, ...triggersIn(state, here, path)];
  });
}

function branchesOf(given) {
  return [given].flat().map((branch) => (typeof branch === 'string' ? { target: branch } : branch));
}

function getIn(root, keys) {
  return keys.reduce((value, key) => value?.[key], root);
}

function setIn(value, [key, ...rest], replacement) {
  return { ...value, [key]: rest.length === 0 ? replacement : setIn(value[key], rest, replacement) };
}
