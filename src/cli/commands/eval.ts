import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { field } from '../../core/data.ts';
import { isKeelsonError, KeelsonError } from '../../core/errors.ts';
import { isEvaluation } from '../../evaluate/evaluation.ts';
import type { Evaluation, EvaluationRunOptions } from '../../evaluate/types.ts';
import { EXIT } from '../exit-status.ts';
import { loadConfig } from '../load/config.ts';
import { importDefault } from '../load/modules.ts';
import { evaluationLines, evaluationMarkdown } from '../print/evaluation.ts';
import { dollars } from '../print/value.ts';
import { report as reportError } from '../program.ts';
import type { Terminal } from '../terminal.ts';
import { writing } from '../writing.ts';

const CACHE = '.keelson/eval-cache';

type Options = Pick<EvaluationRunOptions, 'budget' | 'concurrency' | 'offline'> & {
  readonly model?: string;
  readonly save?: string;
  readonly baseline?: string;
  readonly cache: boolean;
  readonly markdown?: boolean;
};

export async function evaluate(terminal: Terminal, file: string, options: Options): Promise<number> {
  const { budget, concurrency, baseline, save, markdown } = options;
  const evaluation = await loadEvaluation(file);
  if (save !== undefined) checkSavable(save);
  // The hooks, the store and `spend` stay out: these are no runs that anyone should hear of.
  const { deps, model, providers, prices, offline } = await loadConfig();
  try {
    const report = await evaluation.run({
      deps,
      model,
      providers,
      prices,
      budget,
      concurrency,
      baseline,
      offline: options.offline ?? offline,
      modelName: options.model,
      cache: options.cache ? CACHE : undefined,
      signal: terminal.host.interruption(),
      onProgress: ({ done, total, usd }) => terminal.status(`${done} of ${total} trials, ${dollars(usd)}`),
    });
    terminal.result(report, () =>
      markdown ? evaluationMarkdown(report) : evaluationLines(report, terminal.width),
    );
    if (save !== undefined) {
      writing(save, () => {
        writeFileSync(`${save}.tmp`, `${JSON.stringify(report, null, 2)}\n`);
        renameSync(`${save}.tmp`, save);
      });
      if (!terminal.json) terminal.note([`Saved as ${save}. Compare with it by --baseline.`]);
    }
    return report.passed ? EXIT.ok : EXIT.failed;
  } catch (error) {
    if (!isKeelsonError(error) || error.code !== 'evaluation_incomplete') throw error;
    if (markdown) terminal.print(['### Evaluation incomplete', '', error.message.replaceAll('$', '\\$')]);
    reportError(terminal, error);
    return field(error.details, 'reason') === 'budget' ? EXIT.incomplete : EXIT.interrupted;
  }
}

async function loadEvaluation(file: string): Promise<Evaluation> {
  const isSource = /\.[cm]?[jt]s$/.test(file) && statSync(file, { throwIfNoEntry: false })?.isFile();
  const exported = isSource ? await importDefault(file) : undefined;
  if (isEvaluation(exported)) return exported;
  const problem = existsSync(file) ? `${file} is no evaluation.` : `There is no file ${file}.`;
  throw new KeelsonError(
    'load_failed',
    `${problem} Give a file, such as machines/refund.eval.ts, that ends in \`export default evaluation({ … })\`.`,
  );
}

/** Before anything is spent. A slip of tab completion must not replace the cases or the workflow. */
function checkSavable(file: string): void {
  writing(file, () => {
    mkdirSync(dirname(file), { recursive: true });
    accessSync(dirname(file), constants.W_OK);
    const before = existsSync(file) ? readFileSync(file, 'utf8') : '';
    if (before !== '' && !/^\W*format"\s*:\s*\d/.test(before))
      throw new Error('it holds something other than a saved evaluation. Choose another name.');
  });
}
