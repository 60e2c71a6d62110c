import { createEngine, sqlite } from 'keelson';
import { postgres } from 'keelson/postgres';
import { describe } from 'vitest';
import { engineSuite } from '../support/engine-suite.ts';
import { describePostgres, freshSchema } from '../support/postgres.ts';
import { tempDatabase } from './cluster.ts';

describe('the engine on SQLite', () => {
  engineSuite(() => {
    const path = tempDatabase();
    return (options) => createEngine({ ...options, store: sqlite(path) });
  });
});

describePostgres('the engine on Postgres', () => {
  engineSuite(() => {
    const options = freshSchema();
    return (others) => createEngine({ ...others, store: postgres(options) });
  });
});
