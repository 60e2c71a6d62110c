import { mayReadContext } from '../../check/guards/words.ts';
import { summarizeValues } from '../../check/summary/values.ts';
import { type Data, equal } from '../../core/data.ts';
import { stepAt } from '../../core/invokes.ts';
import { memoize } from '../../core/memoize.ts';
import type { Workflow } from '../../core/workflow.ts';
import type { Change } from '../../kernel/input.ts';
import type { RunState } from '../../kernel/state.ts';
import { chartsOf, transitionsIn } from '../charts.ts';
import { type FaultFinder, faultFinder } from '../findings/faults.ts';
import { isLateItem, listLengths, type Node, penaltyOf, traceTo } from '../graph/node.ts';
import { controlStateOf } from '../graph/pruning.ts';
import { duringMove } from '../hangs.ts';
import type { Clues } from '../samples/clues.ts';
import { type Candidate, Choices } from './choices.ts';
import { applyMove, endOf, progressOf, startRun, withInertSteps } from './replay.ts';
import { observe } from './sources.ts';

type Edge = { readonly parent: Node; readonly candidate: Candidate; readonly switched: boolean };

/** Makes the nodes of the graph, by applying choices to the kernel. */
export class Simulator {
  readonly clues: Clues;
  readonly choices: Choices;
  readonly isFinal: (state: string) => boolean;
  /** The transitions that are chosen by their event alone. */
  readonly ignoresContext: ReadonlySet<string>;
  /** Whether runs record who wrote each value, which is needed only where the graph cannot tell. */
  readonly tracksSources: boolean;
  /** How many moves it has tried. */
  moves = 0;
  readonly #workflow: Workflow;
  readonly #faultIn: FaultFinder;
  readonly #ids: { nextNode: number; readonly controls: Map<string, number> };
  readonly #sequences = new Map<string, number>();

  /** Shares an `earlier` simulator's ids, so that the nodes of both can be in one graph. */
  constructor(workflow: Workflow, clues: Clues, earlier?: Simulator) {
    this.#ids = earlier ? earlier.#ids : { nextNode: 0, controls: new Map() };
    this.clues = clues;
    this.tracksSources =
      earlier?.tracksSources ?? summarizeValues(workflow).some(({ basis }) => basis === 'samples');
    this.choices = new Choices(workflow, clues);
    this.#workflow = withInertSteps(workflow);
    this.#faultIn = faultFinder(workflow);
    const transitions = transitionsIn(workflow);
    const reading = new Set(
      transitions.flatMap(({ guard, source }) => (mayReadContext(guard) ? source : [])),
    );
    const ignoring = transitions.filter(({ source, trigger }) => 'invoke' in trigger && !reading.has(source));
    this.ignoresContext = new Set(ignoring.map(({ id }) => id));
    const finals = new Set(
      chartsOf(workflow).flatMap(({ scope, workflow: { chart } }) =>
        chart.states.flatMap(({ type, path }) => (type === 'final' ? scope + path : [])),
      ),
    );
    this.isFinal = (state) => finals.has(state);
  }

