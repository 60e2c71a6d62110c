import { agent, chart, check, fileTools, filled, workflow } from 'keelson';
import { assign } from 'xstate';
import { z } from 'zod';
import { settings } from '../support/settings.ts';
import { UNTRUSTED } from '../support/text.ts';
import { checkFinding, Finding, Report, searchByKeywords, stamp } from './sources.ts';

const Question = z.object({ question: z.string().min(1) });

const search = agent({
  why: 'What to look for next depends on what the last search found',
  input: Question,
  output: Finding.draft,
  answer: Report,
  model: 'claude-haiku-5-5',
  system: `You answer one question from a folder of documents. Finding no source is a good answer. ${UNTRUSTED}`,
  prompt: ({ question }) => question,
  tools: fileTools({ root: (_, { deps }) => settings(deps).documentsFolder }),
  maxTurns: 12,
  finish: async ({ file, ...report }, { input, now, deps }) => ({
    ...input,
    ...report,
    ...(await stamp(settings(deps).documentsFolder, file)),
    searchedAt: now.toISOString(),
  }),
  offline: ({ question }, { tools }) => searchByKeywords(question, tools),
});

// A step of its own rather than the agent's `until`: sent back, a blank source would press the model to invent one.
const checkSource = check({
  input: Finding.draft,
  run: (draft, { deps }) => checkFinding(settings(deps).documentsFolder, draft),
});

export const researcher = workflow({
  name: 'researcher',
  description: 'Answers one question, with a quotation that code has found in its source',
  machine: chart({
    input: Question,
    output: Finding.draft,
    context: z.object({ finding: Finding.draft.optional() }),
    actors: { search, checkSource },
  }).createMachine({
    output: ({ context }) => filled(context).finding,
    initial: 'searching',
    states: {
      searching: {
        invoke: {
          src: 'search',
          onDone: { target: 'checking', actions: assign({ finding: ({ event }) => event.output }) },
        },
      },
      checking: {
        invoke: { src: 'checkSource', input: ({ context }) => filled(context).finding, onDone: 'found' },
      },
      found: { type: 'final' },
    },
  }),
});
