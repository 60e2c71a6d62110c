import RandExp from 'randexp';
import type { core } from 'zod';
import type { Literals } from './clues.ts';

/** What a schema's checks demand. A range is of a number, a date's time, or a length. */
export type Checks = {
  min?: number;
  max?: number;
  step?: number;
  integer?: boolean;
  readonly formats: core.$ZodCheckStringFormatDef[];
};

export function checksOf(schema: core.$ZodType): Checks {
  const found: Checks = { formats: [] };
  const atLeast = (value: unknown): void =>
    void (found.min = Math.max(found.min ?? -Infinity, Number(value)));
  const atMost = (value: unknown): void => void (found.max = Math.min(found.max ?? Infinity, Number(value)));
  // A format such as z.email() is its own first check. Zod types a list of checks by their base type.
  const checks = [schema, ...(schema._zod.def.checks ?? [])] as core.$ZodChecks[];
  for (const { def } of checks.map((check) => check._zod)) {
    if (def.check === 'greater_than') atLeast(def.value);
    else if (def.check === 'less_than') atMost(def.value);
    else if (def.check === 'min_length') atLeast(def.minimum);
    else if (def.check === 'max_length') atMost(def.maximum);
    else if (def.check === 'length_equals') found.min = found.max = def.length;
    else if (def.check === 'multiple_of') found.step = Number(def.value);
    else if (def.check === 'number_format') found.integer ||= def.format.includes('int');
    else if (def.check === 'string_format') found.formats.push(def);
  }
  return found;
}

// For thresholds that a guard's source does not show, such as a constant from another file.
const LARGE = 1_000_000;
const MAGNITUDES = [
  0.1, 0.3, 0.5, 0.7, 0.9, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 5000, 10_000, 100_000, 1e9,
];

/** A typical number, then boundary values of the schema and the guards. The caller drops the invalid ones. */
export function numbers(checks: Checks, literals: Literals | undefined, extraSamples: boolean): number[] {
  const { min, max, step = checks.integer ? 1 : undefined } = checks;
  const gap = step ?? (max !== undefined && min !== undefined && max - min <= 1 ? (max - min) / 100 : 0.01);
  const inside = min === undefined ? (max ?? 2) - 1 : max === undefined ? min + 1 : (min + max) / 2;
  const points = literals?.numbers ?? [];
  const between = points.slice(1).map((point, index) => (point + (points[index] ?? point)) / 2);
  const tenths =
    min === undefined || max === undefined
      ? []
      : [1, 2, 3, 4, 6, 7, 8, 9].map((n) => min + ((max - min) * n) / 10);
  return [
    ...(max !== undefined && max <= 1
      ? [inside, 1]
      : [1, inside].slice(0, min !== undefined && min >= 1 ? 2 : 1)),
    0,
    ...(min === undefined ? [-1] : [min, min + gap]),
    ...(max === undefined ? [] : [max, max - gap]),
    ...points.flatMap((point) => [point, point - gap, point + gap]),
    ...between,
    inside,
    ...(literals && max === undefined ? [LARGE] : []),
    ...(extraSamples ? [...MAGNITUDES, ...tenths, -LARGE] : []),
  ].map((value) => rounded(step ? Math.round(value / step) * step : value));
}

/** Drops floating-point noise, and the sign of -0. */
function rounded(value: number): number {
  return Number.isInteger(value) ? value + 0 : Number(value.toPrecision(12));
}

const UUID = (version: number): string => `123e4567-e89b-${version}2d3-a456-426614174000`;

const FORMATS: Readonly<Record<string, readonly string[]>> = {
  email: ['ada@example.com'],
  url: ['https://example.com/page'],
  uuid: [UUID(4), UUID(7)],
  guid: [UUID(4)],
  datetime: ['2030-01-01T00:00:00Z', '2030-01-01T00:00:00.000Z', '2030-01-01T00:00Z', '2030-01-04T12:00:00Z'],
  date: ['2030-01-01', '2030-01-04', '2030-01-06'],
  time: ['09:00:00', '09:00', '09:00:00.000'],
  duration: ['PT1H'],
  emoji: ['🙂'],
  ipv4: ['192.0.2.1'],
  ipv6: ['2001:db8::1'],
  cidrv4: ['192.0.2.0/24'],
  cidrv6: ['2001:db8::/32'],
  base64: ['c2FtcGxl'],
  base64url: ['c2FtcGxl'],
  e164: ['+15555550100'],
  hostname: ['example.com'],
  json_string: ['{}'],
  jwt: ['eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.e30.c2FtcGxl'],
};

/** These make an email address or a URL of a fragment that a guard looks for. */
const FORMAT_PREFIXES = ['ada', 'ada@', 'https://', 'https://example.com/'];
const LONGEST = 100_000;

/** A typical string, the shortest, then boundary values. The caller drops the invalid ones. */
export function strings(field: string, checks: Checks, literals: Literals | undefined): string[] {
  const { min = 0, max, formats } = checks;
  const part = (name: string): string => formats.map((format) => Reflect.get(format, name) ?? '').join('');
  const [prefix, middle, suffix] = [part('prefix'), part('includes'), part('suffix')];
  const sized = (length: number, text = field): string => {
    const room = Math.max(0, Math.min(length, LONGEST) - (prefix + middle + suffix).length);
    return prefix + middle + text.slice(0, room).padEnd(room, 'x') + suffix;
  };
  const words = `sample ${field}`;
  const plain = sized(
    Math.min(Math.max(min, (prefix + middle + words + suffix).length), max ?? Infinity),
    words,
  );
  const formatted = formats.flatMap(
    ({ format, pattern }) => FORMATS[format] ?? (pattern ? matching(pattern) : []),
  );
  const named = (literals?.strings ?? []).flatMap((text) =>
    formats.length > 0 || text.length < min
      ? [text, text.padEnd(min, 'x'), ...FORMAT_PREFIXES.map((start) => start + text)]
      : [text],
  );
  const lengths = (literals?.numbers ?? []).filter((n) => n >= 0).flatMap((n) => [n - 1, n, n + 1]);
  return [
    ...(prefix || middle || suffix ? [plain, ...formatted] : [...formatted, plain]),
    sized(min),
    ...named,
    ...[...lengths, ...(max === undefined ? [] : [max])].map((length) => sized(Math.floor(length))),
  ];
}

/** A few texts that match a pattern, the same ones every time. */
export function matching(pattern: RegExp | string): string[] {
  try {
    const generator = new RandExp(pattern);
    generator.max = 6;
    return [0.5, 0, 0.99].map((share) => {
      generator.randInt = (from, to) => from + Math.floor((to - from + 1) * share);
      return generator.gen();
    });
  } catch {
    // Syntax that the generator does not know. The user's `samples` can fill the gap.
    return [];
  }
}
