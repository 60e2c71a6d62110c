import { createEngine, sqlite } from 'keelson';
import { expect, onTestFinished, test } from 'vitest';
import { createMachine } from 'xstate';

const lamp = (id) =>
  createMachine({ id, initial: 'off', states: { off: { on: { GO: 'on' } }, on: { type: 'final' } } });

test('a bare machine works wherever a workflow does', async () => {
  const machine = lamp('lamp');
  const engine = await createEngine({ workflows: [machine], store: sqlite(':memory:') });
  onTestFinished(() => engine.close());
  const { id } = await engine.start(machine, undefined, { tenant: 'acme', labels: ['hall'] });
  await engine.deliver(machine, { type: 'GO' }, { tenant: 'acme', labels: ['hall'] });
  expect(await engine.wait(id)).toMatchObject({ workflow: 'lamp', state: 'on' });
  expect(await engine.stats(machine)).toEqual(await engine.stats('lamp'));
  await expect(engine.start(lamp('other'))).rejects.toThrow('No workflow named "other"');
});
