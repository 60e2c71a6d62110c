import { stepAt } from '../../core/invokes.ts';
import { own } from '../../core/data.ts';
import type { Wait } from '../../core/run.ts';
import type { Shape } from '../../core/shape.ts';
import type { Workflow } from '../../core/workflow.ts';
import { shapeFor } from '../../core/shape-for.ts';

const DEEPEST = 3;

/** The flags for an event's payload, or for an uncertain effect's output. */
export function fieldsToAnswer(workflow: Workflow, wait: Wait): string[] {
  if (wait.type === 'event') return neededFields(shapeFor(own(workflow.events ?? {}, wait.event)));
  return wait.type === 'settlement' ? neededFields(shapeFor(stepAt(workflow, wait)?.traits.output)) : [];
}

/** The `-F` flags that a value needs at least, with placeholders for a person to fill in. */
export function neededFields(shape: Shape, prefix = ''): string[] {
  return shape.required.flatMap((name) => {
    const [key, wanted] = [prefix + name, shape.field(name)];
    // A schema may refer to itself.
    const inner = key.split('.').length < DEEPEST ? neededFields(wanted, `${key}.`) : [];
    return inner.length > 0 ? inner : ['-F', `${key}=${wanted.placeholder}`];
  });
}
