import { availableParallelism, cpus } from 'node:os';

export const MACHINE = `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`;

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)];
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function figure(value, digits = 0) {
  if (!Number.isFinite(value)) return '';
  return value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** Rows with the same keys, as a Markdown table. */
export function table(rows) {
  const lines = [Object.keys(rows[0]), ...rows.map(Object.values)];
  const widths = lines[0].map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  lines.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return lines.map((line) => `| ${line.map((cell, at) => cell.padEnd(widths[at])).join(' | ')} |`).join('\n');
}

export function refuse(problem) {
  console.error(problem);
  return process.exit(2);
}

export function positive(flag, text) {
  return Number(text) > 0 ? Number(text) : refuse(`--${flag} takes a number above 0, not "${text}".`);
}

/** The names that a flag lists, or all of them. */
export function chosen(flag, text, known) {
  const names = text?.split(',') ?? known;
  const unknown = names.find((name) => !known.includes(name));
  return unknown === undefined ? names : refuse(`--${flag} takes ${known.join(', ')}, not "${unknown}".`);
}
