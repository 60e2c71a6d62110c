import { createMachine } from 'xstate';
import { attachedStep, toActor } from '../../dist/src/core/step.js';
import { fanOut, workflow } from '../../dist/src/index.js';

/** Every mutant of a workflow and of its children: `{ kind, name, workflow }`, each with one defect. */
export function mutantsOf(original) {
  const { config, implementations } = original.machine;
  const { name, input, output, events, samples } = original;
  const rebuild = (changed, actors = {}) =>
    workflow({
      name,
      input,
      output,
      events,
      samples,
      budget: Object.fromEntries(
        Object.entries(original.limits).map(([name, most]) => [name, most ?? Infinity]),
      ),
      machine: createMachine(changed, {
        ...implementations,
        actors: { ...implementations.actors, ...actors },
      }),
    });
  return [
    ...chartDefects(config, implementations.actors).map(({ config: changed, ...defect }) => ({
      ...defect,
      workflow: rebuild(changed),
    })),
    ...Object.entries(implementations.actors).flatMap(([name, actor]) =>
      actorDefects(actor).map((defect) => ({
        kind: defect.kind,
        name: `${name}: ${defect.name}`,
        workflow: rebuild(config, { [name]: defect.actor }),
      })),
    ),
  ];
}

function actorDefects(actor) {
  if (actor.chart)
    return mutantsOf(actor).map(({ workflow: child, ...defect }) => ({ ...defect, actor: child }));
  const step = attachedStep(actor);
  if (!step) return [];
  const { traits } = step;
  const unbound = (name, change) => ({
    kind: 'removed bound',
    name: `no ${name}`,
    actor: toActor({ ...step, traits: { ...traits, ...change } }),
  });
  const items = traits.fanOut?.each.traits.child;
  return [
    ...(traits.maxVisits === undefined ? [] : [unbound('maxVisits', { maxVisits: undefined })]),
    ...(items ? actorDefects(items) : []).map((defect) => ({
      ...defect,
      actor: fanOut({ ...traits.fanOut, why: traits.why, maxVisits: traits.maxVisits, each: defect.actor }),
    })),
  ];
}

function chartDefects(root, actors) {
  const isApproval = (state) => state.invoke && attachedStep(actors[state.invoke.src])?.traits.approval;
  return triggersIn(root).flatMap(({ keys, label, state, siblings }) => {
    const given = keys.reduce((value, key) => value[key], root);
    const branches = [given]
      .flat()
      .map((branch) => (typeof branch === 'string' ? { target: branch } : branch));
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
      const dropped = actions
        .filter((action) => action.type === 'xstate.assign')
        .map((action) =>
          defect(
            'dropped assign',
            `${index} without assign`,
            alter({ actions: actions.filter((each) => each !== action) }),
          ),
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
      .filter((keys) => keys.reduce((value, each) => value?.[each], state))
      .map((keys) => ({
        keys: [...here, ...keys],
        label: `${path.join('.')} ${keys.at(-1)}`,
        state,
        siblings: parent.states,
      }));
    return [...own, ...triggersIn(state, here, path)];
  });
}

function setIn(value, [key, ...rest], replacement) {
  return { ...value, [key]: rest.length === 0 ? replacement : setIn(value[key], rest, replacement) };
}
