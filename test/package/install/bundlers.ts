import { readFileSync } from 'node:fs';
import { expect } from 'vitest';

export const PAGE = readFileSync('docs/bundlers.md', 'utf8');
export const TOKEN = 'a-long-secret-for-the-install-checks';

/** Writes the page's files that match, for a machine with no API key. */
export function writeExamples(project, names) {
  const blocks = [...PAGE.matchAll(/^```ts fragment\n(\/\/ (.+)\n[^]*?)^```$/gm)];
  for (const [, text, file] of blocks.filter(([, , name]) => names.test(name))) {
    project.write(file, text.replace("worker: 'none'", "worker: 'none', offline: true"));
  }
}

/** Opens the studio as a browser would, from the URL without its slash. */
export async function expectStudio(url) {
  const response = await fetch(url);
  const page = await response.text();
  const script = /<script [^>]*src="([^"]+)"/.exec(page)?.[1];
  expect(script, page).toBeDefined();
  expect((await fetch(new URL(script, response.url))).headers.get('content-type')).toContain('javascript');
}

/** Tries all that is mounted at /flows, and takes a run that is started at `startAt` through its approval. */
export async function expectMounted(origin, ticket, startAt?: string) {
  async function call(path, json?) {
    const response = await fetch(origin + path, {
      headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' },
      ...(json && { method: 'POST', body: JSON.stringify(json) }),
    });
    const text = await response.text();
    expect(response.ok, `${path}: ${response.status} ${text}`).toBe(true);
    return response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : text;
  }
  await expectStudio(`${origin}/flows`);
  expect((await call('/flows/openapi.json')).servers).toEqual([{ url: '/flows' }]);
  expect(await call('/flows/v1/workflows/refund/diagram')).toMatch(/<svg[^]*reviewing/);

  const input = { id: ticket, text: 'Please refund 45 dollars' };
  const { id } = await (startAt ? call(startAt, input) : call('/flows/v1/workflows/refund/runs', { input }));
  const run = () => call(`/flows/v1/runs/${id}`);
  const patiently = { timeout: 60_000 };
  await expect.poll(run, patiently).toMatchObject({ state: 'reviewing', waitingFor: [{ type: 'approval' }] });
  await call(`/flows/v1/approvals/${(await run()).waitingFor[0].id}`, { decision: 'approve' });
  await expect.poll(run, patiently).toMatchObject({ state: 'paid', outcome: 'verified' });
}
