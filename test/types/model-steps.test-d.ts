import { Client } from '@modelcontextprotocol/client';
import { expectTypeOf, test } from 'vitest';
import { type InputFrom, type OutputFrom, setup } from 'xstate';
import { z } from 'zod';
import {
  agent,
  code,
  fileTools,
  handoff,
  judge,
  type Judgement,
  llm,
  mcpTools,
  proposal,
  tool,
  type ToolContext,
} from '../../src/index.ts';

const Ticket = z.object({ id: z.string(), text: z.string() });
const Triage = z.object({
  kind: z.enum(['refund', 'question']),
  words: z.string().transform((text) => text.length),
});
const base = { input: Ticket, output: Triage, model: 'm', prompt: () => 'Triage' };
const byRule = code({ input: Ticket, output: Triage, run: () => ({ kind: 'refund', words: '' }) });

test('llm takes its types from its schemas', () => {
  const step = llm({
    ...base,
    prompt: ({ text }) => text,
    offline: ({ text }) => ({ kind: 'refund', words: text }),
    fallback: byRule,
  });
  expectTypeOf<InputFrom<typeof step>>().toEqualTypeOf<{ id: string; text: string }>();
  expectTypeOf<OutputFrom<typeof step>>().toEqualTypeOf<{ kind: 'refund' | 'question'; words: number }>();
  // @ts-expect-error The input has no such field.
  llm({ ...base, prompt: ({ body }) => body });
  // @ts-expect-error Not one of the kinds.
  llm({ ...base, offline: () => ({ kind: 'spam', words: '' }) });
  // @ts-expect-error The fallback gives something else.
  llm({ ...base, fallback: code({ input: Ticket, output: Ticket, run: (ticket) => ticket }) });
});

test('a literal in an offline answer needs no annotation', () => {
  llm({ ...base, offline: () => ({ kind: 'refund', words: '' }) });
  llm({ ...base, offline: async ({ text }) => ({ kind: 'refund', words: text }) });
});

test('with answer, offline gives the answer and finish gives the output', () => {
  const answer = z.object({ refund: z.boolean() });
  llm({
    ...base,
    answer,
    offline: () => ({ refund: true }),
    finish: ({ refund }, { input, now }) => {
      expectTypeOf(now).toEqualTypeOf<Date>();
      return { kind: refund ? 'refund' : 'question', words: input.text };
    },
  });
  // @ts-expect-error The output lacks its fields.
  llm({ ...base, answer, finish: (given) => given });
});

test("an agent's toolCalls narrow by name, and its offline function gets typed tools", () => {
  agent({
    ...base,
    tools: {
      find: tool({
        description: 'Finds',
        input: z.object({ id: z.string() }),
        run: async ({ id }) => ({ total: id.length }),
      }),
      refund: proposal({ description: 'Asks', input: z.object({ amount: z.number() }), max: 1 }),
    },
    until: (output, { toolCalls }) => {
      expectTypeOf(output.words).toEqualTypeOf<number>();
      expectTypeOf(
        toolCalls.filter((call) => call.name === 'refund').map((call) => call.input),
      ).toEqualTypeOf<{ amount: number }[]>();
      expectTypeOf(toolCalls.filter((call) => call.name === 'find').map((call) => call.output)).toEqualTypeOf<
        { total: number }[]
      >();
      return { pass: true };
    },
    offline: async ({ id }, { tools }) => {
      expectTypeOf(await tools.find({ id })).toEqualTypeOf<{ total: number }>();
      // @ts-expect-error An amount is a number.
      await tools.refund({ amount: '1' });
      return { kind: 'refund', words: '' };
    },
  });
  // @ts-expect-error A step is never a tool.
  agent({ ...base, tools: { byRule } });
});

test("a tool that reads the agent's input fits only an agent that has it", () => {
  const own = tool({
    description: 'Reads',
    input: z.object({}),
    run: (_args, { input }: ToolContext<{ id: string }>) => input.id,
  });
  const files = fileTools({ root: (input: { folder: string }) => input.folder });
  agent({ ...base, tools: { own } });
  agent({ ...base, tools: fileTools({ root: '.', writable: ['src'] }) });
  agent({ ...base, tools: fileTools({ root: (_input, { deps }) => JSON.stringify(deps) }) });
  agent({ ...base, tools: mcpTools({ server: { command: 'shop' }, allow: { stock: 'read' } }) });
  agent({ ...base, input: z.object({ folder: z.string() }), tools: files });
  // @ts-expect-error A ticket has no folder.
  agent({ ...base, tools: files });
  expectTypeOf(files).not.toHaveProperty('write_file');
  expectTypeOf(fileTools({ root: '.', writable: ['src'] })).toHaveProperty('write_file');
});

test('the official MCP client fits, and only allowed names exist', () => {
  const tools = mcpTools({ client: new Client({ name: 'n', version: '1' }), allow: { search: 'read' } });
  expectTypeOf<keyof typeof tools>().toEqualTypeOf<'search'>();
  agent({ ...base, tools: { ...tools, ...fileTools({ root: '.' }) } });
});

test('code, llm and agent can stand in for each other', () => {
  const machine = setup({ actors: { triage: byRule } }).createMachine({});
  machine.provide({ actors: { triage: llm(base) } });
  machine.provide({ actors: { triage: agent({ ...base, tools: {} }) } });
  // @ts-expect-error Its output is another.
  machine.provide({ actors: { triage: llm({ ...base, output: Ticket }) } });
});

test('a judge gives its verdicts', () => {
  const review = judge({ input: Ticket, model: 'm', criteria: ['It is polite'] });
  expectTypeOf<OutputFrom<typeof review>>().toEqualTypeOf<Judgement>();
});

test("a handoff's draft may hold null where the handoff may not", () => {
  const Lead = handoff({ name: z.string(), note: z.string().optional() });
  expectTypeOf<z.infer<typeof Lead>>().toEqualTypeOf<{ name: string; note?: string | undefined }>();
  expectTypeOf<z.infer<typeof Lead.draft>>().toEqualTypeOf<{
    name: string | null;
    note?: string | undefined;
  }>();
});
