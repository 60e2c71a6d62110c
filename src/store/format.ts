import { KeelsonError } from '../core/errors.ts';

/**
 * The migrations that bring a database from format `found` to the newest. Entry `i` of a store's list leads
 * from format `i` to `i + 1`, so a list only ever grows at its end.
 */
export function pendingMigrations(
  migrations: readonly string[],
  found: number,
  where: string,
): readonly string[] {
  if (found <= migrations.length) return migrations.slice(found);
  throw new KeelsonError(
    'store_too_new',
    `${where} has storage format ${found}, and this version of Keelson reads up to format ${migrations.length}. ` +
      'Nothing was changed. Upgrade Keelson, or use another database.',
    { details: { found, supported: migrations.length } },
  );
}
