// The same streamed calls through Anthropic's SDK alone. Nothing is checked or stored.
import { Anthropic } from '@anthropic-ai/sdk';
import { CALLS, MAX_TOKENS, MODEL, prompt } from './work.mjs';

const schema = {
  type: 'object',
  properties: { text: { type: 'string' } },
  required: ['text'],
  additionalProperties: false,
};

export async function open() {
  const client = new Anthropic({ maxRetries: 0 });
  return {
    async run(input) {
      let answer = { text: input.draft };
      for (let call = 0; call < CALLS; call++) {
        const stream = client.messages.stream({
          model: MODEL,
          max_tokens: MAX_TOKENS,
          messages: [{ role: 'user', content: [{ type: 'text', text: prompt(answer.text) }] }],
          output_config: { format: { type: 'json_schema', schema } },
        });
        answer = JSON.parse((await stream.finalMessage()).content[0].text);
      }
      return answer;
    },
    close() {},
  };
}
