import { sqlite } from 'keelson';
import { expect, test } from 'vitest';
import { dollars } from '../../server/numbers.ts';
import { claim, deploy, refund } from '../studio/fixtures/refund.ts';
import { keelson, project } from './cli.ts';

test('spend shows each limit of the configuration, and runs --search finds a run by part of its key', async () => {
  const spend = [{ usd: 2, per: 'month', by: 'workflow' }];
  project({ 'keelson.config.ts': `export default ${JSON.stringify({ spend })};` });
  expect((await keelson('spend --db runs.db')).stderr).toContain('There is no database');
  const engine = await deploy([refund()], { spend, store: sqlite('runs.db') });
  for (const name of ['Ada', 'Bob']) await claim(engine, name);
  await engine.close();

  const { stdout } = await keelson('spend --db runs.db');
  expect(stdout).toMatch(/^\$2(\.00)? a month for each workflow/);
  expect(stdout).toMatch(/refund +\$0\.50? +\$0 +\$1\.50?/);
  expect((await keelson('spend --db runs.db --tenant acme --json')).json.items).toEqual([]);
  expect((await keelson('runs --db runs.db --search BO --json')).json.items).toMatchObject([{ key: 'Bob' }]);
});

test('dollars are written with cents, or with two digits of anything smaller', () => {
  const amounts = [0, 0.00123, 0.0999, 0.5, 1000, 1234.5];
  expect(amounts.map(dollars)).toEqual(['$0', '$0.0012', '$0.10', '$0.50', '$1,000.00', '$1,234.50']);
});

test('show --test prints no test of a run that spend has stopped', async () => {
  project();
  const engine = await deploy([refund()], { spend: [{ usd: 0.5, per: 'day' }], store: sqlite('runs.db') });
  await claim(engine, 'Ada');
  await engine.close();
  expect(await keelson('show refund:Ada --test --db runs.db')).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining('stopped by a limit of spend'),
  });
});
