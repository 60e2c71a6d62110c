import { isDeepStrictEqual as same } from 'node:util';
import { player } from './play.ts';
import { generatedSource } from './workflows.ts';

/*
 * Noninterference: if one field of one model's answer changes, and every gate so far sees just what it saw
 * before, then whatever else changes in an effect's input or in the output has left unseen.
 */

const isRecord = (value) => value?.constructor === Object;

/** Each value that differs from this one in one leaf, or in the length of one list. */
function* variants(value, name = '') {
  if (typeof value === 'number') yield* [value + 1, value + 1000];
  else if (typeof value === 'string') yield `${value}z`;
  else if (typeof value === 'boolean') yield !value;
  else if (Array.isArray(value)) {
    if (value.length > 0) yield value.slice(0, -1);
    yield [...value, name === 'ns' ? 5 : { n: 5, s: 'cc', b: true }];
    for (const [at, each] of value.entries()) for (const other of variants(each)) yield value.with(at, other);
  } else
    for (const key in value) for (const other of variants(value[key], key)) yield { ...value, [key]: other };
}

/** The fields at any depth, each as `[name, value, its value in the other run, its record's name]`. */
function fieldsOf(value, other, name?, holder?) {
  if (!isRecord(value)) return [[name, value, other, holder]];
  return Object.keys(value).flatMap((key) => fieldsOf(value[key], other?.[key], key, name));
}

/**
 * A code step or an `enqueueActions` cannot be run again, so a field that it gives back with the name and value
 * of one that it was given counts as that one. This is whether the change went through such a field.
 */
function passesForCopy(event, other) {
  const given = fieldsOf(event.given, other.given);
  return fieldsOf(event.result, other.result).some(([name, value, changed, holder]) => {
    const twins = given.filter((each) => each[0] === name && same(each[1], value));
    // A field that is gone stood under a key that changed. That is a choice among trusted keys if it was given too.
    if (changed === undefined) return given.some((each) => each[3] === holder);
    return !same(value, changed) && twins.length > 0 && !twins.some((each) => same(each[2], changed));
  });
}

/** Whether a gate had another value of this name, which was equal in the first run alone. That counts as this one. */
function equalsByChance(gates, field, value, changed) {
  return gates.some(([given, other]) =>
    passesForCopy({ given, result: { [field]: value } }, { given: other, result: { [field]: changed } }),
  );
}

/** The fields that left with another value, and whether a gate had seen a difference by then. */
function differences(first, second, model) {
  const found = [];
  const gates = [];
  let excuse;
  for (const [index, event] of first.events.entries()) {
    const other = second.events[index];
    if (event.type === 'seen' && event.model !== model && event.view !== other.view) excuse = 'seen';
    if (event.type === 'opaque' && passesForCopy(event, other)) excuse ??= 'passes for a copy';
    if (event.type === 'had') gates.push([event.had, other.had]);
    if (event.type !== 'left') continue;
    for (const [field, value] of Object.entries(event.value)) {
      if (same(value, other.value[field])) continue;
      const byChance = equalsByChance(gates, field, value, other.value[field])
        ? 'equal by chance'
        : undefined;
      found.push({ state: event.state, field, value, excuse: excuse ?? byChance });
    }
  }
  return found;
}

const isListed = ({ unseen }, { state, field }) =>
  unseen.some((each) => each.field === field && (each.state?.match(/s\d+$/)[0] ?? null) === state);

/** Runs one seed, and again with up to `most` changes. Gives what `run.unseen` missed, and what happened. */
export async function compareRuns(seed, { most = Infinity, tamper } = {}) {
  const source = generatedSource(seed);
  const play = player(source, seed, tamper);
  const first = await play();
  const { run } = first;
  if (run.error) throw new Error(`Seed ${seed} failed: ${run.error.message}\n${source}`);

  const all = first.answers.flatMap(({ model, value }, call) =>
    [...variants(value)].map((changed) => ({ model, call, value, changed })),
  );
  const stride = Math.ceil(all.length / Math.min(most, all.length));
  const happened = [run.outcome, ...first.logged];
  const missed = [];
  const found = [];
  for (const { model, call, value, changed } of all.filter((_, index) => index % stride === 0)) {
    const second = await play((answer, index) => (index === call ? changed : answer));
    happened.push(second.route === first.route ? 'compared' : 'another route');
    if (second.route !== first.route) continue;
    for (const each of differences(first, second, model)) {
      found.push(each);
      if (each.excuse || (run.outcome !== 'verified' && isListed(run, each))) continue;
      const change = `answer ${call} from ${JSON.stringify(value)} to ${JSON.stringify(changed)}`;
      missed.push(
        `${each.field} of ${each.state ?? 'the output'}, ${JSON.stringify(each.value)}, follows ${change}`,
      );
    }
  }

  const leaked = found.some(({ excuse }) => !excuse);
  if (leaked) happened.push('leaked');
  if (run.outcome === 'verified' && found.some(({ state, excuse }) => state && excuse === 'seen'))
    happened.push("verified, with a model's value in an effect");
  if (found.some((each) => each.excuse === 'passes for a copy' && !isListed(run, each)))
    happened.push('passed for a copy');
  if (found.some((each) => each.excuse === 'equal by chance' && !isListed(run, each)))
    happened.push('equal by chance');
  if (run.unseen.length > 0 && found.every(({ excuse }) => excuse === 'seen'))
    happened.push('alarm, no leak shown');
  return { missed, happened, source, run };
}
