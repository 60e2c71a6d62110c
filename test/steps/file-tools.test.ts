import {
  chmodSync,
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fileTools } from '../../src/index.ts';

/** A workspace, beside a folder that it must not reach. */
function workspace(files = {}, options = {}) {
  const base = mkdtempSync(join(tmpdir(), 'keelson-files-'));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const root = join(base, 'work');
  const at = (path) => join(root, path);
  const all = {
    'src/sum.js': 'a - b\n',
    'src/sum.test.js': 'near',
    'test/sum.js': 'far',
    '../work-other/note.txt': 'outside',
    ...files,
  };
  for (const [path, content] of Object.entries(all)) {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content);
  }
  const tools = fileTools({
    root: (input) => input.root,
    writable: ['src'],
    protect: ['**/*.test.js'],
    ...options,
  });
  const ctx = { input: { root }, signal: new AbortController().signal };
  const use = (name, args = {}) => tools[name].run(tools[name].input.parse(args), ctx);
  return { at, use, tools, ctx, text: (path) => readFileSync(at(path), 'utf8') };
}

describe('reading', () => {
  test('lists and searches in order, and names what is not text', async () => {
    const { use } = workspace({
      '.git/config': 'a - b',
      'logo.png': Buffer.from([0x89, 0, 0xff]),
      'z.md': 'x\nA - B (.*)',
    });
    expect(await use('list_files')).toEqual({
      files: ['logo.png', 'src/sum.js', 'src/sum.test.js', 'test/sum.js', 'z.md'],
      more: false,
    });
    expect(await use('search_files', { query: 'a - b' })).toEqual({
      matches: [
        { path: 'src/sum.js', line: 1, text: 'a - b' },
        { path: 'z.md', line: 2, text: 'A - B (.*)' },
      ],
      skipped: ['logo.png'],
      more: false,
    });
    expect((await use('search_files', { query: '.*' })).matches).toHaveLength(1);
  });

  test.each([
    ['a BOM', Buffer.from('\uFEFFcafé\nau lait')],
    ['CRLF', Buffer.from('café\r\nau lait')],
    ['UTF-16', Buffer.from('\uFEFFcafé\r\nau lait', 'utf16le')],
  ])('a file with %s reads like a clean one', async (_name, bytes) => {
    const { use } = workspace({ 'menu.txt': bytes });
    expect(await use('read_file', { path: 'menu.txt' })).toBe('café\nau lait');
    expect((await use('search_files', { query: 'CAFÉ' })).matches).toEqual([
      { path: 'menu.txt', line: 1, text: 'café' },
    ]);
  });

  test('a search finds text with no-break spaces and decomposed accents', async () => {
    const { use } = workspace({ 'menu.txt': 'cafe\u0301\u00A0au lait' });
    expect((await use('search_files', { query: 'café au' })).matches).toHaveLength(1);
  });

  test('a long file comes in pages that add up to it', async () => {
    const whole = Array.from({ length: 6000 }, (_, index) => `line ${index}`).join('\n');
    const { use } = workspace({ 'long.txt': whole });
    const [, page, line] = /^([^]*)\n\[There is more. Read on from line (\d+) of 6000.\]$/.exec(
      await use('read_file', { path: 'long.txt' }),
    )!;
    expect(`${page}\n${await use('read_file', { path: 'long.txt', line: Number(line) })}`).toBe(whole);
    expect(await use('search_files', { query: 'line' })).toMatchObject({
      more: true,
      matches: { length: 50 },
    });
  });

  test('stays inside the root', async () => {
    const { at, use } = workspace();
    symlinkSync(at('../work-other'), at('out'));
    symlinkSync(at('src/sum.js'), at('alias.js'));
    for (const path of ['../work-other/note.txt', at('../work-other/note.txt'), 'out/note.txt']) {
      await expect(use('read_file', { path })).rejects.toThrow(/not allowed|leaves the workspace/);
    }
    await expect(use('list_files', { path: 'out' })).rejects.toThrow('leaves the workspace');
    expect((await use('search_files', { query: 'outside' })).matches).toEqual([]);
    expect(await use('read_file', { path: 'alias.js' })).toBe('a - b\n');
  });

  test('errors name the path as the model gave it', async () => {
    const { use } = workspace();
    await expect(use('read_file', { path: 'nope.txt' })).rejects.toThrow(/^nope.txt does not exist\.$/);
    await expect(use('read_file', { path: 'src' })).rejects.toThrow(/^src is not a file\.$/);
  });
});

