import { KeelsonError } from 'keelson';

const QUERIES = ['read', 'history', 'find', 'runs', 'approvals', 'lease', 'due', 'item', 'putItem'];

/** One process's connection to the real store. Every call takes time each way, and may meet a fault. */
export function faultyStore(process, simulation) {
  const { store, time, ledger, dice, faults, cluster } = simulation;
  const { below, chance } = dice;
  const strikes = (fault) => chance(faults[fault] ?? 0) && (ledger.note(fault, process.name), true);
  const travel = () => time.sleep(strikes('slow store') ? below(8000) : below(4), process);
  const away = () => new KeelsonError('store_unavailable', 'The database is away.');

  async function query(run) {
    await travel();
    if (time.elapsed < simulation.outageUntil || strikes('failed query')) throw away();
    const result = await run();
    await travel();
    if (strikes('lost answer')) throw away();
    return result;
  }

  async function write(commits) {
    const applied = await store.commit(commits);
    for (const [index, each] of commits.entries()) {
      if (applied[index]) ledger.committed(process, each);
      else ledger.note('lost race', process.name, each.summary.id);
    }
    simulation.afterCommit?.(ledger);
    return applied;
  }

  async function commit(commits) {
    if (strikes('kill before commit')) cluster.kill(process);
    if (strikes('pause before commit')) cluster.pause(process);
    return query(async () => {
      if (strikes('late commit')) {
        // The client gave up, and the server went on.
        time.after(below(3000), () => void write(commits));
        throw away();
      }
      const applied = await write(commits);
      if (strikes('kill after commit')) cluster.kill(process);
      if (strikes('pause after commit')) cluster.pause(process);
      return applied;
    });
  }

  const queries = [...QUERIES, ...(simulation.moreQueries ?? [])].map((name) => [
    name,
    (...values) => query(() => store[name](...values)),
  ]);
  const shared =
    simulation.shares &&
    Object.fromEntries(
      Object.entries(store.shared).map(([name, method]) => [
        name,
        (...values) => query(() => method(...values)),
      ]),
    );
  return { ...Object.fromEntries(queries), shared, commit, open: async () => {}, close: async () => {} };
}
