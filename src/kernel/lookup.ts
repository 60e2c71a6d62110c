import { KeelsonError } from '../core/errors.ts';
import type { Step } from '../core/step.ts';
import type { Invoke, Workflow } from '../core/workflow.ts';
import type { Invocation } from './state.ts';
import type { Transaction } from './transaction.ts';

type Address = Pick<Invocation, 'route' | 'within'>;

/** An invocation's step in the deployed code. */
export function stepOf(workflow: Workflow, invocation: Address): Step {
  return findStep(workflow, invocation) ?? throwMissing(invocation.route);
}

export function findStep(workflow: Workflow, { route, within }: Address): Step | undefined {
  const invoke = findInvoke(workflow, route, route.length);
  if (!invoke) return undefined;
  let step: Step | undefined = substituted(workflow, invoke.step, invoke);
  for (const way of within) {
    const inner: Step | undefined = way === 'each' ? step?.traits.fanOut?.each : step?.traits.fallback;
    step = inner && substituted(workflow, inner, invoke);
  }
  return step;
}

/** As `findStep`, but not another step that a deploy has put in the place of an abandoned one. */
export function findOwnStep(
  workflow: Workflow,
  invocation: Address & Pick<Invocation, 'step'>,
): Step | undefined {
  const { route, step } = invocation;
  return findInvoke(workflow, route, route.length)?.name === step
    ? findStep(workflow, invocation)
    : undefined;
}

/** An output that a fork is given counts as a model's, whatever the step, so that a gate must see it. */
export function asModelStep(step: Step): Step {
  const limits = { maxCalls: 0, maxTokens: 0, loops: false, plans: false, until: false, offline: false };
  const model = step.traits.model ?? { name: 'given', prompt: '', tools: [], ...limits };
  return { ...step, traits: { ...step.traits, model, child: undefined, finishes: true } };
}

/** The workflow whose chart runs at the end of a frame's route. */
export function workflowAt(workflow: Workflow, route: readonly string[]): Workflow {
  return findWorkflow(workflow, route, route.length) ?? throwMissing(route);
}

/** The prefix of a child's state paths. */
export function scopeOf(route: readonly string[]): string {
  return route.length === 0 ? '' : `${route.join('/')}/`;
}

function findWorkflow(root: Workflow, route: readonly string[], depth: number): Workflow | undefined {
  if (depth === 0) return root;
  const invoke = findInvoke(root, route, depth);
  if (!invoke) return undefined;
  let { traits } = substituted(root, invoke.step, invoke);
  while (traits.fanOut) traits = substituted(root, traits.fanOut.each, invoke).traits;
  return traits.child;
}

function findInvoke(root: Workflow, route: readonly string[], depth: number): Invoke | undefined {
  return findWorkflow(root, route, depth - 1)?.invokes.get(route[depth - 1] ?? '');
}

function substituted(root: Workflow, step: Step, invoke: Invoke): Step {
  return root.substitute ? root.substitute(step, invoke.name) : step;
}

function throwMissing(route: readonly string[]): never {
  throw new KeelsonError('needs_migration', `The step of state "${route.join('/')}" no longer exists.`);
}

/** The invocation itself, then each fan-out and child around it. */
export function invocationsAround(tx: Transaction, invocation: Invocation): Invocation[] {
  const outer = tx.invocations.find(invocation.parent?.id ?? invocation.frame);
  return outer ? [invocation, ...invocationsAround(tx, outer)] : [invocation];
}
