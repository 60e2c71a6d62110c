import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { isKeelsonError, KeelsonError } from '../../core/errors.ts';
import { suggest } from '../../core/suggest.ts';
import type { Workflow } from '../../core/workflow.ts';
import { isMachine, isWorkflow, toWorkflow } from '../../workflow/define.ts';
import { refuseZod3 } from '../../workflow/zod-version.ts';
import { loadError } from './errors.ts';
import { workflowFiles } from './files.ts';
import { importDefault } from './modules.ts';

export type Loaded = { readonly workflow: Workflow; readonly file: string };

/** Every workflow in a file or a folder. There is at least one, and all files load, or else it throws. */
export async function loadWorkflows(path: string): Promise<Loaded[]> {
  const { loaded, errors } = await loadEach(path);
  if (errors[0]) throw errors[0];
  if (loaded.length > 0) return loaded;
  throw new KeelsonError(
    'load_failed',
    `${path} holds no workflow. A workflow file ends in \`export default workflow({ … })\`, and a folder's subfolders are not searched.`,
  );
}

/** One workflow by its name. A broken file beside it is no obstacle. */
export async function loadNamed(path: string, name: string): Promise<Loaded> {
  const { loaded, errors } = await loadEach(path);
  const found = loaded.find(({ workflow }) => workflow.name === name);
  if (found) return found;
  if (errors[0]) throw errors[0];
  throw new KeelsonError(
    'workflow_not_found',
    `There is no workflow "${name}" in ${path}. ${suggest(name, namesOf(loaded))} If it lies elsewhere, add --machines <path>.`,
  );
}

/** The one workflow that `target` means: a file, a folder with one in it, or the name of one in `machines`. */
export async function loadOne(target: string, machines: string): Promise<Loaded> {
  const isName = /^[^./\\]+$/.test(target) && existsSync(machines) && !holdsWorkflowFiles(target);
  if (isName) return loadNamed(machines, target);
  const loaded = await loadWorkflows(target);
  if (loaded[0] && loaded.length === 1) return loaded[0];
  throw new KeelsonError(
    'invalid_request',
    `${target} holds ${loaded.length} workflows. Give one file: ${loaded.map(({ file }) => file).join(', ')}.`,
  );
}

function holdsWorkflowFiles(path: string): boolean {
  return existsSync(path) && workflowFiles(path).length > 0;
}

function namesOf(loaded: readonly Loaded[]): string[] {
  return loaded.map(({ workflow }) => workflow.name);
}

async function loadEach(path: string): Promise<{ loaded: Loaded[]; errors: KeelsonError[] }> {
  const loaded: Loaded[] = [];
  const errors: KeelsonError[] = [];
  const seen = new Set<unknown>();
  for (const file of workflowFiles(path)) {
    try {
      const exported = await importDefault(file);
      if (seen.has(exported) || !(isWorkflow(exported) || isMachine(exported))) continue;
      seen.add(exported);
      loaded.push({ workflow: adopt(() => toWorkflow(exported, basename(file).split('.')[0]), file), file });
    } catch (error) {
      if (!isKeelsonError(error)) throw error;
      errors.push(error);
    }
  }
  for (const { workflow, file } of loaded) {
    const first = loaded.find((other) => other.workflow.name === workflow.name);
    if (first && first.file !== file) {
      throw new KeelsonError(
        'invalid_workflow',
        `${first.file} and ${file} both define the workflow "${workflow.name}". Rename one.`,
      );
    }
  }
  return { loaded, errors };
}

function adopt(make: () => Workflow, file: string): Workflow {
  try {
    const workflow = make();
    refuseZod3(workflow);
    return workflow;
  } catch (error) {
    throw loadError(error, file);
  }
}
