// The witness's view of data: it reads the log of each run, and the kernel's `unseen`.
import { isDeepStrictEqual } from 'node:util';
import { schemasOf } from '../../dist/src/workflow/chart/schemas.js';

/**
 * `follow()` gives the observer of one run, and `flows` gathers what all runs showed:
 * - `exits`: each `{ state, field, from, unseen }` by which a model's value left. `end` is the final state of an
 *   output, if the run ended well.
 * - `gated`: the model steps after which a gate passed.
 * - `stale`: the approvals whose edit of a checked field reached an effect with no new check.
 */
export function follower(workflow) {
  const traitsAt = new Map(stepsIn(workflow));
  const children = [...traitsAt.values()].flatMap(({ child }) => child ?? []);
  const defaults = [workflow, ...children].flatMap(({ machine }) =>
    leavesOf(schemasOf(machine).context?.parse({})),
  );
  const flows = { exits: new Map(), gated: new Set(), stale: new Set() };
  const leave = (exit) => flows.exits.set(JSON.stringify(exit), exit);

  function follow() {
    const trusted = new Set(defaults);
    const authors = new Map();
    const models = new Set();
    const checked = new Set();
    const edits = new Map();
    const asked = new Map();
    const trust = (value) => leavesOf(value).forEach((leaf) => trusted.add(leaf));
    // Random values can coincide, so one is a model's only if nothing else in the run gave it.
    const depart = (state, value) => {
      for (const [field, part] of Object.entries(value ?? {})) {
        for (const leaf of leavesOf(part, field)) {
          if (authors.has(leaf) && !trusted.has(leaf))
            leave({ state, field, from: authors.get(leaf), unseen: false });
        }
      }
    };

    function read(entry) {
      const { type, state } = entry;
      const traits = traitsAt.get(state);
      if (type === 'run.started') trust(entry.input);
      else if (type === 'run.ended') depart(null, entry.output);
      else if (type === 'step.started' && traits.effect) {
        depart(state, entry.input);
        for (const name of namesIn(entry.input)) if (edits.has(name)) flows.stale.add(edits.get(name));
      } else if (type === 'step.finished' && !traits.gate && !traits.child) {
        if (!traits.model) return trust(entry.output);
        models.add(state);
        for (const leaf of leavesOf(entry.output)) authors.set(leaf, state);
      } else if (type === 'step.failed' && entry.error.code === 'not_seen') {
        for (const { field, from } of entry.error.details?.unseen ?? [])
          for (const model of from) leave({ state, field, from: model, unseen: true });
      } else if (type === 'approval.requested') asked.set(entry.id, entry.input);
      else if (type === 'approval.decided' && entry.decision === 'approve') {
        for (const [name, value] of Object.entries(entry.value)) {
          if (isDeepStrictEqual(value, asked.get(entry.id)[name])) continue;
          trust({ [name]: value });
          if (checked.has(name)) edits.set(name, state);
        }
      } else if (type === 'evidence' && entry.kind !== 'until') {
        for (const model of models) flows.gated.add(model);
        for (const name of entry.kind === 'check' ? namesIn(entry.input) : []) {
          checked.add(name);
          edits.delete(name);
        }
      }
    }

    return ({ run, log }) => {
      log.forEach(read);
      const endsWell = run.ended && !['failed', 'incomplete'].includes(run.ended.outcome);
      for (const { state, field, from } of run.unseen) {
        const end = state === null && endsWell ? run.frames[0].position.active.at(-1) : undefined;
        for (const model of from) leave({ state, field, from: model, unseen: true, end });
      }
    };
  }
  return { flows, follow };
}

/** The traits of each state's step, in children too. A fan-out has those of its items. */
function stepsIn({ invokes }, prefix = '') {
  return [...invokes].flatMap(([key, { step }]) => {
    const { traits } = step.traits.fanOut?.each ?? step;
    return [[prefix + key, traits], ...(traits.child ? stepsIn(traits.child, `${prefix}${key}/`) : [])];
  });
}

/** Each scalar with the name of its field, as `cents=12`. */
function leavesOf(value, name = '') {
  if (value === undefined) return [];
  if (typeof value !== 'object' || value === null) return [`${name}=${value}`];
  return Object.entries(value).flatMap(([key, part]) => leavesOf(part, Array.isArray(value) ? name : key));
}

/** Only the top level: an edit of `cents` is no edit of `lines[].cents`. */
function namesIn(value) {
  return Object.keys(value ?? {});
}
