import { own } from '../../core/data.ts';
import type { Delivery } from '../../core/engine.ts';
import { KeelsonError } from '../../core/errors.ts';
import type { RunState } from '../../kernel/state.ts';
import { view } from '../../kernel/view.ts';
import { type DeliveryRequest, isAddressee, onlyMatch } from '../delivery.ts';
import type { Host } from './host.ts';
import { conditionsOf, executions, latestOf, tagged } from './lists.ts';
import { tag } from './visibility.ts';
import { applyInput } from './writer.ts';

export const NO_TRANSACTIONS =
  'which takes one commit over several runs, and Temporal has none. Use SQLite or Postgres.';

/** Only a run records a key, so a repeat is looked for among the runs with these labels, the finished ones too. */
export async function deliver(host: Host, request: DeliveryRequest): Promise<Delivery> {
  const { event, by, hold } = request;
  if (hold) throw new KeelsonError('invalid_request', `This call uses hold, ${NO_TRANSACTIONS}`);
  const key =
    request.key === undefined ? undefined : JSON.stringify(['deliver', request.tenant, request.key]);
  const unfinished = `(${tagged(tag('status', 'waiting'))} OR ${tagged(tag('status', 'running'))})`;
  const found = new Map<string, RunState>();
  let taker: RunState | undefined;
  for await (const info of executions(host, [...conditionsOf(request), ...(key ? [] : [unfinished])])) {
    const run = (await latestOf(host, info))?.doc.run;
    if (!run || !isAddressee(run, request)) continue;
    if (key && own(run.eventKeys, key) !== undefined) taker = run;
    else if (!run.ended) found.set(run.id, run);
    if (taker || (!key && found.size > 1)) break;
  }
  const { id } = taker ?? onlyMatch([...found.values()], request);
  const { run } = await applyInput(host, host.target(id), { type: 'event', event, key, by });
  return { run: view(run), heldUntil: null };
}
