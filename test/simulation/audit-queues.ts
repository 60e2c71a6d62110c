/** When a step or a call begins, its process is within its limits. An aborted one, or one of a lost run, has no slot. */
export function auditSlots(ledger, process) {
  const running = ledger.executions.filter(
    (each) =>
      each.process === process && !each.ended && !each.signal.aborted && !each.stale && !each.released,
  );
  const counts = {
    concurrency: running.length,
    modelConcurrency: running.filter(({ kind }) => kind === 'model').length,
  };
  for (const [name, count] of Object.entries(counts)) {
    if (count > process[name]) ledger.broken('limits', `${process.name} runs ${count}, over its ${name}`);
    else if (count === process[name]) ledger.count(`at ${name}`);
  }
}

/** A run has one worker at a time, so no more of its calls can be in flight than one worker allows. */
export function auditCalls(ledger, modelConcurrency) {
  for (const { run, log } of ledger.stored) {
    const open = new Set();
    for (const { type, task } of log) {
      if (type === 'model.called') open.add(task);
      const unsent = (type === 'model.answered' || type === 'model.failed') && !open.delete(task);
      if (unsent || open.size > modelConcurrency)
        return ledger.broken('in line', `${run.id} counts call ${task}, which had not been sent`);
    }
    const sent = log.filter(({ type }) => type === 'model.called').length;
    if (run.usage.modelCalls !== sent)
      ledger.broken('in line', `${run.id} reports ${run.usage.modelCalls} calls, and logs ${sent}`);
  }
}
