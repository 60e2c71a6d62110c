import type * as Api from '@opentelemetry/api';
import { inputTokens } from '../core/cost.ts';
import type { Entry, StepPlace } from '../core/log.ts';
import type { ModelRequest } from '../core/model.ts';
import type { Reported } from '../kernel/input.ts';
import type { RunState } from '../kernel/state.ts';
import type { ResolvedTask } from './execute.ts';

/** The parent of a run's later spans, whichever process creates them. */
export type TraceParent = Pick<Api.SpanContext, 'traceId' | 'spanId' | 'traceFlags'>;

type Traced = Pick<RunState, 'id' | 'workflow' | 'offline'>;

// Every copy of the API registers its provider here. Checking it avoids loading the API when tracing is off.
const REGISTRY = Symbol.for('opentelemetry.js.api.1');

/** Spans for runs, steps and model calls. They hold names and counts, never inputs, prompts or answers. */
export class Telemetry {
  #api: typeof Api | undefined;
  #loading: Promise<void> | undefined;

  /** Loads the API if the host has registered a provider. */
  load(): Promise<void> | undefined {
    if (!Reflect.get(globalThis, REGISTRY)?.trace) return undefined;
    return (this.#loading ??= import('@opentelemetry/api').then((api) => void (this.#api = api)));
  }

  /** The caller's span, to be the parent of a run that it starts. */
  caller(): TraceParent | undefined {
    return this.#api?.trace.getActiveSpan()?.spanContext();
  }

  /** Starts the span for one period of work on a run. Undefined when tracing is off. */
  open(run: Traced, parent: TraceParent | undefined): RunTrace | undefined {
    if (this.#api) return new RunTrace(this.#api, run, parent);
    void this.load();
    return undefined;
  }
}

export class RunTrace {
  readonly #api: typeof Api;
  readonly #runId: string;
  readonly #span: Api.Span;
  readonly #steps = new Map<number, Api.Span>();

  constructor(api: typeof Api, run: Traced, parent: TraceParent | undefined) {
    this.#api = api;
    this.#runId = run.id;
    const attributes = {
      'gen_ai.operation.name': 'invoke_workflow',
      'gen_ai.workflow.name': run.workflow,
      'keelson.run.offline': run.offline,
    };
    const parentSpan = parent && api.trace.wrapSpanContext(parent);
    this.#span = this.#start(`invoke_workflow ${run.workflow}`, parentSpan, { attributes });
  }

  get parent(): TraceParent {
    const { traceId, spanId, traceFlags } = this.#span.spanContext();
    return { traceId, spanId, traceFlags };
  }

  /** Starts and ends step spans from a commit's log entries. */
  record(log: readonly Entry[]): void {
    for (const entry of log) {
      if (entry.type === 'step.started') this.#step(entry).setAttribute('keelson.step.kind', entry.kind);
      else if (entry.type === 'step.finished' || entry.type === 'step.stopped') this.#endStep(entry);
      else if (entry.type === 'step.failed') this.#endStep(entry, entry.error.code);
      else if (entry.type === 'run.ended') {
        this.#span.setAttributes({
          'keelson.run.outcome': entry.outcome,
          'keelson.run.ending': entry.ending,
        });
        if (entry.outcome === 'failed' || entry.error) this.#fail(this.#span, entry.error?.code ?? 'failed');
      }
    }
  }

  /** Runs a task inside its step's span, so that what it calls is traced there too. */
  async around({ invocation, task }: ResolvedTask, work: () => Promise<Reported>): Promise<Reported> {
    const { context, trace, ROOT_CONTEXT } = this.#api;
    const step = this.#step({ ...invocation, invocation: invocation.id });
    const request = task.command.type === 'model' ? task.command.request : undefined;
    const call = request && !task.batch ? this.#startCall(request, step) : undefined;
    const result = await context.with(trace.setSpan(ROOT_CONTEXT, call ?? step), work);
    // A call in a batch gets one span, with its result, however often it was polled for.
    if (request && result.type !== 'batched') this.#endCall(call ?? this.#startCall(request, step), result);
    return result;
  }

  /** Ends all spans, when the run finishes, waits or moves to another process. */
  close(): void {
    for (const span of this.#steps.values()) span.end();
    this.#steps.clear();
    this.#span.end();
  }

  #step({ step, state, invocation }: StepPlace): Api.Span {
    const attributes = { 'keelson.step.name': step, 'keelson.step.state': state };
    const span = this.#steps.get(invocation) ?? this.#start(`step ${step}`, this.#span, { attributes });
    this.#steps.set(invocation, span);
    return span;
  }

  #endStep(place: StepPlace, error?: string): void {
    const span = this.#step(place);
    if (error) this.#fail(span, error);
    span.end();
    this.#steps.delete(place.invocation);
  }

  #startCall({ model, maxTokens, schema }: ModelRequest, step: Api.Span): Api.Span {
    const attributes = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name':
        /^([^/]+)\//.exec(model)?.[1] ?? (model.startsWith('claude') ? 'anthropic' : '_OTHER'),
      'gen_ai.request.model': model,
      'gen_ai.request.max_tokens': maxTokens,
      'gen_ai.output.type': schema ? 'json' : 'text',
    };
    return this.#start(`chat ${model}`, step, { kind: this.#api.SpanKind.CLIENT, attributes });
  }

  #endCall(span: Api.Span, result: Reported): void {
    if (result.type === 'answer') {
      span.setAttributes({
        'gen_ai.response.model': result.model,
        'gen_ai.response.finish_reasons': [result.stop],
      });
      if (!result.estimated) {
        span.setAttributes({
          'gen_ai.usage.input_tokens': inputTokens(result.tokens),
          'gen_ai.usage.output_tokens': result.tokens.output,
          'gen_ai.usage.cache_read.input_tokens': result.tokens.cacheRead,
          'gen_ai.usage.cache_write.input_tokens': result.tokens.cacheWrite,
          // The conventions' earlier name, which dashboards may still read.
          'gen_ai.usage.cache_creation.input_tokens': result.tokens.cacheWrite,
        });
      }
    } else this.#fail(span, 'status' in result && result.status ? String(result.status) : result.type);
    span.end();
  }

  #start(name: string, parentSpan: Api.Span | undefined, options: Api.SpanOptions): Api.Span {
    const { trace, ROOT_CONTEXT } = this.#api;
    const attributes = { ...options.attributes, 'keelson.run.id': this.#runId };
    const context = parentSpan ? trace.setSpan(ROOT_CONTEXT, parentSpan) : ROOT_CONTEXT;
    return trace.getTracer('keelson').startSpan(name, { ...options, attributes }, context);
  }

  /** Only the code: a failure's message may quote a prompt or an answer. */
  #fail(span: Api.Span, code: string): void {
    span.setAttribute('error.type', code).setStatus({ code: this.#api.SpanStatusCode.ERROR });
  }
}
