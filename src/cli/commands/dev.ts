import { setTimeout as sleep } from 'node:timers/promises';
import { serve, type Serving } from '../../../server/serve.ts';
import { refusalsOf } from '../../check/refusals.ts';
import type { Engine } from '../../core/engine.ts';
import { isKeelsonError, messageOf } from '../../core/errors.ts';
import type { Workflow } from '../../core/workflow.ts';
import { EXIT } from '../exit-status.ts';
import { loadConfig } from '../load/config.ts';
import { workflowFiles } from '../load/files.ts';
import { Sources } from '../load/reload.ts';
import { type Loaded, loadWorkflows } from '../load/workflows.ts';
import { missingKey } from '../model-key.ts';
import { commandLine } from '../next.ts';
import { openEngine } from '../open-engine.ts';
import { lineLogger } from '../print/logger.ts';
import { field, labelled } from '../print/table.ts';
import { count, type Line, styled } from '../print/text.ts';
import { trialOf } from '../sample.ts';
import { listenOptions, type ServerOptions } from '../service.ts';
import { quote } from '../shell.ts';
import type { Terminal } from '../terminal.ts';

const POLL_MS = 250;

type Opened = { readonly engine: Engine; readonly loaded: readonly Loaded[]; readonly keyless: boolean };

export async function dev(terminal: Terminal, path: string, options: ServerOptions): Promise<number> {
  const listening = listenOptions(options);
  // A path that is not there is a mistake in the command, which no save would mend.
  workflowFiles(path);
  const log = lineLogger(terminal, 'info');
  terminal.host.stayUp?.(log);
  const sources = new Sources(path);
  /** The workflows of the latest save, if its files could be read. */
  let saved: readonly Workflow[] = [];
  const refused = (): Workflow[] => saved.filter((workflow) => refusalsOf(workflow).length > 0);
  const load = (): Promise<Opened | Error> =>
    sources
      .fresh(async () => {
        saved = [];
        const loaded = await loadWorkflows(path);
        saved = loaded.map(({ workflow }) => workflow);
        return open(terminal, loaded, options);
      })
      .catch((error: unknown) => (error instanceof Error ? error : new Error(messageOf(error))));

  const first = await load();
  if (isKeelsonError(first) && first.code.startsWith('store_')) throw first;
  let current = first instanceof Error ? undefined : first;
  const stopping = terminal.host.interruption();
  const closing: Promise<void>[] = [];
  const close = (opened: Opened | undefined): void => {
    const closed = opened?.engine.close({ grace: options.grace });
    if (closed) closing.push(closed.catch((error: unknown) => log.error({}, messageOf(error))));
  };
  let server: Serving | undefined;
  try {
    const engine = first instanceof Error ? first : first.engine;
    server = await serve({ ...listening, engine, logger: lineLogger(terminal, 'warn') });
    if (first instanceof Error) server.swap(first, refused());
    const { url } = server;
    const welcome = (opened: Opened): Line[] =>
      greeting(terminal, opened, url, options, listening.tokens?.length === 0);
    const workflows = current?.loaded.map(({ workflow }) => workflow.name) ?? [];
    terminal.result({ url, workflows, offline: current?.engine.offline ?? false }, () => [
      [styled('bold', 'Keelson'), ' is serving its studio and API at ', styled('cyan', url)],
      ...(current ? welcome(current) : []),
    ]);
    if (first instanceof Error) log.error({}, `${first.message}\nNothing is served until a save mends it.`);
    if (terminal.json && current?.keyless) log.warn({}, KEYLESS);

    while (await sleep(POLL_MS, true, { signal: stopping }).catch(() => false)) {
      if (!sources.changed) continue;
      const next = await load();
      if (next instanceof Error) {
        server.swap(next, refused());
        log.error({}, `${next.message}${current ? '\nThe workflows from before are still served.' : ''}`);
        continue;
      }
      server.swap(next.engine);
      log.info({}, `Reloaded ${count(next.loaded.length, 'workflow')}`);
      if (!current) terminal.print(welcome(next));
      else if (next.keyless && !current.keyless) log.warn({}, KEYLESS);
      close(current);
      current = next;
    }
  } finally {
    await server?.close();
    close(current);
    await Promise.all(closing);
  }
  return EXIT.ok;
}

const KEYLESS =
  'ANTHROPIC_API_KEY is not set, so runs are offline: each model step answers with its own offline function.';

async function open(terminal: Terminal, loaded: readonly Loaded[], options: ServerOptions): Promise<Opened> {
  const workflows = loaded.map(({ workflow }) => workflow);
  const given = await loadConfig();
  const asked = options.offline ?? given.offline ?? false;
  const keyless = !asked && workflows.some((workflow) => missingKey(workflow, given));
  const config = { logger: lineLogger(terminal, 'info'), ...given, offline: asked || keyless };
  return { engine: await openEngine({ db: options.db, worker: 'all', workflows, config }), loaded, keyless };
}

function greeting(
  terminal: Terminal,
  opened: Opened,
  url: string,
  { db }: ServerOptions,
  isOpen: boolean,
): Line[] {
  const { engine, loaded, keyless } = opened;
  const { width } = terminal;
  const mode = keyless ? KEYLESS : 'Each model step answers with its own offline function.';
  const lines = [
    '',
    ...field('Workflows', [loaded.map(({ workflow }) => workflow.name).join(', ')], width),
    ...field('Offline', engine.offline ? [styled('yellow', mode)] : [], width),
  ];
  const trial = trialOf(loaded, engine.offline);
  if (!trial)
    return [...lines, ...field('Try', ['Give a workflow `samples`, and a line to try appears here.'], width)];

  const { file, workflow, input } = trial;
  const words = [
    ...(engine.offline ? ['--offline'] : []),
    ...(input === undefined ? [] : ['--input', JSON.stringify(input)]),
  ];
  const endpoint = `${url}/v1/workflows/${encodeURIComponent(workflow.name)}/runs?wait=30`;
  const curl = `curl ${quote(endpoint)} -H ${quote('Content-Type: application/json')} -d ${quote(JSON.stringify({ input }))}`;
  return [
    ...lines,
    '',
    ...labelled('Try', [
      [styled('cyan', commandLine(terminal, { db, machines: file })('run', file, ...words))],
    ]),
    ...(isOpen ? labelled('or', [[styled('cyan', curl)]]) : []),
    '',
  ];
}
