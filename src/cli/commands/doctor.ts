import { assign, setup } from 'xstate';
import { priceOf, roundUsd } from '../../core/cost.ts';
import { isRecord } from '../../core/data.ts';
import { KeelsonError } from '../../core/errors.ts';
import type { Run } from '../../core/run.ts';
import { PRICES } from '../../model/prices.ts';
import { runOnce, type StepConfig } from '../../run-once.ts';
import { workflow } from '../../workflow/define.ts';
import { type Answered, type Finding, type Trial, trialsOf } from '../doctor/assumptions.ts';
import { EXIT } from '../exit-status.ts';
import { loadConfig } from '../load/config.ts';
import { manifest } from '../manifest.ts';
import { count, indented, type Line, styled } from '../print/text.ts';
import { dollars } from '../print/value.ts';
import type { Terminal } from '../terminal.ts';

const MOST_CALLS = 6;
const STYLES = { holds: 'green', fails: 'red', 'not shown': 'yellow', skipped: 'yellow' } as const;

export async function doctor(
  terminal: Terminal,
  model: string,
  { maxCost }: { readonly maxCost: number },
): Promise<number> {
  const { model: client, providers, prices } = await loadConfig();
  if (!priceOf({ ...PRICES, ...prices }, model)) {
    const message = `"${model}" has no price, so no maximum cost can be kept. Add it to prices in keelson.config.ts.`;
    throw new KeelsonError('unknown_price', message);
  }
  terminal.note([`Calling ${model} up to ${MOST_CALLS} times, for at most $${maxCost}.`]);

  const findings: (Finding & { readonly assumption: string })[] = [];
  const answeredBy = new Set<string>();
  let [usd, calls] = [0, 0];
  for (const trial of trialsOf(model)) {
    const { run, answers } = await runTrial(trial, Math.max(0, roundUsd(maxCost - usd)), {
      model: client,
      providers,
      prices,
    });
    [usd, calls] = [roundUsd(usd + run.usage.usd), calls + run.usage.modelCalls];
    for (const answer of answers) answeredBy.add(answer.model);
    for (const [index, [assumption, read]] of Object.entries(trial.assumptions).entries())
      findings.push({ assumption, ...(obstacleIn(run, index === 0) ?? read(run, answers)) });
  }

  const about = { keelson: manifest().version, node: process.version, model, answeredBy: [...answeredBy] };
  terminal.result({ ...about, findings, calls, usd }, () => [
    `Keelson ${about.keelson}, Node ${about.node}, ${model} (answered by ${about.answeredBy.join(', ') || 'none'})`,
    '',
    ...findings.flatMap(({ assumption, result, detail }): Line[] => [
      [`${assumption}: `, styled(STYLES[result], result)],
      ...indented(detail, 2, terminal.width),
    ]),
    '',
    `${count(calls, 'call')}, ${dollars(usd)}`,
  ]);
  if (findings.some(({ result }) => result === 'fails')) return EXIT.failed;
  return findings.some(({ result }) => result === 'skipped') ? EXIT.incomplete : EXIT.ok;
}

async function runTrial(
  { step }: Trial,
  usd: number,
  config: StepConfig,
): Promise<{ run: Run; answers: Answered[] }> {
  const machine = setup({ actors: { step } }).createMachine({
    context: { output: null },
    output: ({ context }) => context.output,
    initial: 'trying',
    states: {
      trying: {
        invoke: {
          src: 'step',
          onDone: { target: 'done', actions: assign({ output: ({ event }) => event.output }) },
        },
      },
      done: { type: 'final' },
    },
  });
  const trial = workflow({ name: 'doctor', machine, budget: { usd } });
  const { run, log } = await runOnce(trial, undefined, config);
  return { run, answers: log.filter((entry) => entry.type === 'model.answered') };
}

/** An error that came in place of an answer. Only a request that was refused as such says anything of an assumption. */
function obstacleIn({ error }: Run, isMain: boolean): Finding | undefined {
  if (error?.code === 'budget_exceeded')
    return { result: 'skipped', detail: 'Its calls could cost more than is left. Raise --max-cost.' };
  if (error?.code !== 'model_unavailable' && error?.code !== 'model_rejected') return undefined;
  const status = isRecord(error.details) ? error.details.status : undefined;
  const refused = error.code === 'model_rejected' && (status === 400 || status === 422);
  const detail = error.message.replace(/ To wait out an outage.*/, '');
  return { result: refused && isMain ? 'fails' : 'skipped', detail };
}
