import type Anthropic from '@anthropic-ai/sdk';
import { messageOf } from '../../core/errors.ts';
import { type ModelBatches, type ModelFailure, type ModelResult, NO_TOKENS } from '../../core/model.ts';
import { failureType, fieldsOf, toFailure } from './failures.ts';
import { toAnswer, toParams } from './messages.ts';

/** A client, and what must not appear in its errors. */
export type Connection = {
  readonly client: Pick<Anthropic, 'messages'>;
  readonly secrets: readonly string[];
};

/** A gateway, or the connection, may have given up on a batch that the API went on to make. */
function mayBeMade({ type, status, message }: ModelFailure): boolean {
  if (status !== undefined) return status === 408 || (status >= 500 && status !== 529);
  return type === 'unavailable' && !/ECONNREFUSED|ENOTFOUND|EAI_AGAIN/.test(message);
}

/** The Message Batches API. */
export function messageBatches(connect: () => Promise<Connection>, stall: number): ModelBatches {
  const limits = { maxRetries: 0, timeout: stall, streamIdleTimeout: stall };
  return {
    async submit(calls, signal) {
      const { client, secrets } = await connect();
      const requests = calls.map(({ id, request }) => ({ custom_id: id, params: toParams(request) }));
      try {
        const { id } = await client.messages.batches.create({ requests }, { signal, ...limits });
        return { type: 'submitted', id };
      } catch (error) {
        const failure = toFailure(error, false, secrets);
        return mayBeMade(failure) ? { ...failure, tokens: undefined } : failure;
      }
    },
    async results(id, signal) {
      const { batches } = (await connect()).client.messages;
      const batch = await batches.retrieve(id, null, { signal, ...limits }).catch((error: unknown) => {
        if (fieldsOf(error).status !== 404) throw error;
      });
      if (batch && batch.processing_status !== 'ended') return 'pending';
      if (!batch?.results_url || batch.archived_at) return 'gone';
      return (async function* () {
        let left = Object.values(batch.request_counts).reduce((sum: number, count: number) => sum + count, 0);
        for await (const item of await batches.results(id, undefined, { signal, ...limits })) {
          left--;
          yield { id: item.custom_id, result: readable(item.result) };
        }
        // A call that seemed to be missing would be submitted again.
        if (left > 0) throw new Error(`The results of batch ${id} broke off.`);
      })();
    },
    async *list(signal) {
      const { batches } = (await connect()).client.messages;
      for await (const batch of batches.list({ limit: 100 }, { signal, ...limits }))
        yield { id: batch.id, createdAt: Date.parse(batch.created_at) };
    },
  };
}

/** One answer that cannot be stored must not keep the rest of its batch from being read. */
function readable(result: Anthropic.Messages.MessageBatchResult): ModelResult {
  try {
    return toResult(result);
  } catch (error) {
    return { type: 'unavailable', message: `Its answer cannot be read: ${messageOf(error)}` };
  }
}

/** Only an answer is billed. */
function toResult(result: Anthropic.Messages.MessageBatchResult): ModelResult {
  if (result.type === 'succeeded') return toAnswer(result.message);
  const free = { code: result.type, tokens: NO_TOKENS };
  if (result.type === 'expired')
    return { type: 'unavailable', message: 'Its batch expired before it was answered.', ...free };
  if (result.type !== 'errored')
    return { type: 'rejected', message: 'Its batch was cancelled at the provider.', ...free };
  const { error, request_id } = result.error;
  return {
    type: failureType(error.type),
    message: `It failed in its batch: ${error.message}`,
    ...free,
    code: error.type,
    requestId: request_id ?? undefined,
  };
}
