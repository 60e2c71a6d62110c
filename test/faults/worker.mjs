// A worker process for the fault tests: node worker.mjs <file or URL> <ledger> <lease>
import { createEngine, sqlite } from 'keelson';
import { workflows } from './flows.mjs';

const [db, ledger, lease] = process.argv.slice(2);
const store = db.startsWith('postgres:') ? (await import('keelson/postgres')).postgres(db) : sqlite(db);
const tell = (fields, message) => process.send({ ...fields, message });
const logger = { info() {}, warn: tell, error: tell };

process.on('disconnect', () => process.exit());
try {
  await createEngine({ workflows, store, lease, logger, deps: { ledger } });
} catch (error) {
  // A supervisor starts it again, as it would any service whose database is away at start-up.
  if (error.code === 'store_unavailable') process.exit(0);
  throw error;
}
process.send('ready');
