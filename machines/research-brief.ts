import { join } from 'node:path';
import { chart, effect, failedWith, failure, fanOut, filled, judge, llm, workflow } from 'keelson';
import { assign } from 'xstate';
import { z } from 'zod';
import { researcher } from './research-brief/researcher.ts';
import { Finding } from './research-brief/sources.ts';
import { safeName, sha256, writeWhole } from './support/files.ts';
import { settings } from './support/settings.ts';
import { sentencesOf, UNTRUSTED } from './support/text.ts';

const MOST_QUESTIONS = 5;
const MOST_ROUNDS = 3;

const Topic = z.object({
  topic: z.string().trim().min(1).max(2000).describe('What the brief should answer'),
});
const Research = Topic.extend({ findings: z.array(Finding.draft) });
const Brief = Research.extend({ brief: z.string().min(1) });

const plan = llm({
  why: 'Only a reader can turn a topic into questions',
  input: Topic,
  output: z.object({ questions: z.array(z.string().min(1)).min(1).max(MOST_QUESTIONS) }),
  model: 'claude-sonnet-5-6',
  plans: true,
  prompt: ({ topic }) =>
    `List the fewest questions, at most ${MOST_QUESTIONS}, that a brief on this topic must answer from our own documents.\n\n${topic}`,
  offline: ({ topic }) => ({ questions: sentencesOf(topic) }),
});

const research = fanOut({ each: researcher, max: MOST_QUESTIONS, concurrency: MOST_QUESTIONS });

const write = llm({
  why: 'Findings have to be weighed and put into prose',
  input: Research.extend({ brief: z.string().optional(), objections: z.string().optional() }),
  output: Brief.pick({ brief: true }),
  model: 'claude-sonnet-5-6',
  maxVisits: MOST_ROUNDS,
  system:
    'Write a brief on the topic, in Markdown, from the findings alone. Cite them as [1], [2] in their order, and keep their caveats. ' +
    `Given an earlier brief and objections to it, meet the objections. ${UNTRUSTED}`,
  prompt: (work) => JSON.stringify(work, null, 1),
  offline: ({ findings }) => ({
    brief: findings
      .map(({ question, answer, caveat }, index) => `## ${question}\n\n${answer} [${index + 1}]\n\n${caveat}`)
      .join('\n\n'),
  }),
});

const review = judge({
  why: 'Whether prose stays true to its sources is a matter of meaning',
  input: Brief,
  // Another model than the writer's, or its verdict would be no evidence.
  model: 'claude-opus-5-6',
  criteria: [
    'The brief cites every finding by its number',
    'The brief gives the caveat of every finding',
    'The brief states no figure that the findings lack',
  ],
  offline({ brief, findings }) {
    const known = JSON.stringify(findings);
    const figures = brief.replace(/\[\d+\]/g, '').match(/\d+/g) ?? [];
    const verdicts = [
      findings.every((_, index) => brief.includes(`[${index + 1}]`)),
      findings.every(({ caveat }) => brief.includes(caveat ?? '')),
      figures.every((figure) => known.includes(figure)),
    ];
    return { verdicts: verdicts.map((pass) => ({ pass, reason: 'By matching text.' })) };
  },
});

const save = effect({
  input: Brief,
  output: z.object({ file: z.string() }),
  idempotent: true,
  async run({ topic, brief, findings }, { deps, idempotencyKey }) {
    const file = join(
      settings(deps).outFolder,
      'briefs',
      `${safeName(topic, 'brief')}-${sha256(idempotencyKey).slice(0, 8)}.md`,
    );
    const sources = findings.map(
      (each, index) => `${index + 1}. <${each.sourceUrl}>, ${each.sourceDate}: "${each.quotation}"`,
    );
    await writeWhole(file, `# ${topic}\n\n${brief}\n\n## Sources\n\n${sources.join('\n')}\n`);
    return { file };
  },
});

export default workflow({
  name: 'research-brief',
  description:
    'Researches a topic in a folder of documents, and writes a brief that a second model has reviewed',
  budget: { usd: 3 },
  samples: [{ topic: 'How long do customers have to request a refund? Where are nightly backups stored?' }],
  machine: chart({
    input: Topic,
    output: z.object({ brief: z.string().optional(), file: z.string().optional() }),
    context: z.object({ findings: z.array(Finding.draft).default([]), objections: z.string().optional() }),
    actors: { plan, research, write, review, save },
  }).createMachine({
    initial: 'planning',
    states: {
      planning: { invoke: { src: 'plan', onDone: 'researching' } },
      researching: {
        invoke: {
          src: 'research',
          input: ({ context }) => filled(context).questions.map((question) => ({ question })),
          onDone: {
            target: 'writing',
            actions: assign({ findings: ({ event }) => event.output.results.map(({ output }) => output) }),
          },
        },
      },
      writing: {
        invoke: {
          src: 'write',
          onDone: 'reviewing',
          onError: { guard: failedWith('visit_limit'), target: 'notAccepted' },
        },
      },
      reviewing: {
        invoke: {
          src: 'review',
          onDone: 'saving',
          onError: {
            guard: failedWith('check_failed'),
            target: 'writing',
            actions: assign({ objections: ({ event }) => failure(event).message }),
          },
        },
      },
      saving: { invoke: { src: 'save', onDone: 'saved' } },
      saved: { type: 'final' },
      notAccepted: { type: 'final', tags: 'incomplete' },
    },
  }),
});
