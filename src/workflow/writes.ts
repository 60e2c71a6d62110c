import type { AnyStateMachine } from 'xstate';
import { field, isRecord, own } from '../core/data.ts';
import { type Copy, copyOf } from './copy.ts';

/** What an action does to the context. */
export type Write =
  | { readonly type: 'copy'; readonly copy: Copy }
  /** `assign({ … })`: each value is a function or a constant. */
  | { readonly type: 'fields'; readonly values: Readonly<Record<string, unknown>> }
  /** A function that may write any field: that of an `assign`, or of an `enqueueActions`. */
  | { readonly type: 'opaque'; readonly code: unknown };

type NamedActions = AnyStateMachine['implementations']['actions'];

/** The writes among a state's or a transition's actions, in order. */
export function writesIn(actions: unknown, named: NamedActions): Write[] {
  return [actions ?? []].flat().flatMap((action: unknown): Write | [] => {
    const name = typeof action === 'string' ? action : field(action, 'type');
    const builtin = typeof action === 'function' ? action : own(named, String(name));
    const type = field(builtin, 'resolve') && field(builtin, 'type');
    if (type === 'xstate.enqueueActions') return { type: 'opaque', code: field(builtin, 'collect') };
    if (type !== 'xstate.assign') return [];
    const assignment = field(builtin, 'assignment');
    const copy = copyOf(assignment);
    if (copy) return { type: 'copy', copy };
    return isRecord(assignment)
      ? { type: 'fields', values: assignment }
      : { type: 'opaque', code: assignment };
  });
}

/** The fields that a write names. An opaque one may write others. */
export function namesIn(write: Write): readonly string[] {
  if (write.type === 'copy') return write.copy.fields;
  return write.type === 'fields' ? Object.keys(write.values) : [];
}

export function mayWrite(write: Write, name: string): boolean {
  return write.type === 'opaque' || namesIn(write).includes(name);
}
