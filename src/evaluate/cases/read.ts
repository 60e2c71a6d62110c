import { readFile, stat } from 'node:fs/promises';
import { extname, relative } from 'node:path';
import { isKeelsonError, KeelsonError, messageOf } from '../../core/errors.ts';
import { decodeText } from '../../core/text.ts';
import { badCase, type Case, type CaseTypes, toCases, type Written } from './case.ts';
import { readCsv } from './csv.ts';
import { fromExactJson } from './json.ts';

const MAX_FILE_BYTES = 100e6;

const FORMATS: Readonly<Record<string, 'csv' | 'jsonl'>> = {
  '.csv': 'csv',
  '.tsv': 'csv',
  '.txt': 'csv',
  '.jsonl': 'jsonl',
  '.ndjson': 'jsonl',
};

export function formatOf(file: string): 'csv' | 'jsonl' {
  const format = FORMATS[extname(file).toLowerCase()];
  if (format) return format;
  throw badCase(file, 'a file of cases ends in .csv or .jsonl. Save a workbook as CSV in UTF-8.');
}

/** The cases of a list, or of the file at a path. */
export async function readCases(given: string | readonly unknown[], types: CaseTypes): Promise<Case[]> {
  if (typeof given !== 'string') {
    const written = given.map((value, index) => ({ value, where: placeOf(`cases[${index}]`) }));
    return toCases(written, types, 'cases');
  }
  const file = relative('.', given);
  const format = formatOf(file);
  const text = await readText(file, MAX_FILE_BYTES);
  return toCases(format === 'csv' ? readCsv(text, file, types) : readLines(text, file), types, file);
}

export async function readText(file: string, maxBytes: number): Promise<string> {
  try {
    if ((await stat(file)).size <= maxBytes) return decodeText(await readFile(file), file);
  } catch (error) {
    if (isKeelsonError(error)) throw error;
    throw new KeelsonError('invalid_input', `Cannot read ${file}: ${messageOf(error)}`, { cause: error });
  }
  throw new KeelsonError('limit_exceeded', `${file} is larger than ${maxBytes / 1e6} MB.`);
}

function placeOf(place: string): Written['where'] {
  return (part) => (part ? `${place}, ${part}` : place);
}

function readLines(text: string, file: string): Written[] {
  return text.split('\n').flatMap((line, index) => {
    if (line.trim() === '') return [];
    const where = placeOf(`${file}, line ${index + 1}`);
    try {
      return { value: fromExactJson(line), where };
    } catch (error) {
      const message = `${where()}: each line must be one case, as JSON. ${messageOf(error)}`;
      throw new KeelsonError('invalid_json', message, { cause: error });
    }
  });
}
