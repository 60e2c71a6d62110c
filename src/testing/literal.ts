import { type Data, isList, isRecord } from '../core/data.ts';

/** A value as source code. */
export function literal(value: Data): string {
  if (value instanceof Date) return `new Date(${JSON.stringify(value)})`;
  if (isList(value)) return `[${value.map(literal).join(', ')}]`;
  if (!isRecord(value)) return JSON.stringify(value) ?? 'undefined';
  const fields = Object.entries(value).flatMap(([key, part]) =>
    part === undefined ? [] : `${keyOf(key)}: ${literal(part)}`,
  );
  return fields.length > 0 ? `{ ${fields.join(', ')} }` : '{}';
}

export function keyOf(key: string): string {
  if (key === '__proto__') return '["__proto__"]';
  return /^[A-Za-z_$][\w$]*$/.test(key) ? key : JSON.stringify(key);
}

/** A name for the variable that holds a workflow: `document-intake` is `documentIntake`. */
export function variableFor(workflow: string): string {
  const name = workflow.replace(/[^\p{L}\p{Nd}]+(.?)/gu, (_all, next: string) => next.toUpperCase());
  // A word by itself could be a keyword, or one of the test's own names.
  return /^\p{Ll}+\p{Lu}/u.test(name) && name !== 'testRun' ? name : `${name.replace(/^\d/, '_$&')}Workflow`;
}
