import { type Data, equal, isRecord, toData } from '../../core/data.ts';
import { KeelsonError } from '../../core/errors.ts';
import type { Failure, FailureCode } from '../../core/failure.ts';
import { listedFields } from '../../core/fields.ts';
import { parse, type Schema } from '../../core/schema.ts';
import type { Traits } from '../../core/step.ts';
import type { Clues } from './clues.ts';
import { type Samples, samplesOf } from './from-schema.ts';

/** The user's `samples`, which must pass the schema like any other. `where` names them in an error. */
export function givenSamples(
  schema: Schema | undefined,
  samples: readonly unknown[] = [],
  where: string,
): Data[] {
  return samples.map((sample, index) => {
    const parsed = parse(schema, sample);
    if (parsed.ok) return toData(sample, `samples[${index}]`);
    throw new KeelsonError(
      'invalid_workflow',
      `${where}: samples[${index}] breaks the schema: ${parsed.message}`,
    );
  });
}

/** What a step may succeed with. */
export function outputsOf(traits: Traits, where: string, clues: Clues): Samples {
  const given = givenSamples(traits.output, traits.samples, where);
  if (traits.gate === 'check') return { values: [{ pass: true }], guessed: false };
  if (traits.gate !== 'judge') return samplesOf(traits.output, given, 'output', clues);
  return { values: given.length > 0 ? given : [{ verdicts: verdicts(traits, true) }], guessed: false };
}

function verdicts({ model }: Traits, pass: boolean): Data[] {
  const criteria = (model?.prompt ?? '').split(/^\d+\. /m).slice(1);
  return criteria.map((criterion) => ({ criterion: criterion.trim(), pass, reason: 'sample reason' }));
}

// The kernel raises these itself, so they are injected only for a guard that names them.
const KERNEL_CODES: readonly FailureCode[] = ['invalid_input', 'not_approved', 'not_seen', 'effect_applied'];

/** The ways that a step's own work can fail. `guards` is the source of those on its `onError`. */
export function failuresOf(traits: Traits, guards: string): Failure[] {
  const { errors, output, timeout, effect, approval, fallback } = traits;
  const own = approval ? [] : [...errors, ...(fallback?.traits.errors ?? [])];
  const codes = new Set<FailureCode>(own.filter((code) => !KERNEL_CODES.includes(code)));
  codes.add('step_failed');
  if (output) codes.add('invalid_output');
  // An effect that is not idempotent does not time out: it becomes uncertain, and the chart never hears of it.
  if ((timeout !== undefined || guards.includes('step_timeout')) && effect?.idempotent !== false)
    codes.add('step_timeout');
  for (const code of [...KERNEL_CODES, 'invalid_output'] as const) if (guards.includes(code)) codes.add(code);
  // check_failed goes first: it is a gate's usual failure, and paths take the first that fits.
  const ordered = [...codes].sort((a, b) => Number(b === 'check_failed') - Number(a === 'check_failed'));
  return ordered.map((code) => sampleFailure(traits, code));
}

export function sampleMessage(code: FailureCode): string {
  return `A sample ${code}.`;
}

/** A failure with the details that a real one of this code has. */
export function sampleFailure(traits: Traits, code: FailureCode): Failure {
  const failure = { code, message: sampleMessage(code) };
  if (code === 'invalid_input' || code === 'invalid_output') {
    return { ...failure, details: { issues: [{ path: '', message: failure.message }] } };
  }
  if (code === 'already_applied') return { ...failure, details: { runId: 'sample run', key: 'sample key' } };
  if (code === 'effect_applied') return { ...failure, details: { runId: 'sample run' } };
  if (code === 'not_seen') {
    const required = traits.effect?.requireSeen;
    const [field = ''] = (required === true ? listedFields(traits.input, 'out') : required) ?? [];
    return { ...failure, details: { unseen: [{ field, from: ['sample state'] }] } };
  }
  if (code === 'turn_limit') return { ...failure, details: { turns: 1 } };
  if (code === 'check_failed' && traits.gate === 'judge')
    return { ...failure, details: { verdicts: verdicts(traits, false) } };
  return failure;
}

/** Changes that a person could make to `asked`, one field at a time, taken from samples of the whole. */
export function editsOf(traits: Traits, asked: Data, samples: readonly Data[]): Data[] {
  if (!isRecord(asked)) return [];
  return (traits.approval?.editable ?? []).flatMap((field) => {
    const values = new Map(
      samples.filter(isRecord).map(({ [field]: value }) => [JSON.stringify(value), value]),
    );
    const others = [...values.values()].filter((value) => value !== undefined && !equal(value, asked[field]));
    return others.map((value) => ({ [field]: value }));
  });
}
