import { randomBytes } from 'node:crypto';
import { KeelsonError } from '../../core/errors.ts';
import type { Store } from '../../core/store.ts';

const ITEM = 'signing-key';

/** The database's own secret, made when it is first needed. Of processes that race to make it, one wins. */
export async function storedSigningKey(store: Store): Promise<Uint8Array> {
  let item = await store.item(ITEM);
  if (!item) {
    await store.putItem(ITEM, { revision: 1, body: JSON.stringify(randomBytes(32).toString('base64')) });
    item = await store.item(ITEM);
  }
  if (!item)
    throw new KeelsonError('store_unavailable', 'The store did not keep the key for signing tokens.');
  return Buffer.from(JSON.parse(item.body), 'base64');
}
