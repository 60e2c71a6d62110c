// Runs before each test file. Files share their workers, so what one leaves behind could hang a later one.
import { expect } from 'vitest';

const now = { setTimeout, setInterval, setImmediate, Date, fetch, 'the working folder': process.cwd() };
const key = Symbol.for('keelson.test.before');
const before = globalThis[key];
globalThis[key] = { ...now, file: expect.getState().testPath };

const changed = Object.keys(now).filter((name) => before && before[name] !== now[name]);
if (changed.length > 0) throw new Error(`${before.file} did not restore ${changed.join(', ')}.`);
