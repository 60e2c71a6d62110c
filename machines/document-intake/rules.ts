import { sha256 } from '../support/files.ts';
import { oneLine, sentencesOf, termsOf, wordsOf } from '../support/text.ts';
import type { Classification, Facts, Upload } from './schemas.ts';

const FLAGS: Readonly<Record<string, RegExp>> = {
  'legal terms': /\b(liab(le|ility)|indemnif\w+|warrant(y|ies)|hereby|governing law)\b/i,
  'an amount of money': /[$€£¥]\s?\d|\d\s?(USD|EUR|GBP|JPY|[€円])/,
  'bank details': /\b(IBAN|SWIFT|sort code|account number)\b/i,
  'marked confidential': /\bconfidential\b/i,
};

const SIGNS: readonly (readonly [Classification['kind'], RegExp])[] = [
  ['licence', /\b(licen[cs](e|or|ee)|copyright|redistribut\w+|permission)\b/gi],
  ['contract', /\b(agreement|part(y|ies)|shall|terminat\w+|governing law)\b/gi],
  ['invoice', /\b(invoice|amount due|subtotal|vat|bill to|due date)\b/gi],
  ['report', /\b(report|findings|results|conclusions?|quarter(ly)?|minutes)\b/gi],
  ['letter', /\b(dear|sincerely|regards|thank you)\b/gi],
];

const SENTENCES_QUOTED = 3;
const LONGEST_QUOTE = 400;

/** The same text, however its file was saved. */
function plain(text: string): string {
  return text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
}

export function inspect({ text, pdf }: Upload): Facts {
  if (text === undefined) {
    return {
      sha256: sha256(Buffer.from(pdf ?? '', 'base64')),
      words: null,
      flags: ['a PDF, which no rule has read'],
    };
  }
  const flags = Object.keys(FLAGS).filter((flag) => FLAGS[flag]?.test(text));
  return { sha256: sha256(plain(text)), words: wordsOf(text).length, flags };
}

/** Counts English keywords. What it cannot place is high risk, so that a person looks. */
export function classifyByKeywords({ text }: Pick<Upload, 'text'>): Classification {
  if (text === undefined) return { kind: 'other', risk: 'high', reason: 'Keyword rules cannot read a PDF.' };
  const [best] = SIGNS.map(([kind, sign]) => ({ kind, hits: text.match(sign) ?? [] })).sort(
    (a, b) => b.hits.length - a.hits.length,
  );
  if (!best || best.hits.length < 2)
    return { kind: 'other', risk: 'high', reason: 'No keyword rule matched.' };
  const found = [...new Set(best.hits.map((hit) => hit.toLowerCase()))].slice(0, 4).join(', ');
  return {
    kind: best.kind,
    risk: best.kind === 'report' || best.kind === 'letter' ? 'low' : 'high',
    reason: `Keyword rules found ${best.hits.length} signs of it: ${found}.`,
  };
}

/** Quotes the sentences that use the document's most frequent words. It writes none of its own. */
export function keySentences(text: string): string {
  const counts = new Map<string, number>();
  for (const term of termsOf(text)) counts.set(term, (counts.get(term) ?? 0) + 1);

  const sentences = sentencesOf(text).map((sentence, index) => ({
    index,
    sentence: sentence.slice(0, LONGEST_QUOTE),
  }));
  const scored = sentences.map((each) => ({
    ...each,
    score: [...new Set(termsOf(each.sentence))].reduce(
      (sum, term) => sum + Math.log(1 + (counts.get(term) ?? 0)),
      0,
    ),
  }));
  const best = scored.sort((a, b) => b.score - a.score).slice(0, SENTENCES_QUOTED);
  const quotes = best
    .sort((a, b) => a.index - b.index)
    .map(({ sentence }) => `- "${sentence}${sentence.length < LONGEST_QUOTE ? '' : '…'}"`);
  return ['Key sentences, chosen by word frequency:', ...quotes].join('\n');
}

/** A short note made only of what is already known. */
export function fillTemplate(
  document: Pick<Upload, 'text'> & Pick<Facts, 'words'> & Pick<Classification, 'kind'>,
): string {
  const { text, words, kind } = document;
  if (text === undefined) return `A PDF, filed as "${kind}" without a summary.`;
  const opening = oneLine(text);
  const total = /(?:total|amount due)[^\n\d$€£¥]{0,20}([$€£¥]? ?\d(?:[\d.,]*\d)?(?: ?[A-Z]{3}\b)?)/gi;
  const stated = kind === 'invoice' ? [...text.matchAll(total)].at(-1)?.[1] : undefined;
  return [
    `${words} words, filed as "${kind}".`,
    ...(stated ? [`It states a total of ${stated.trim()}.`] : []),
    `It reads: "${opening.slice(0, LONGEST_QUOTE)}${opening.length > LONGEST_QUOTE ? '…' : ''}"`,
  ].join(' ');
}
