import { realpath, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { handoff, ResearchHandoff, type Verdict } from 'keelson';
import { z } from 'zod';
import { dayNamedIn } from '../support/days.ts';
import { filesIn, readText } from '../support/files.ts';
import { oneLine, sentencesOf, termsOf } from '../support/text.ts';

export const Finding = handoff({
  question: z.string(),
  ...ResearchHandoff.shape,
  quotation: z.string().describe('The words of the source that support the answer, copied exactly.'),
});

/** What only the researcher can know. Code adds the rest. */
export const Report = Finding.draft
  .pick({ answer: true, caveat: true, confidence: true, quotation: true })
  .extend({ file: z.string().nullable().describe('The path of the file quoted. Null if you found none.') });

type Draft = z.infer<typeof Finding.draft>;

const SHORTEST_QUOTATION = 12;
const UNREADABLE_NAMED = 3;

/** The real path of a document, or undefined for anything that is not in the folder. */
async function locate(folder: string, path: string): Promise<string | undefined> {
  const [root, real] = await Promise.all([realpath(folder), realpath(path).catch(() => undefined)]);
  return real?.startsWith(root + sep) && (await stat(real)).isFile() ? real : undefined;
}

/** A source's date is the first in its name or its opening lines, or else the day it was last changed. */
export async function stamp(
  folder: string,
  file: string | null,
): Promise<Pick<Draft, 'sourceUrl' | 'sourceDate'>> {
  const path = file ? await locate(folder, join(folder, file)) : undefined;
  if (!path) return { sourceUrl: null, sourceDate: null };
  const written = dayNamedIn(`${file}\n${(await readText(path)).slice(0, 300)}`);
  return {
    sourceUrl: pathToFileURL(path).href,
    sourceDate: written ?? (await stat(path)).mtime.toISOString().slice(0, 10),
  };
}

/** A search passes over a document that it cannot read, and the answer may be in that one. */
async function unreadable(folder: string): Promise<string[]> {
  const problems: string[] = [];
  for (const file of await filesIn(folder, 'documentsFolder')) {
    if (!/\.(md|txt)$/i.test(file)) continue;
    await readText(join(folder, file)).catch((error: Error) => problems.push(error.message));
    if (problems.length === UNREADABLE_NAMED) break;
  }
  return problems;
}

export async function checkFinding(folder: string, draft: Draft): Promise<Verdict> {
  const whole = Finding.verdict(draft);
  const about = `"${draft.question}"`;
  if (!whole.pass) {
    const causes = [whole.reason, ...(await unreadable(folder))];
    return { pass: false, reason: `No whole finding for ${about}: ${causes.join(' ')}` };
  }
  const { sourceUrl, quotation } = Finding.parse(draft);
  const path = await locate(folder, fileURLToPath(sourceUrl));
  const quoted = oneLine(quotation);
  if (quoted.length < SHORTEST_QUOTATION)
    return { pass: false, reason: `The quotation for ${about} is too short to show anything.` };
  if (path && oneLine(await readText(path)).includes(quoted)) return { pass: true };
  return { pass: false, reason: `The quotation for ${about} is not in ${sourceUrl}.` };
}

type Reader = {
  readonly search_files: (args: {
    query: string;
  }) => Promise<{ readonly matches: readonly { readonly path: string }[] }>;
  readonly read_file: (args: { path: string }) => Promise<string>;
};

/** Quotes the sentence that shares the most terms with the question, or reports that none shares two. */
export async function searchByKeywords(question: string, tools: Reader): Promise<z.infer<typeof Report>> {
  const terms = [...new Set(termsOf(question))];
  const files = new Set<string>();
  for (const query of terms) {
    for (const { path } of (await tools.search_files({ query })).matches) files.add(path);
  }
  let best: { file: string; sentence: string; shared: number } | undefined;
  for (const file of files) {
    for (const sentence of sentencesOf(await tools.read_file({ path: file }))) {
      const shared = terms.filter((term) => sentence.toLowerCase().includes(term)).length;
      if (shared >= Math.min(2, terms.length) && shared > (best?.shared ?? 0) && !sentence.startsWith('#'))
        best = { file, sentence, shared };
    }
  }
  if (!best)
    return {
      answer: null,
      caveat: 'No sentence matched the keywords.',
      confidence: 'low',
      quotation: null,
      file: null,
    };
  const caveat = `Chosen because it shares ${best.shared} keywords with the question. Nobody has read it.`;
  return { answer: best.sentence, caveat, confidence: 'low', quotation: best.sentence, file: best.file };
}
