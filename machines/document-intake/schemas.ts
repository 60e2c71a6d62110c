import { z } from 'zod';
import { DOCUMENT, isOneDocument, ONE_DOCUMENT } from '../support/documents.ts';

export const Upload = z
  .object({ name: z.string().trim().min(1).max(200).describe('What to call the document'), ...DOCUMENT })
  .refine(isOneDocument, ONE_DOCUMENT);

/** What code can tell about a document before any model reads it. */
export const Facts = z.object({
  sha256: z.string().meta({ title: 'Fingerprint of the document (SHA-256)' }),
  /** Null for a PDF, which only a model reads. */
  words: z.number().int().min(0).nullable(),
  /** Reasons that a person must look at it, whatever a model says. */
  flags: z.array(z.string()),
});

export const Kind = z.enum(['contract', 'licence', 'invoice', 'report', 'letter', 'other']);

export const Classification = z.object({
  kind: Kind,
  risk: z
    .enum(['low', 'high'])
    .describe('High if it creates obligations, asks for money or holds personal data'),
  reason: z.string().min(1).describe('One sentence on why'),
});

export const Summary = z.object({ summary: z.string().min(1).max(4000) });

/** What the approver decides on, and all that is filed. */
export const Entry = z.object({
  name: z.string(),
  ...Classification.shape,
  ...Summary.shape,
  flags: Facts.shape.flags,
  sha256: Facts.shape.sha256,
});

export type Upload = z.infer<typeof Upload>;
export type Facts = z.infer<typeof Facts>;
export type Classification = z.infer<typeof Classification>;
export type Entry = z.infer<typeof Entry>;
