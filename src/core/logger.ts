type Fields = Readonly<Record<string, unknown>>;

/** Where an engine or a server reports on itself. A pino logger fits as it is. */
export interface Logger {
  info(fields: Fields, message: string): void;
  warn(fields: Fields, message: string): void;
  error(fields: Fields, message: string): void;
}

const ignore = (): void => {};

/** One line of JSON for each message, on standard error. */
export function jsonLogger(least: 'info' | 'warn' = 'info'): Logger {
  const at =
    (level: string) =>
    (fields: Fields, message: string): void => {
      process.stderr.write(`${JSON.stringify({ time: new Date(), level, message, ...fields })}\n`);
    };
  return { info: least === 'info' ? at('info') : ignore, warn: at('warn'), error: at('error') };
}
