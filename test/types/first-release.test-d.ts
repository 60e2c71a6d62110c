import type Anthropic from '@anthropic-ai/sdk';
import { expectTypeOf, test } from 'vitest';
import {
  anthropic,
  type ApprovalFilter,
  type DiskStore,
  type Page,
  type RunFilter,
  sqlite,
  type Store,
  type StoredApproval,
  type StoredSummary,
} from 'keelson';

declare const sdk: Anthropic;
declare const store: Store;

test("a client written in place gets the SDK's types for its parameters", () => {
  anthropic({
    client: {
      messages: {
        stream(params, options) {
          expectTypeOf(params.max_tokens).toEqualTypeOf<number>();
          return sdk.messages.stream({ ...params, metadata: { user_id: 'ada' } }, options);
        },
      },
    },
  });
});

test('a client may be of any version of the SDK', () => {
  anthropic({ client: sdk });
  anthropic({ client: { messages: { stream: (params: { other: true }) => params } } });
  // @ts-expect-error It is no function.
  anthropic({ client: { messages: { stream: true } } });
});

test('a DiskStore needs only fsyncs', () => {
  expectTypeOf({ ...store, fsyncs: async () => true }).toExtend<DiskStore>();
  expectTypeOf(sqlite(':memory:')).toExtend<DiskStore>();
});

test('what a store lists can be named', () => {
  const runs = (filter: RunFilter): Promise<Page<StoredSummary>> => store.runs(filter);
  const approvals = (filter: ApprovalFilter): Promise<Page<StoredApproval>> => store.approvals(filter);
  expectTypeOf({ ...store, runs, approvals }).toExtend<Store>();
});
