import { z } from 'zod';
import { DOCUMENT, isOneDocument, ONE_DOCUMENT } from '../support/documents.ts';

const Id = z.string().min(1).max(60);

export const Submission = z
  .object({ vendor: Id.trim().toUpperCase().describe("The vendor's id, such as V-100"), ...DOCUMENT })
  .refine(isOneDocument, ONE_DOCUMENT);

/** What a model reads on an invoice. */
export const Invoice = z.object({
  invoice: Id.describe("The invoice's number, as printed"),
  order: Id.describe("The purchase order's number, as printed"),
  amount: z.number().positive().describe('The total to pay, such as 1250.5'),
  currency: z.string().length(3).describe('Its ISO 4217 code, such as EUR'),
  iban: Id.describe('The account to pay into'),
});

export const Payment = Invoice.extend({ vendor: Id });

/** An approver's comment on a reading that they sent back. */
export const Correction = z.string().optional();

export const Purchasing = z.object({
  vendors: z.array(
    z.object({
      vendor: Id.trim().toUpperCase(),
      /** Without one, the vendor is for runs without a tenant. No order is shared, since each tenant could pay it. */
      tenant: z.string().optional(),
      iban: Id,
      orders: z.array(Invoice.pick({ order: true, amount: true, currency: true })),
    }),
  ),
});

export type Invoice = z.infer<typeof Invoice>;
export type Payment = z.infer<typeof Payment>;
