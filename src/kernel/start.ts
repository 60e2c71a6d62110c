import { digest } from '../core/digest.ts';
import { KeelsonError } from '../core/errors.ts';
import { parse } from '../core/schema.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Input } from './input.ts';
import type { RunState } from './state.ts';

/** A run before its chart is entered. Throws if the input is not valid. */
export function initialRun(
  workflow: Workflow,
  start: Extract<Input, { type: 'start' }>,
  now: number,
): RunState {
  const { id, key, tenant, labels = [], by, offline = false, scheduledAt } = start;
  const parsed = parse(workflow.input, start.input);
  if (!parsed.ok) {
    const message = `The input of workflow "${workflow.name}" is not valid: ${parsed.message}`;
    throw new KeelsonError('invalid_input', message, { details: { issues: parsed.issues } });
  }
  return {
    id,
    workflow: workflow.name,
    key: key ?? null,
    version: workflow.version,
    chart: workflow.chart.hash,
    input: parsed.value,
    offline,
    createdAt: now,
    updatedAt: now,
    counter: 0,
    seq: 0,
    frames: {},
    invocations: {},
    tasks: {},
    accepts: [],
    limits: workflow.limits,
    usage: { modelCalls: 0, inputTokens: 0, outputTokens: 0, usd: 0 },
    steps: 0,
    time: 0,
    grants: [],
    evidence: [],
    uncovered: [],
    failures: [],
    unseen: [],
    trackedTo: start.untracked ? undefined : 0,
    eventKeys: {},
    decisions: {},
    ...(key !== undefined && { fingerprint: digest(start.input) }),
    ...(tenant !== undefined && { tenant }),
    ...(by !== undefined && { startedBy: by }),
    ...(labels.length > 0 && { labels: [...new Set(labels)] }),
    ...(start.batch && { batch: true }),
    ...(scheduledAt !== undefined && { scheduledAt }),
  };
}
