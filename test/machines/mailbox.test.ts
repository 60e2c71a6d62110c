import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { listMailbox, readMessage } from '../../machines/morning-mail/mailbox.ts';

async function textOf(html) {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(
    join(folder, 'a.eml'),
    `From: a@example.com\nContent-Type: text/html; charset=utf-8\n\n${html}`,
  );
  const [id] = (await listMailbox(folder)).keys();
  return (await readMessage(folder, id)).text;
}

test.each([
  ['Your payment&nbsp;failed', 'Your payment failed'],
  ['payment&#160; \n <b>fail</b>ed', 'payment failed'],
  ['R&amp;D owes &euro;5 &lt; &#x36;', 'R&D owes €5 < 6'],
  ['<h1>Security alert</h1>', 'Security alert'],
  ['<a href="https://example.com/?a>b">payment</a> failed<img alt="logo" src="x">', 'payment failed'],
  ['<table><tr><td>12</td><td>50</td></tr><tr><td>3</td></tr></table>', '12 50\n\n3'],
  [
    '<title>urgent</title><style>p { urgent: 1 }</style><!-- a > urgent --><script>urgent</script>Hello',
    'Hello',
  ],
])('HTML-only mail %j reads %j', async (html, text) => {
  expect(await textOf(html)).toBe(text);
});

test('HTML that is nested without end is cut, and does not crash', async () => {
  expect(await textOf(`Hello${'<div>'.repeat(20_000)}`)).toBe('Hello\n...');
});
