import { type Data, isRecord, toData } from '../core/data.ts';
import { KeelsonError } from '../core/errors.ts';
import {
  type Model,
  type ModelAnswer,
  type ModelFailure,
  type ModelRequest,
  type ModelResult,
  NO_TOKENS,
  type Part,
  type Tokens,
} from '../core/model.ts';

/** One reply of a scripted model. `answer` is sent as JSON, and `text` as it is. */
export type Reply = { readonly tokens?: Partial<Tokens> } & (
  | { readonly answer: unknown }
  | { readonly text: string; readonly stop?: ModelAnswer['stop'] }
  | { readonly toolCalls: readonly { readonly name: string; readonly input: Data }[] }
  | { readonly error: ModelFailure['type']; readonly retryAfter?: number }
);

/** A model that answers from a script, and keeps what it was asked. */
export type ScriptedModel = Model & {
  /** Every request so far, in order. */
  readonly requests: readonly ModelRequest[];
};

const BYTES_A_TOKEN = 4;

/**
 * A model that gives these replies in order, or the reply that a function picks for each request.
 *
 * @example
 * ```ts
 * import type { Workflow } from 'keelson';
 * import { scriptedModel, testRun } from 'keelson/testing';
 * import { expect } from 'vitest';
 *
 * declare const refund: Workflow;
 *
 * const model = scriptedModel([{ error: 'unavailable' }, { answer: { kind: 'refund', amount: 50 } }]);
 * const { run } = await testRun(refund, { input: { text: 'It arrived broken' }, model });
 * expect(run.state).toBe('reviewing');
 * expect(model.requests).toHaveLength(2);
 * ```
 */
export function scriptedModel(
  script: readonly Reply[] | ((request: ModelRequest, call: number) => Reply | Promise<Reply>),
): ScriptedModel {
  if (typeof script !== 'function') script.forEach(checkReply);
  const requests: ModelRequest[] = [];
  return {
    requests,
    async call(request, { onText }): Promise<ModelResult> {
      const call = requests.push(request) - 1;
      const reply =
        typeof script === 'function' ? checkReply(await script(request, call), call) : script[call];
      if (!reply)
        return {
          type: 'rejected',
          message: `The script has no reply for call ${call + 1}.`,
          tokens: NO_TOKENS,
        };
      if ('error' in reply) {
        const { error: type, retryAfter, tokens } = reply;
        return {
          type,
          message: `The scripted model is ${type}.`,
          retryAfter,
          tokens: { ...NO_TOKENS, ...tokens },
        };
      }
      const content = contentOf(reply, call);
      for (const part of content) if (part.type === 'text') onText?.(part.text);
      const stop = 'toolCalls' in reply ? 'toolCalls' : ('stop' in reply && reply.stop) || 'end';
      const used = {
        input: tokensIn([request.system, request.messages]),
        output: Math.min(tokensIn(content), request.maxTokens),
      };
      return {
        type: 'answer',
        model: request.model,
        content,
        stop,
        tokens: { ...NO_TOKENS, ...used, ...reply.tokens },
      };
    },
  };
}

function checkReply(reply: Reply, index: number): Reply {
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_request', `scriptedModel(): reply ${index + 1} ${problem}`);
  };
  if (!isRecord(reply) || !['answer', 'text', 'toolCalls', 'error'].some((key) => key in reply)) {
    refuse("needs answer, text, toolCalls or error, as in { answer: { kind: 'refund' } }.");
  }
  if ('error' in reply && !['unavailable', 'rejected'].includes(reply.error)) {
    refuse(`has the error ${JSON.stringify(reply.error)}. Use 'unavailable' or 'rejected'.`);
  }
  return reply;
}

function contentOf(reply: Exclude<Reply, { error: string }>, call: number): Part[] {
  if ('answer' in reply) return [{ type: 'text', text: JSON.stringify(reply.answer) }];
  if ('text' in reply) return [{ type: 'text', text: reply.text }];
  return reply.toolCalls.map(({ name, input }, index) => ({
    type: 'toolCall',
    id: `call_${call}_${index}`,
    name,
    input: toData(input, 'input'),
  }));
}

function tokensIn(value: unknown): number {
  return Math.ceil(Buffer.byteLength(JSON.stringify(value)) / BYTES_A_TOKEN);
}
