import type { Engine } from '../src/core/engine.ts';
import type { Entry } from '../src/core/log.ts';

/** The entries that `keep` picks from a run's whole log, which is read a page at a time. */
export async function entriesOf(
  engine: Engine,
  id: string,
  keep: (entry: Entry) => boolean,
): Promise<Entry[]> {
  const kept: Entry[] = [];
  for (let after: number | undefined = 0; after !== undefined;) {
    const page: readonly Entry[] = await engine.log(id, { after });
    kept.push(...page.filter(keep));
    after = page.at(-1)?.seq;
  }
  return kept;
}
