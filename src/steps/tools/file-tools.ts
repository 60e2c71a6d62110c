import { realpath, stat } from 'node:fs/promises';
import { z, type ZodType } from 'zod';
import { messageOf } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';
import { badOption } from '../options.ts';
import { edit, list, type Listing, type Matches, read, remove, search, write } from './file-actions.ts';
import { readSetting, type Setting } from './setting.ts';
import { type Tool, tool, type ToolContext } from './tool.ts';
import { namesOf, type Workspace } from './workspace.ts';

export type FileToolsOptions<StepInput> = {
  /** The folder that the agent can see. */
  readonly root: Setting<string, StepInput>;
  /** The files and folders in it that the agent may change; `*` and `**` work. Without it, no tool writes. */
  readonly writable?: Setting<readonly string[], StepInput>;
  /** Exceptions to `writable`, in any letter case. `.git` always is one. */
  readonly protect?: Setting<readonly string[], StepInput>;
};

const path = z.string().describe('Relative to the workspace, with / between its parts.');
const List = z.object({ path: path.default('.') });
const Read = z.object({ path, line: z.int().min(1).default(1).describe('The line to start from.') });
const Search = z.object({ query: z.string().min(1), path: path.default('.') });
const Write = z.object({ path, content: z.string() });
const Edit = z.object({ path, find: z.string().min(1), replace: z.string() });
const Delete = z.object({ path });

type ReadTools<StepInput> = {
  readonly list_files: Tool<typeof List, Listing, StepInput>;
  readonly read_file: Tool<typeof Read, string, StepInput>;
  readonly search_files: Tool<typeof Search, Matches, StepInput>;
};

type WriteTools<StepInput> = {
  readonly write_file: Tool<typeof Write, string, StepInput>;
  readonly edit_file: Tool<typeof Edit, string, StepInput>;
  readonly delete_file: Tool<typeof Delete, string, StepInput>;
};

type FileTools<StepInput> = ReadTools<StepInput> & WriteTools<StepInput>;

/**
 * Tools to list, read and search the files of one folder and, with `writable`, to change some of them.
 *
 * @example
 * ```ts
 * import { fileTools } from 'keelson';
 *
 * // An agent with these tools must say `allowWrites: true`.
 * const tools = fileTools({
 *   root: 'checkout',
 *   writable: ['src'],
 *   protect: ['src/generated'],
 * });
 * ```
 */
export function fileTools<StepInput = unknown>(
  options: FileToolsOptions<StepInput> & { readonly writable: Setting<readonly string[], StepInput> },
): FileTools<NoInfer<StepInput>>;
export function fileTools<StepInput = unknown>(
  options: FileToolsOptions<StepInput>,
): ReadTools<NoInfer<StepInput>>;
export function fileTools<StepInput>(
  options: FileToolsOptions<StepInput>,
): ReadTools<StepInput> & Partial<WriteTools<StepInput>> {
  checkOptions('fileTools()', options, { root: true, writable: true, protect: true });
  if (typeof options.root !== 'function') checkRoot(options.root);
  for (const name of ['writable', 'protect'] as const) {
    if (typeof options[name] !== 'function') checkPaths(name, options[name] ?? []);
  }

  function fileTool<Args extends ZodType<{ path: string }>, Output>(
    access: 'read' | 'write',
    description: string,
    input: Args,
    act: (workspace: Workspace, args: z.output<Args>, signal: AbortSignal) => Promise<Output>,
  ): Tool<Args, Output, StepInput> {
    const made = tool<Args, Output, StepInput>({
      description,
      input,
      writes: access === 'write',
      run: async (args, ctx) =>
        act(await open(options, ctx), args, ctx.signal).catch((error) => explain(error, args.path)),
    });
    return {
      ...made,
      // Opening it here fails the step on a wrong setting, before any call is paid for.
      async describe(ctx) {
        const { writable } = await open(options, ctx);
        const scope = access === 'write' ? ` Only these paths are writable: ${writable.join(', ')}.` : '';
        return { ...(await made.describe(ctx)), description: description + scope };
      },
    };
  }

  const reading = {
    list_files: fileTool('read', 'Lists the files under a folder, at any depth.', List, (workspace, args) =>
      list(workspace, args.path),
    ),
    read_file: fileTool('read', 'Reads a text file. A long one comes in pages.', Read, (workspace, args) =>
      read(workspace, args.path, args.line),
    ),
    search_files: fileTool(
      'read',
      'Finds the lines that hold a piece of text, in any letter case. It is not a pattern.',
      Search,
      (workspace, args, signal) => search(workspace, args.path, args.query, signal),
    ),
  };
  if (options.writable === undefined) return reading;
  return {
    ...reading,
    write_file: fileTool('write', 'Creates a file, or replaces all of it.', Write, (workspace, args) =>
      write(workspace, args.path, args.content),
    ),
    edit_file: fileTool(
      'write',
      'Replaces a piece of text that occurs exactly once in a file.',
      Edit,
      (workspace, args) => edit(workspace, args.path, args.find, args.replace),
    ),
    delete_file: fileTool('write', 'Deletes a file.', Delete, (workspace, args) =>
      remove(workspace, args.path),
    ),
  };
}

async function open<StepInput>(
  options: FileToolsOptions<StepInput>,
  ctx: ToolContext<StepInput>,
): Promise<Workspace> {
  const root = checkRoot(await readSetting(options.root, ctx));
  const found = await stat(root).catch(() => undefined);
  if (!found?.isDirectory()) throw badOption('fileTools', `root is ${root}, which is not a folder.`);
  return {
    root: await realpath(root),
    writable: checkPaths('writable', await readSetting(options.writable ?? [], ctx)),
    protect: checkPaths('protect', await readSetting(options.protect ?? [], ctx)),
  };
}

function checkRoot(root: unknown): string {
  if (typeof root === 'string' && root !== '') return root;
  throw badOption('fileTools', `root must be the path of a folder, not ${JSON.stringify(root)}.`);
}

/** A pattern that silently matched nothing would protect nothing, so syntax that is not understood is refused. */
function checkPaths(name: string, paths: unknown): readonly string[] {
  if (!Array.isArray(paths) || !paths.every((each) => typeof each === 'string' && each !== '')) {
    throw badOption('fileTools', `${name} must be a list of paths, such as ['src'].`);
  }
  for (const each of paths) {
    try {
      namesOf(each);
    } catch (error) {
      throw badOption('fileTools', `${name}: ${messageOf(error)}`);
    }
    if (/^!|[{}?]/.test(each))
      throw badOption('fileTools', `${name}: "${each}" may use * and **, but not !, ? or { }.`);
  }
  return paths;
}

/** Node's messages hold the absolute path, which the model has no use for. */
function explain(error: NodeJS.ErrnoException, given: string): never {
  if (!error.syscall) throw error;
  throw new Error(
    error.code === 'ENOENT' ? `${given} does not exist.` : `${given}: ${error.message.split(',')[0]}.`,
  );
}
