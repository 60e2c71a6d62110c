import RandExp from 'randexp';
import type { Checks } from './checks.ts';
import type { Literals } from './clues.ts';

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

const LONGEST = 100_000;

/** Candidates for a string, the most ordinary first and then the emptiest. The schema has the last word. */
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
      ? [
          text,
          text.padEnd(min, 'x'),
          `ada${text}`,
          `ada@${text}`,
          `https://${text}`,
          `https://example.com/${text}`,
        ]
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
