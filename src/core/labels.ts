import { KeelsonError } from './errors.ts';
import { shortened } from './text.ts';

/* What a run is found by: its tenant and its labels. */

export const MAX_LABELS = 50;
const LONGEST_LABEL = 200;

/** A colon ends the tenant in `<workflow>@<tenant>:<key>`. */
const TENANT = /^[^\s:\p{C}]{1,100}$/u;
export const TENANT_RULE = 'A tenant is 1 to 100 characters, with no space and no colon.';

export function isTenant(value: unknown): value is string {
  return typeof value === 'string' && TENANT.test(value);
}

/** An empty or null tenant is refused: it must not come to mean all of them. */
export function checkTenant(tenant: unknown): void {
  if (tenant === undefined || isTenant(tenant)) return;
  throw new KeelsonError('invalid_request', `${TENANT_RULE} It cannot be ${shortJson(tenant)}.`);
}

/** What is wrong with a list of labels, if anything. */
export function problemWithLabels(labels: unknown): string | undefined {
  if (!Array.isArray(labels)) return `Labels are a list, such as ['invoice:2041'], not ${shortJson(labels)}.`;
  if (labels.length > MAX_LABELS) return `There are ${labels.length} labels, and the limit is ${MAX_LABELS}.`;
  const bad = labels.findIndex((label) => !isLabel(label));
  if (bad < 0) return undefined;
  return `A label is a string of 1 to ${LONGEST_LABEL} characters, not ${shortJson(labels[bad])}.`;
}

export function isLabel(value: unknown): value is string {
  return typeof value === 'string' && value !== '' && value.length <= LONGEST_LABEL;
}

export function checkLabels(labels: unknown): void {
  const problem = labels === undefined ? undefined : problemWithLabels(labels);
  if (problem) throw new KeelsonError('invalid_request', problem);
}

/** A search ignores the case of these letters alone, because the databases agree on no others. */
export function lowerAscii(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

export function mentions(texts: readonly string[], search = ''): boolean {
  return texts.some((text) => lowerAscii(text).includes(lowerAscii(search)));
}

function shortJson(value: unknown): string {
  return value instanceof Promise ? 'a promise' : shortened(String(JSON.stringify(value)), 60);
}