  starts(): Node[] {
    return this.choices.inputs().flatMap(({ input, label, guessed }) => {
      this.moves++;
      const change = duringMove({ label, state: '' }, () =>
        startRun(this.#workflow, input, this.tracksSources),
      );
      if ('refused' in change) return [];
      return this.#node(change, { input, label, ...progressOf(change) }, guessed);
    });
  }

  /** Undefined if the run refuses or ignores the choice, or no real run could follow it. */
  next(parent: Node, candidate: Candidate, switched = false): Node | undefined {
    const run = this.runAt(parent);
    this.moves++;
    const { choice } = candidate;
    const where = { label: choice.label, state: 'state' in choice ? choice.state : '' };
    const change = duringMove(where, () => applyMove(this.#workflow, run, choice, this.tracksSources));
    if ('refused' in change || change.run === run) return undefined;
    const guessed = parent.guessed || candidate.guessed;
    const node = this.#node(change, parent.start, guessed, { parent, candidate, switched });
    return lostApprovalToInjection(this.#workflow, node) ? undefined : node;
  }

  /** A node's state, replayed from its ancestors if pruning dropped it. */
  runAt({ run, parent, move, start }: Node): RunState {
    if (run) return run;
    const change =
      parent && move
        ? applyMove(this.#workflow, this.runAt(parent), move, this.tracksSources)
        : startRun(this.#workflow, start.input, this.tracksSources);
    if ('refused' in change) throw change.refused;
    return change.run;
  }

  #sequenceId(before: number, taken: readonly string[]): number {
    if (taken.length === 0) return before;
    return memoize(this.#sequences, `${before} ${taken.join()}`, () => this.#sequences.size + 1);
  }

  #node(change: Change, start: Node['start'], guessed: boolean, via?: Edge): Node {
    const { parent, candidate, switched = false } = via ?? {};
    const { run, log } = change;
    const move = candidate && { ...candidate.choice, ...progressOf(change) };
    const text = controlStateOf(run, this.isFinal);
    const { controls } = this.#ids;
    const known = controls.has(text);
    const control = memoize(controls, text, () => controls.size);
    let previous = known && !run.ended ? parent : undefined;
    while (previous && previous.control !== control) previous = previous.parent;
    const passed = log.flatMap((entry): Data[] =>
      entry.type === 'evidence' && (entry.kind === 'check' || entry.kind === 'until') ? [entry.input] : [],
    );
    const checked = parent?.checked ?? [];
    return {
      id: this.#ids.nextNode++,
      start,
      move,
      key: candidate?.key ?? '',
      penalty: parent && move ? parent.penalty + penaltyOf(move) : 0,
      guessed,
      region: candidate?.region || (parent?.region ?? ''),
      switches: (parent?.switches ?? 0) + Number(switched),
      sequenceId: this.#sequenceId(parent?.sequenceId ?? 0, isLateItem(move) ? [] : (move ?? start).taken),
      parent,
      run,
      control,
      items: Math.max(parent?.items ?? 0, ...listLengths(run)),
      depth: parent ? parent.depth + 1 : 0,
      previous,
      round: previous ? previous.round + 1 : 0,
      repeats: [previous, previous?.previous].find((each) => each?.run && sameData(each.run, run)),
      checked: passed.length > 0 ? [...checked, ...passed] : checked,
      observed: observe(change),
      fault: this.#faultIn(log, parent?.run?.stopped ? undefined : run.stopped?.error, move),
      end: run.ended && endOf(run),
    };
  }
}

/** An injected `not_seen` comes after its effect has used the approval, which a real one leaves unused. */
function lostApprovalToInjection(workflow: Workflow, node: Node): boolean {
  const { fault } = node;
  if (fault?.rule !== 'unapproved-effect') return false;
  const isInjection = ({ move }: Node): boolean =>
    move?.type === 'error' && move.error.code === 'not_seen' && move.state === fault.state;
  const grants = ({ move }: Node): boolean =>
    move?.type === 'approve' && !!stepAt(workflow, move)?.traits.approval?.covers.length;
  const trace = traceTo(node);
  return trace.findLastIndex(isInjection) > trace.findLastIndex(grants);
}

function sameData(a: RunState, b: RunState): boolean {
  const dataOf = ({ frames, invocations, tasks, grants, updatedAt }: RunState): Data => [
    Object.values(frames).map(({ position, visits }) => [position, visits]),
    Object.values(invocations).map(({ input, memory, deadline }) => [
      input,
      memory,
      deadline && deadline - updatedAt,
    ]),
    Object.values(tasks).map(({ command }) => ('at' in command ? command.at - updatedAt : null)),
    grants.at(-1)?.value,
  ];
  return equal(dataOf(a), dataOf(b));
}
