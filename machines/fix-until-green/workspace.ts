import { existsSync } from 'node:fs';
import { cp, mkdir, readdir, rm, symlink } from 'node:fs/promises';
import { dirname, join, posix, resolve } from 'node:path';
import type { StepContext, Verdict } from 'keelson';
import { settings } from '../support/settings.ts';
import { type Finished, runCommand } from './command.ts';

/** `base` is the repository as the run found it, `work` is the agent's, and `trial` is made afresh for each test. */
type Copy = 'base' | 'work' | 'trial';

const OUTPUT_SHOWN = 6000;

export function folderOf({ deps, runId }: StepContext, part: Copy | 'git' | '' = ''): string {
  return resolve(settings(deps).outFolder, 'workspaces', runId, part);
}

async function copy(ctx: StepContext, from: string, name: Copy): Promise<string> {
  const to = folderOf(ctx, name);
  await rm(to, { recursive: true, force: true });
  await mkdir(to, { recursive: true });
  const out = resolve(settings(ctx.deps).outFolder);
  for (const entry of await readdir(from)) {
    const source = resolve(from, entry);
    if (entry === 'node_modules') await symlink(source, join(to, entry), 'junction');
    else if (entry !== '.git' && entry !== '.keelson' && source !== out) {
      await cp(source, join(to, entry), { recursive: true, verbatimSymlinks: true });
    }
  }
  return to;
}

export async function makeWorkspace(ctx: StepContext): Promise<void> {
  const { repository } = settings(ctx.deps);
  if (!existsSync(repository))
    throw new Error(`There is no folder ${repository}. Set deps.repository in keelson.config.ts.`);
  await copy(ctx, await copy(ctx, repository, 'base'), 'work');
}

export async function removeWorkspace(ctx: StepContext): Promise<void> {
  await rm(folderOf(ctx), { recursive: true, force: true });
}

/** Runs the real test command on the original files and the patch, so nothing else that the agent did can count. */
export async function testPatch(ctx: StepContext, patch: string): Promise<Verdict> {
  const cwd = await copy(ctx, folderOf(ctx, 'base'), 'trial');
  if (patch) await applyPatch(ctx, cwd, patch);
  const { ok, stdout, stderr } = await runCommand(settings(ctx.deps).testCommand, {
    cwd,
    signal: ctx.signal,
  });
  return ok
    ? { pass: true }
    : { pass: false, reason: `The tests fail:\n${(stdout + stderr).slice(-OUTPUT_SHOWN)}` };
}

/** The difference between the original and the agent's copy, in these files only. */
export async function makePatch(ctx: StepContext, paths: readonly string[]): Promise<string> {
  const cwd = folderOf(ctx);
  const env = { GIT_DIR: folderOf(ctx, 'git') };
  await rm(env.GIT_DIR, { recursive: true, force: true });
  must(await git(ctx, cwd, ['init', '--bare'], { env }));
  const input = [...new Set(paths.map((path) => posix.normalize(path)))].map((path) => `${path}\0`).join('');
  const trees: string[] = [];
  for (const name of ['base', 'work'] as const) {
    const own = { ...env, GIT_WORK_TREE: folderOf(ctx, name), GIT_INDEX_FILE: join(env.GIT_DIR, name) };
    must(
      await git(ctx, own.GIT_WORK_TREE, ['update-index', '--add', '--remove', '-z', '--stdin'], {
        env: own,
        input,
      }),
    );
    trees.push(must(await git(ctx, cwd, ['write-tree'], { env: own })).trim());
  }
  return must(await git(ctx, cwd, ['diff-tree', '--patch', '--binary', ...trees], { env }));
}

/** Applies all of a patch or none of it. */
export async function applyPatch(ctx: StepContext, folder: string, patch: string): Promise<void> {
  const cwd = resolve(folder);
  // Inside some other repository, git would take the paths as that one's, and skip them in silence.
  must(
    await git(ctx, cwd, ['apply', '--whitespace=nowarn'], {
      env: { GIT_CEILING_DIRECTORIES: dirname(cwd) },
      input: patch,
    }),
  );
}

function git(
  ctx: StepContext,
  cwd: string,
  args: readonly string[],
  more: { env: Record<string, string>; input?: string },
): Promise<Finished> {
  return runCommand(['git', '-c', 'core.autocrlf=false', '-c', 'core.quotePath=false', ...args], {
    cwd,
    signal: ctx.signal,
    ...more,
  });
}

function must({ ok, stdout, stderr }: Finished): string {
  if (!ok) throw new Error(`git failed: ${stderr.trim()}`);
  return stdout;
}
