import { equal, withOwnDates } from '../core/data.ts';
import { messageOf } from '../core/errors.ts';
import { isLabel, MAX_LABELS, problemWithLabels } from '../core/labels.ts';
import type { Transaction } from './transaction.ts';

/** Computes the run's labels from its context. A fault is logged, and stops nothing: a deploy may bring it to any run. */
export function updateLabels(tx: Transaction): void {
  const { run, workflow } = tx;
  const position = workflow.labels && tx.frames.find(0)?.position;
  if (!position || tx.outdated || run.stranded !== undefined) return;
  if (position.context === tx.base.frames[0]?.position.context && run.chart === tx.base.chart) return;
  let problem: string | undefined;
  try {
    const given = workflow.labels?.(withOwnDates(position.context));
    const all: unknown = Array.isArray(given) ? [...new Set(given.filter(Boolean))] : given;
    problem = problemWithLabels(all);
    const labels = Array.isArray(all) ? all.filter(isLabel).slice(0, MAX_LABELS) : run.computedLabels;
    if (!equal(labels, run.computedLabels ?? [])) run.computedLabels = labels;
  } catch (error) {
    problem = `It threw: ${messageOf(error)}`;
  }
  if (problem)
    tx.log({
      type: 'labels.failed',
      message: `The labels of "${workflow.name}" are not all set. ${problem}`,
    });
}
