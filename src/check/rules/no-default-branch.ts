import type { Finding } from '../../core/finding.ts';
import type { Schema } from '../../core/schema.ts';
import { namesIn } from '../../workflow/writes.ts';
import { edgesOf } from '../flow/edges.ts';
import { fieldSchemas } from '../flow/paths.ts';
import { select } from '../graph/choices.ts';
import type { Move, Node } from '../graph/graph.ts';
import type { Signal } from '../graph/signals.ts';
import { areConcurrent, liesIn, type State } from '../graph/states.ts';
import { areExhaustive } from '../guards/exhaustive.ts';
import { wordsIn } from '../guards/words.ts';
import { quoted, warning } from '../report.ts';
import type { Scope } from '../scope.ts';

/** An `always` or an `onDone` that may take none of its branches, and so leave the run where it is. */
export function missingDefaults(scope: Scope): Finding[] {
  const findings = new Map<State, Finding>();
  for (const node of scope.graph.nodes) {
    const own = node.moves.filter(({ carried }) => !carried);
    for (const signal of new Set(own.map((move) => move.signal))) {
      if (signal.type !== 'always' && signal.type !== 'done' && signal.type !== 'final') continue;
      const state = 'owner' in signal ? signal.owner : node.leaf;
      const branches = own.filter((move) => move.signal === signal || move.signal.type === 'always');
      if (findings.has(state) || select(node.leaf, signal, []).taken) continue;
      if (signal.type === 'always' && isWaiting(scope, node, branches)) continue;
      const guards = branches.flatMap(({ transition }) => transition.guard ?? []);
      // An `always` with no guard cannot be here: the state would be left before its step ended.
      if (areExhaustive(guards, (subject) => schemasOf(scope, signal, subject))) continue;
      const what = signal.type === 'always' ? 'always' : 'onDone';
      const message = `Every ${what} branch of ${quoted(scope, state)} has a guard, and nothing shows that one of them must hold. If none does, the run is stuck there. Add a last branch with no guard.`;
      findings.set(state, warning('no-default-branch', { scope, state, message }));
    }
  }
  return [...findings.values()];
}

/** Whether a state is meant to stay until a guard holds: it has work of its own, or what its guards read can change. */
function isWaiting(scope: Scope, { leaf, moves }: Node, branches: readonly Move[]): boolean {
  const isOwn = ({ transition }: Move): boolean => transition.source === leaf.path;
  if (!branches.some(isOwn) || leaf.invokes.length > 0) return true;
  if (moves.some((move) => isOwn(move) && move.signal.type !== 'always')) return true;
  if (branches.some(({ certainty }) => certainty === 'doubtful')) return true;
  const words = branches.map(({ transition }) => wordsIn(transition.guard));
  const staying = moves.filter(({ exits, signal }) => !exits(leaf) && signal.type !== 'always');
  return edgesOf(scope).writes.some(
    ({ write, state }) =>
      (areConcurrent(state, leaf) || (staying.length > 0 && liesIn(leaf, state))) &&
      (write.type === 'opaque' || namesIn(write).some((name) => words.some((each) => each.has(name)))),
  );
}

/** The schemas of a field of the step's output, or those of all that may write a field of the context. */
function schemasOf({ workflow, sites }: Scope, signal: Signal, subject: string): Schema[] {
  const [, from, path = ''] = /^(event\.output|context)((?:\.[\w$]+)*)$/.exec(subject) ?? [];
  const writers = [
    workflow.input,
    ...Object.values(workflow.events ?? {}),
    ...sites.map(({ invoke }) => invoke.step.traits.output),
  ];
  const roots =
    from === 'context' ? writers : from && signal.type === 'done' ? [signal.invoke.step.traits.output] : [];
  return path
    .split('.')
    .slice(1)
    .reduce((schemas, key) => schemas.flatMap((schema) => fieldSchemas(schema, 'out', key)), roots)
    .filter((schema) => schema !== undefined);
}
