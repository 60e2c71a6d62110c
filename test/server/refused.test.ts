import { expect, onTestFinished, test } from 'vitest';
import { Refused } from '../../server/schemas/workflows.ts';
import { serve } from '../../server/serve.ts';
import { deploy, refund } from '../studio/fixtures/refund.ts';
import { client, problem, recordingLogger } from './harness.ts';

test('a refused workflow is drawn with its route until the next load, while the last one is served', async () => {
  const engine = await deploy([refund()]);
  const server = await serve({ engine, port: 0, logger: recordingLogger() });
  onTestFinished(() => server.close());
  const { get } = client(server.url);
  const reviewing = { invoke: { src: 'review', onDone: 'paying', onError: 'paying' } };
  const unsafe = refund({ states: { reviewing, declined: null } });
  server.swap(new Error('It cannot run.'), [unsafe]);

  expect((await get('/v1/status')).body.loadError.refused).toEqual([
    { workflow: 'refund', chart: unsafe.chart.hash },
  ]);
  const { body } = await get('/v1/workflows/refund/refused');
  expect(Refused.parse(body)).toEqual(body);
  expect(body.findings).toMatchObject([
    { rule: 'unapproved-effect', route: ['reading:done:0', 'reviewing:error:0'] },
  ]);
  expect((await get('/v1/workflows/refund?review=false')).body.chart.hash).toBe(
    engine.workflows[0].chart.hash,
  );
  server.swap(engine);
  expect(await get('/v1/workflows/refund/refused')).toMatchObject(problem(404, 'workflow_not_found'));
});
