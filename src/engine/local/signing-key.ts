import { randomBytes } from 'node:crypto';
import type { Store } from '../../core/store.ts';

const ITEM = 'signing-key';

/** The database's own secret, made when it is first needed. Of processes that race to make it, one wins. */
export async function storedSigningKey(store: Store): Promise<Uint8Array> {
  for (;;) {
    const item = await store.item(ITEM);
    if (item) return Buffer.from(JSON.parse(item.body), 'base64');
    await store.putItem(ITEM, { revision: 1, body: JSON.stringify(randomBytes(32).toString('base64')) });
  }
}
