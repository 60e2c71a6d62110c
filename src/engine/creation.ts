import type { StartOptions } from '../core/engine.ts';
import type { Input } from '../kernel/input.ts';

/** A run that is about to be made, by a start or a fork. `request` is what its key stands for. */
export type Creation = Pick<StartOptions, 'key' | 'tenant' | 'offline' | 'batch'> & {
  readonly request: unknown;
  /** Gives the first input of the run with this id. */
  first(id: string): Input | Promise<Input>;
};

export function starting(
  input: unknown,
  engine: { readonly offline?: boolean },
  options: StartOptions & { readonly scheduledAt?: number },
): Creation {
  const { key, tenant, by, batch, scheduledAt, offline = engine.offline ?? false } = options;
  const labels = options.labels && [...options.labels];
  const first = (id: string): Input => ({
    type: 'start',
    id,
    input,
    key,
    tenant,
    labels,
    by,
    offline,
    batch,
    scheduledAt,
  });
  return { key, tenant, offline, batch, request: input, first };
}
