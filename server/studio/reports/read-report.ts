import { z } from 'zod';
import type { Backtest } from '../../../src/core/backtest.ts';
import { type Data, isRecord } from '../../../src/core/data.ts';
import { messageOf } from '../../../src/core/errors.ts';
import { EvaluationReport, REPORT_FORMAT } from '../../../src/core/evaluation-report.ts';
import { decodeText } from '../../../src/core/text.ts';

// The content security policy allows no eval, and would report Zod's test for it.
z.config({ jitless: true });

const LARGEST_MB = 100;

export type Report = { readonly file: string } & (
  | { readonly type: 'evaluation'; readonly evaluation: EvaluationReport }
  | { readonly type: 'backtest'; readonly backtest: Backtest }
);

const Count = z.int().min(0);
const OfRun = z.object({ id: z.string(), workflow: z.string(), state: z.string() });
const Value = z.custom<Data>().optional();

const BacktestReport = z
  .object({
    runs: Count,
    same: Count,
    changed: z.array(
      OfRun.extend({
        kind: z.enum(['path', 'input', 'person', 'outcome', 'output']),
        before: Value,
        after: Value,
      }),
    ),
    undecided: z.array(OfRun.extend({ reason: z.string() })),
    notRun: z.array(z.object({ workflow: z.string(), step: z.string(), kind: z.string() })),
    usd: z.number(),
  })
  .transform((report): Backtest => ({
    ...report,
    changed: report.changed.map((run) => ({ ...run, before: run.before, after: run.after })),
  }));

/** Throws, saying what is wrong, unless the file is a whole evaluation or backtest. */
export async function readReport(chosen: File): Promise<Report> {
  const { name: file, size } = chosen;
  if (size > LARGEST_MB * 1e6)
    throw new Error(`${file} is larger than the ${LARGEST_MB} MB that the studio opens.`);
  const json = parseJson(decodeText(new Uint8Array(await chosen.arrayBuffer()), file), file);
  const valid = <Valid>(schema: z.ZodType<Valid>, what: string): Valid => {
    const { data, error } = schema.safeParse(json);
    if (!error) return data;
    const path = error.issues[0]?.path.join('.');
    throw new Error(`${file} is not a whole ${what}: "${path}" is missing or damaged. Save it again.`);
  };
  if (isRecord(json) && 'passRate' in json) {
    if (Number(json.format) > REPORT_FORMAT)
      throw new Error(`${file} was saved by a newer Keelson. Upgrade this one.`);
    return { file, type: 'evaluation', evaluation: valid(EvaluationReport, 'evaluation') };
  }
  if (isRecord(json) && 'same' in json)
    return { file, type: 'backtest', backtest: valid(BacktestReport, 'backtest') };
  throw new Error(
    `${file} is neither an evaluation nor a backtest. Make one with keelson eval --save, or keelson backtest --json.`,
  );
}

function parseJson(text: string, file: string): Data {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${file} is not JSON: ${messageOf(error)}`, { cause: error });
  }
}
