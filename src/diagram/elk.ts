import { Worker } from 'node:worker_threads';
import type { ELK, ElkNode } from 'elkjs';
import { KeelsonError } from '../core/errors.ts';

/** Given as text, so that it starts the same way from the sources, from the build and under any loader. */
const PROGRAM = `
const { parentPort, workerData } = require('node:worker_threads');
const elk = new (require(workerData))();
parentPort.on('message', ({ id, graph }) =>
  elk.layout(graph).then(
    (placed) => parentPort.postMessage({ id, json: JSON.stringify(placed) }),
    (error) => parentPort.postMessage({ id, problem: String(error) }),
  ),
);`;
/** An idle thread is ended, to give its memory back. */
const IDLE_MS = 60_000;

type Reply = { readonly id: number; readonly json?: string; readonly problem?: string };
type Thread = (graph: ElkNode) => Promise<ElkNode>;

let thread: Thread | undefined;

/** Runs elkjs on a thread of its own, which holds the process open only while it has work. */
export async function runElk(graph: ElkNode): Promise<ElkNode> {
  const file = thread ? undefined : findElk();
  if (file) thread = startThread(file);
  if (thread) return thread(graph);
  // A bundle has elkjs inside it, and no file for a thread to load.
  const { default: Elk } = await import('elkjs/lib/elk.bundled.js');
  // Its declarations describe an ES module, and it is CommonJS.
  return new (Elk as unknown as new () => ELK)().layout(graph);
}

function findElk(): string | undefined {
  try {
    // Taken this way, it is left alone by bundlers, which would make a module's number of the path.
    return process
      .getBuiltinModule('node:module')
      .createRequire(import.meta.url)
      .resolve('elkjs/lib/elk.bundled.js');
  } catch {
    return undefined;
  }
}

function startThread(workerData: string): Thread {
  // elkjs recurses as deep as a chart is long.
  const worker = new Worker(PROGRAM, {
    eval: true,
    workerData,
    execArgv: [],
    resourceLimits: { stackSizeMb: 32 },
  });
  const waiting = new Map<number, (reply: Reply) => void>();
  let count = 0;
  let idle: NodeJS.Timeout | undefined;

  const end = (problem: unknown): void => {
    if (thread === run) thread = undefined;
    for (const [id, answer] of waiting) answer({ id, problem: String(problem) });
    waiting.clear();
    void worker.terminate();
  };
  worker.on('error', end);
  worker.on('exit', () => end('its thread ended'));
  worker.on('message', (reply: Reply) => {
    waiting.get(reply.id)?.(reply);
    waiting.delete(reply.id);
    if (waiting.size > 0) return;
    worker.unref();
    idle = setTimeout(end, IDLE_MS).unref();
  });

  const run: Thread = async (graph) => {
    clearTimeout(idle);
    worker.ref();
    const { json, problem } = await new Promise<Reply>((resolve) => {
      waiting.set(++count, resolve);
      worker.postMessage({ id: count, graph });
    });
    if (json !== undefined) return JSON.parse(json);
    throw new KeelsonError(
      'internal',
      `The diagram could not be laid out: ${problem}. The Mermaid format needs no layout.`,
    );
  };
  return run;
}
