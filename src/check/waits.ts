import { stepsIn } from '../core/chart.ts';
import type { Step } from '../core/step.ts';
import type { Move } from './graph/graph.ts';

/** Before this move, the run may have waited for a person, an event or a timer. */
export function mayWait({ signal }: Move): boolean {
  if (signal.type === 'after') return signal.ms !== 0;
  if (signal.type === 'error' && signal.code === 'visit_limit') return false;
  if ('invoke' in signal) return stepsIn(signal.invoke.step).some(waitsItself);
  // A raised event may have a delay, or come from a chart that waited.
  return signal.type !== 'always' && signal.type !== 'final';
}

function waitsItself({ traits }: Step): boolean {
  const transitions = traits.child?.chart.transitions ?? [];
  return (
    traits.approval !== undefined ||
    transitions.some(({ trigger }) => trigger.type === 'after' || trigger.type === 'event')
  );
}
