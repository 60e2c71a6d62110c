import { attachedStep } from '../../dist/src/core/step.js';
import { approval, chart, workflow } from '../../dist/src/index.js';
import { schemasOf } from '../../dist/src/workflow/chart/schemas.js';
import { copyOf } from '../../dist/src/workflow/copy.js';

/** The workflow with another config or other actors. It goes through `chart()` again, so the defaults fit the change. */
export function rebuild(original, { config = original.machine.config, actors }) {
  const { name, samples, limits, machine } = original;
  const { implementations } = machine;
  return workflow({
    name,
    samples,
    budget: Object.fromEntries(Object.entries(limits).map(([limit, most]) => [limit, most ?? Infinity])),
    machine: chart({
      ...schemasOf(machine),
      ...implementations,
      actors: { ...implementations.actors, ...actors },
    }).createMachine(asWritten(config)),
  });
}

/** Whether `chart()` made this function or `assign`. */
export function isDefault(value) {
  return copyOf(value?.assignment ?? value) !== undefined;
}

function asWritten(value) {
  if (Array.isArray(value)) return value.filter((each) => !isDefault(each)).map(asWritten);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, each]) => key !== 'schemas' && each !== undefined && !isDefault(each))
      .map(([key, each]) => [key, asWritten(each)]),
  );
}

/** The workflow with a person at every approval, and no warning allowed at its root. */
export function withoutAuto(original) {
  const { config, implementations } = original.machine;
  const actors = Object.entries(implementations.actors).flatMap(([name, actor]) => {
    const { why, input, approval: rules } = attachedStep(actor)?.traits ?? {};
    return rules ? [[name, approval({ why, input, ...rules, auto: undefined })]] : [];
  });
  return rebuild(original, { config: { ...config, meta: undefined }, actors: Object.fromEntries(actors) });
}
