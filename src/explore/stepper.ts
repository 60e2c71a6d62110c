import { type Data, equal } from '../core/data.ts';
import type { Workflow } from '../core/workflow.ts';
import type { Change } from '../kernel/input.ts';
import type { RunState } from '../kernel/state.ts';
import { chartsOf } from './charts.ts';
import { Choices, type Option } from './choices.ts';
import { controlOf } from './facts.ts';
import { type FaultFinder, faultFinder } from './faults.ts';
import { detourOf, isLateItem, listLengths, type Node } from './node.ts';
import { once } from './once.ts';
import { begin, endOf, inert, play, progressOf } from './play.ts';
import type { Clues } from './samples/clues.ts';

/** Makes the nodes of a search, by playing choices on the kernel. */
export class Stepper {
  readonly clues: Clues;
  readonly choices: Choices;
  readonly isFinal: (state: string) => boolean;
  /** How many moves it has tried. */
  moves = 0;
  readonly #workflow: Workflow;
  readonly #faultIn: FaultFinder;
  readonly #controls: Map<string, number>;
  readonly #routes = new Map<string, number>();

  /** Given an earlier stepper, it numbers controls as that one does. */
  constructor(workflow: Workflow, clues: Clues, earlier?: Stepper) {
    this.#controls = earlier ? earlier.#controls : new Map();
    this.clues = clues;
    this.choices = new Choices(workflow, clues);
    this.#workflow = inert(workflow);
    this.#faultIn = faultFinder(workflow);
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
      const change = begin(this.#workflow, input);
      if ('refused' in change) return [];
      const start = { input, label, ...progressOf(change) };
      const blank = {
        move: undefined,
        key: '',
        detours: 0,
        lane: '',
        switches: 0,
        route: this.#route(0, start.taken),
      };
      return this.#node(undefined, change, { ...blank, start, guessed });
    });
  }

  /** Undefined if the run does not take the choice. */
  next(parent: Node, option: Option, switched = false): Node | undefined {
    const run = this.runAt(parent);
    this.moves++;
    const change = play(this.#workflow, run, option.choice);
    if ('refused' in change || change.run === run) return undefined;
    const move = { ...option.choice, ...progressOf(change) };
    return this.#node(parent, change, {
      start: parent.start,
      move,
      key: option.key,
      detours: parent.detours + detourOf(move),
      guessed: parent.guessed || option.guessed,
      lane: option.lane || parent.lane,
      switches: parent.switches + Number(switched),
      route: isLateItem(move) ? parent.route : this.#route(parent.route, move.taken),
    });
  }

  /** A node's state, played again if the search dropped it. */
  runAt({ run, parent, move, start }: Node): RunState {
    if (run) return run;
    const change =
      parent && move ? play(this.#workflow, this.runAt(parent), move) : begin(this.#workflow, start.input);
    if ('refused' in change) throw change.refused;
    return change.run;
  }

  #route(before: number, taken: readonly string[]): number {
    return taken.length === 0
      ? before
      : once(this.#routes, `${before} ${taken.join()}`, () => this.#routes.size + 1);
  }

  #node(
    parent: Node | undefined,
    { run, log }: Change,
    own: Pick<Node, 'start' | 'move' | 'key' | 'detours' | 'guessed' | 'lane' | 'switches' | 'route'>,
  ): Node {
    const text = controlOf(run, this.isFinal);
    const known = this.#controls.has(text);
    const control = once(this.#controls, text, () => this.#controls.size);
    let previous = known && !run.ended ? parent : undefined;
    while (previous && previous.control !== control) previous = previous.parent;
    const passed = log.flatMap((entry): Data[] =>
      entry.type === 'evidence' && (entry.kind === 'check' || entry.kind === 'until') ? [entry.input] : [],
    );
    const checked = parent?.checked ?? [];
    // Named one by one: on Node 20 a spread here took a tenth of a search's time.
    const { start, move, key, detours, guessed, lane, switches, route } = own;
    return {
      start,
      move,
      key,
      detours,
      guessed,
      lane,
      switches,
      route,
      parent,
      run,
      control,
      items: Math.max(parent?.items ?? 0, ...listLengths(run)),
      depth: parent ? parent.depth + 1 : 0,
      previous,
      round: previous ? previous.round + 1 : 0,
      repeats: [previous, previous?.previous].find((each) => each?.run && sameData(each.run, run)),
      checked: passed.length > 0 ? [...checked, ...passed] : checked,
      fault: this.#faultIn(log, parent?.run?.stopped ? undefined : run.stopped?.error, move),
      end: run.ended && endOf(run),
    };
  }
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
