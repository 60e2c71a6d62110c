import { AsyncLocalStorage } from 'node:async_hooks';
import { context, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { expect, onTestFinished, test } from 'vitest';
import { ANSWER, flow, think, until, work } from '../support/engine-flows.ts';
import { cluster } from './cluster.ts';

test('a run is one trace across processes, with usage and without content', async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(
    new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
  );
  onTestFinished(() => trace.disable());
  const { open } = cluster();
  const broken = work(() => Promise.reject(new Error('A secret reason')));
  const workflow = flow({ think: think(), gate: until('GO'), broken });
  const options = { model: { call: async () => ANSWER } };
  const [first, second] = [await open(workflow, options), await open(workflow, options)];
  const { id } = await first.wait((await first.start('flow', 'A secret input')).id);
  await second.send(id, { type: 'GO' });
  await second.idle();

  const spans = exporter.getFinishedSpans();
  const [chat, step, run, failed, later] = spans;
  expect(spans.map(({ name }) => name)).toEqual([
    'chat claude-haiku-5-5',
    'step think',
    'invoke_workflow flow',
    'step broken',
    'invoke_workflow flow',
  ]);
  expect([chat, step, later, failed].map((span) => span.parentSpanContext.spanId)).toEqual(
    [step, run, run, later].map((span) => span.spanContext().spanId),
  );
  expect(chat.attributes).toMatchObject({ 'gen_ai.usage.input_tokens': 10, 'gen_ai.usage.output_tokens': 5 });
  expect(later.attributes).toMatchObject({ 'keelson.run.outcome': 'failed', 'error.type': 'step_failed' });
  expect(JSON.stringify(spans.map(({ attributes, status }) => [attributes, status]))).not.toContain('secret');
});

test("runs that share a commit keep their callers' spans as parents", async () => {
  const exporter = new InMemorySpanExporter();
  const active = new AsyncLocalStorage();
  trace.setGlobalTracerProvider(
    new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
  );
  context.setGlobalContextManager({
    active: () => active.getStore() ?? ROOT_CONTEXT,
    with: (given, run, self, ...values) => active.run(given, () => run.apply(self, values)),
    disable: () => active.disable(),
  });
  onTestFinished(() => [trace.disable(), context.disable()]);
  const tracer = trace.getTracer('app');
  const engine = await cluster().open(flow({ a: work((name) => tracer.startSpan(`query ${name}`).end()) }));
  const request = (name) =>
    tracer.startActiveSpan(`request ${name}`, async (span) => {
      await engine.wait((await engine.start('flow', name)).id);
      span.end();
    });
  await Promise.all(['x', 'y'].map(request));
  await engine.idle();

  const spans = exporter.getFinishedSpans();
  const lineage = (span) =>
    span
      ? [
          span.name,
          ...lineage(spans.find((each) => each.spanContext().spanId === span.parentSpanContext?.spanId)),
        ]
      : [];
  for (const name of ['x', 'y']) {
    const query = spans.find((span) => span.name === `query ${name}`);
    expect(lineage(query)).toEqual([`query ${name}`, 'step a', 'invoke_workflow flow', `request ${name}`]);
  }
});
