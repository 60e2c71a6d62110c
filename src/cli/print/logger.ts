import { messageOf } from '../../core/errors.ts';
import type { Logger } from '../../core/logger.ts';
import type { Terminal } from '../terminal.ts';
import { type Style, styled } from './text.ts';

/** A logger for a person: one plain line for each message, on standard error. */
export function lineLogger(terminal: Terminal, least: 'info' | 'warn'): Logger {
  const at =
    (style?: Style): Logger['info'] =>
    (fields, message) => {
      const facts = Object.entries(fields)
        .filter(([, value]) => value !== undefined && value !== null)
        .map(([key, value]) => ` ${key}=${messageOf(value)}`);
      const time = styled('dim', `${new Date().toTimeString().slice(0, 8)} `);
      terminal.note([[time, style ? styled(style, message) : message, styled('dim', facts.join(''))]]);
    };
  return { info: least === 'info' ? at() : () => {}, warn: at('yellow'), error: at('red') };
}
