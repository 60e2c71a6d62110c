// The keelson.config of the servers in payable.ts. Its model writes what it bills to a file that no engine can touch.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const { usd, timezone } = JSON.parse(process.env.SPEND);
const report = (fields, message) =>
  appendFileSync('complaints.jsonl', `${JSON.stringify({ ...fields, message })}\n`);

async function call({ model, messages, maxTokens }, { call: { runId, tenant } }) {
  const { output, ...invoice } = JSON.parse(
    /<document>(.*)<\/document>/s.exec(messages[0].content[0].text)[1],
  );
  const tokens = { input: 0, output: Math.min(output, maxTokens), cacheRead: 0, cacheWrite: 0 };
  appendFileSync(
    'billed.jsonl',
    `${JSON.stringify({ runId, tenant, tokens: tokens.output, at: Date.now() })}\n`,
  );
  await sleep(Math.random() * 40);
  return {
    type: 'answer',
    model,
    content: [{ type: 'text', text: JSON.stringify(invoice) }],
    stop: 'end',
    tokens,
  };
}

export default {
  lease: '1500ms',
  model: { call },
  // A token costs a hundredth of a cent.
  prices: { 'claude-haiku-5-5': { input: 0, output: 100 } },
  spend: [{ usd, per: 'day', by: 'tenant', timezone }],
  deps: { purchasingFile: 'purchasing.json' },
  logger: { info() {}, warn: report, error: report },
};
