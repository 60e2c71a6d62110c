import type { StepContext, Verdict } from 'keelson';
import { z } from 'zod';
import type { Document } from '../support/documents.ts';
import { readText } from '../support/files.ts';
import { settings } from '../support/settings.ts';
import { type Invoice, type Payment, Purchasing } from './schemas.ts';

/** In an order's number. */
const MAX_WORDS = 8;

/** An account or a number, however it is spaced or cased. */
export function plain(text: string): string {
  return text
    .normalize('NFKC')
    .toUpperCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
}

/** Passes if the vendor has this order, for this amount, and is known to have this account. */
export async function matchOrder(
  payment: Payment & Document,
  { deps, tenant }: StepContext,
): Promise<Verdict> {
  const { vendor, invoice, order, amount, currency, iban, text } = payment;
  const { vendors } = await readPurchasing(settings(deps).purchasingFile);
  const known = vendors.find((each) => each.vendor === vendor && each.tenant === (tenant ?? undefined));
  const ordered = known?.orders.filter((each) => plain(each.order) === plain(order)) ?? [];
  const refuse = (reason: string): Verdict => ({ pass: false, reason: `Invoice ${invoice}: ${reason}` });
  if (!known) return refuse(`there is no vendor ${vendor}${tenant ? ` for the tenant ${tenant}` : ''}.`);
  if (!ordered[0] || ordered.length > 1)
    return refuse(`${vendor} has ${ordered.length} orders numbered ${order}.`);
  // Otherwise two readings of one invoice could each pay another order.
  const named = text === undefined ? ordered : ordersNamedIn(text, known.orders);
  if (!named.includes(ordered[0])) return refuse(`its text does not name ${order}.`);
  if (named.length > 1)
    return refuse(`its text names several orders: ${named.map((each) => each.order).join(', ')}.`);
  if (ordered[0].amount !== amount || ordered[0].currency !== currency)
    return refuse(
      `it asks for ${amount} ${currency}, and ${order} is for ${ordered[0].amount} ${ordered[0].currency}.`,
    );
  if (plain(known.iban) !== plain(iban))
    return refuse(`${iban} is not the account that is known for ${vendor}.`);
  return { pass: true };
}

/** A number counts only as whole words, however they are spaced, so PO-31 does not name PO-3. */
function ordersNamedIn<Order extends { order: string }>(text: string, orders: readonly Order[]): Order[] {
  const numbers = new Set(orders.map(({ order }) => plain(order)));
  const words = (text.normalize('NFKC').match(/[\p{L}\p{N}]+/gu) ?? []).map(plain);
  const found = new Set<string>();
  for (const start of words.keys()) {
    let number = '';
    for (const word of words.slice(start, start + MAX_WORDS))
      if (numbers.has((number += word))) found.add(number);
  }
  return orders.filter(({ order }) => found.has(plain(order)));
}

async function readPurchasing(path: string): Promise<z.infer<typeof Purchasing>> {
  try {
    return Purchasing.parse(JSON.parse(await readText(path)));
  } catch (cause) {
    const problem = cause instanceof z.ZodError ? z.prettifyError(cause) : String(cause);
    throw new Error(`Cannot read ${path}, which deps.purchasingFile names in keelson.config.ts. ${problem}`, {
      cause,
    });
  }
}

/** Reads an invoice that is laid out as the samples are, a field to a line. */
export function readLines({ text }: Document): Invoice {
  const field = (name: string, value = '.*\\S'): string[] => {
    const found = new RegExp(`^\\s*${name}:\\s*(${value})\\s*$`, 'im').exec(text ?? '');
    if (!found) throw new Error(`Offline, an invoice is text with a line "${name}:", as in samples/payable.`);
    return found.slice(1);
  };
  const [[invoice = ''], [order = ''], [iban = '']] = [field('Invoice'), field('Order'), field('IBAN')];
  const [, currency = '', amount = ''] = field('Total', '([A-Z]{3})\\s+(\\d{1,3}(?:,?\\d{3})*\\.\\d\\d)');
  return { invoice, order, amount: Number(amount.replaceAll(',', '')), currency, iban };
}