describe('writing', () => {
  test('creates, edits and deletes, keeping the mode, the BOM and the line endings', async () => {
    const { at, use, text } = workspace({ 'src/run.sh': '\uFEFFone\r\ntwo\r\n' });
    chmodSync(at('src/run.sh'), 0o700);
    await use('write_file', { path: './src/deep/new.js', content: 'new' });
    await use('edit_file', { path: 'src/run.sh', find: 'one\ntwo', replace: '$&\n2' });
    await use('delete_file', { path: 'src/sum.js' });
    expect([text('src/deep/new.js'), text('src/run.sh')]).toEqual(['new', '\uFEFF$&\r\n2\r\n']);
    expect(statSync(at('src/run.sh')).mode & 0o777).toBe(0o700);
    expect(readdirSync(at('src')).sort()).toEqual(['deep', 'run.sh', 'sum.test.js']);
  });

  test('an edit needs exactly one match, and made twice it adds its text once', async () => {
    const { use, text } = workspace();
    await expect(use('edit_file', { path: 'src/sum.js', find: ' ', replace: '' })).rejects.toThrow(
      'occurs 2 times',
    );
    await expect(use('edit_file', { path: 'src/sum.js', find: 'c', replace: '' })).rejects.toThrow(
      'occurs 0 times',
    );
    const append = { path: 'src/sum.js', find: 'a - b', replace: 'a - b + c' };
    await use('edit_file', append);
    await use('edit_file', append);
    expect(text('src/sum.js')).toBe('a - b + c\n');
  });

  test.each([
    'test/sum.js',
    'src/../test/sum.js',
    'src\\..\\test\\sum.js',
    '../work-other/note.txt',
    'src-other/x.js',
    'SRC/sum.js',
    'src/sum.test.js',
    'src//./sum.test.js/',
    'src/SUM.Test.JS',
    'src/sum.teſt.js',
    'src/sum.test.js.',
    'src/sum.test.js::$DATA',
    'src/sum.test\u200C.js',
    'src/deep/new.test.js',
    'src/.GIT/hooks/pre-commit',
    'src/to-folder/sum.js',
    'src/to-file.js',
    'src/to-nothing.js',
    '',
  ])('%j cannot be changed', async (path) => {
    const { at, use, text } = workspace();
    symlinkSync(at('test'), at('src/to-folder'));
    symlinkSync(at('test/sum.js'), at('src/to-file.js'));
    symlinkSync(at('test/new.js'), at('src/to-nothing.js'));
    for (const name of ['write_file', 'edit_file', 'delete_file']) {
      await expect(use(name, { path, content: 'x', find: 'ar', replace: 'x' })).rejects.toThrow(
        /not allowed|may not be changed/,
      );
    }
    expect(['test/sum.js', 'src/sum.test.js', '../work-other/note.txt'].map(text)).toEqual([
      'far',
      'near',
      'outside',
    ]);
    expect(existsSync(at('test/new.js'))).toBe(false);
  });

  test('takes no absolute path, even to a writable file', async () => {
    const { at, use } = workspace();
    await expect(use('write_file', { path: at('src/sum.js'), content: 'x' })).rejects.toThrow('not allowed');
  });

  test("leaves a hard link's other name as it was", async () => {
    const { at, use, text } = workspace();
    linkSync(at('test/sum.js'), at('src/hard.js'));
    await use('write_file', { path: 'src/hard.js', content: 'x' });
    expect([text('src/hard.js'), text('test/sum.js')]).toEqual(['x', 'far']);
  });
});

describe('settings', () => {
  test('without writable, no tool writes', () => {
    expect(Object.values(fileTools({ root: '.' })).map(({ access }) => access)).toEqual([
      'read',
      'read',
      'read',
    ]);
  });

  test.each([
    { root: '' },
    { writable: 'src' },
    { writable: ['../x'] },
    { protect: ['/test'] },
    { protect: ['*.{js,ts}'] },
  ])('%o is refused', (options) => {
    expect(() => fileTools({ root: '.', ...options })).toThrow(
      expect.objectContaining({ code: 'invalid_workflow' }),
    );
  });

  test('a root that is no folder is found when the agent begins', async () => {
    const { tools, ctx, at } = workspace();
    await expect(tools.read_file.describe({ ...ctx, input: { root: at('nope') } })).rejects.toThrow(
      'not a folder',
    );
  });
});
