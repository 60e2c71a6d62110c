import type { PromptPart } from 'keelson';
import { z } from 'zod';

const MAX_CHARACTERS = 400_000;
const MAX_PDF_BASE64 = 8_000_000;

/** The fields of a document, of which one is given. */
export const DOCUMENT = {
  text: z.string().max(MAX_CHARACTERS).regex(/\S/, 'The text is blank').optional().describe('Its text'),
  pdf: z
    .base64()
    .max(MAX_PDF_BASE64)
    .startsWith('JVBERi', 'This is not a PDF file')
    .optional()
    .describe('Or the document as a PDF'),
};

export type Document = { readonly text?: string; readonly pdf?: string };

export function isOneDocument({ text, pdf }: Document): boolean {
  return (text === undefined) !== (pdf === undefined);
}

export const ONE_DOCUMENT = { path: ['text'], message: 'Give either text or pdf' };

export function withDocument({ text, pdf }: Document, task: string): PromptPart[] {
  const document: PromptPart = pdf
    ? { type: 'pdf', data: pdf }
    : { type: 'text', text: `<document>\n${text}\n</document>` };
  return [document, { type: 'text', text: task }];
}
