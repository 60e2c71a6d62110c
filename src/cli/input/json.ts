import { KeelsonError, messageOf } from '../../core/errors.ts';

/** Parses JSON, or throws `invalid_json` with the line and column in `name` where it goes wrong. */
export function parseJson(text: string, name: string, hint = ''): unknown {
  try {
    return JSON.parse(text);
  } catch {
    if (text.trim() === '') throw new KeelsonError('invalid_json', `${name} is empty, but must hold JSON.`);
    const position = firstFault(text);
    const lines = text.slice(0, position).split('\n');
    const line = lines.length;
    const column = (lines.at(-1)?.length ?? 0) + 1;
    const found = text.slice(position, position + 20).split('\n')[0];
    const problem =
      position === text.length ? 'it ends too early' : `unexpected ${found ? `\`${found}\`` : 'line break'}`;
    throw new KeelsonError(
      'invalid_json',
      `${name} is not valid JSON at line ${line}, column ${column}: ${problem}.${hint && ` ${hint}`}`,
      { details: { line, column } },
    );
  }
}

/** V8 gives no position for an unexpected token, so search for the longest start that could still become JSON. */
function firstFault(text: string): number {
  let [good, bad] = [0, text.length + 1];
  while (bad - good > 1) {
    const middle = (good + bad) >> 1;
    if (couldGoOn(text.slice(0, middle))) good = middle;
    else bad = middle;
  }
  return good;
}

function couldGoOn(start: string): boolean {
  try {
    JSON.parse(start);
    return true;
  } catch (error) {
    const message = messageOf(error);
    const position = /JSON at position (\d+)( \(line \d+ column \d+\))?$/.exec(message)?.[1];
    return message === 'Unexpected end of JSON input' || Number(position) >= start.length;
  }
}
