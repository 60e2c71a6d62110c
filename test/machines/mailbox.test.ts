import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { listMailbox, readMessage } from '../../machines/morning-mail/mailbox.ts';

async function textOf(html, type = 'text/html; charset=utf-8') {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'a.eml'), `From: a@example.com\nContent-Type: ${type}\n\n${html}`);
  const [id] = (await listMailbox(folder)).keys();
  return (await readMessage(folder, id)).text;
}

test.each([
  ['Your payment&nbsp;failed', 'Your payment failed'],
  ['payment&#160; \n <b>fail</b>ed', 'payment failed'],
  ['R&amp;D owes &euro;5 &lt; &#x36;', 'R&D owes €5 < 6'],
  ['pay&shy;ment&#8239;fai&#8203;led', 'payment failed'],
  ['$49<sup>99</sup> or $<s>120</s>90, <del>100</del><ins>80</ins>', '$49 99 or $ 120 90, 100 80'],
  ['<dl><dt>10</dt><dd>150</dd></dl><center>5</center>0', '10\n\n150\n\n5\n\n0'],
  ['<html><body>Outside sender </body></html><p>payment failed</p>', 'Outside sender\n\npayment failed'],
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

test('reads HTML beside a plain footer', async () => {
  const parts =
    '--B\nContent-Type: text/html\n\n$49<sup>99</sup>&nbsp;due\n--B\nContent-Type: text/plain\n\nFooter\n--B--\n';
  expect(await textOf(parts, 'multipart/mixed; boundary=B')).toMatch(/^\$49 99 due\s+Footer$/);
});

test('reads past unclosed tags, and refuses a message of which it would lose a part', async () => {
  expect(await textOf(`${'<font><div>'.repeat(700)}Hello`)).toBe('Hello');
  await expect(textOf(`Hello${'<div>'.repeat(20_000)}`)).rejects.toThrow('nested too deeply');
});
