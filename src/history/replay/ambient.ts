import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';

/* The clock and the sources of chance, intercepted for as long as a replay is under way. Other code gets the real ones. */

/** Hears of each use. `now` gets the real time, and gives the one to report. */
export type Listener = { now(real: number): number; random(): void };

let listener: Listener | undefined;
let users = 0;
let restore: (() => void)[] = [];

/** Gives the listener that was there before. */
export function listen(next: Listener | undefined): Listener | undefined {
  const before = listener;
  listener = next;
  return before;
}

/** Calls may overlap. Doing it once around many replays saves a few milliseconds for each. */
export async function intercepting<Result>(run: () => Promise<Result>): Promise<Result> {
  if (users++ === 0) install();
  try {
    return await run();
  } finally {
    if (--users === 0) {
      for (const undo of restore.splice(0)) undo();
      listener = undefined;
      syncBuiltinESMExports();
    }
  }
}

function install(): void {
  const webCrypto: object = Object.getPrototypeOf(globalThis.crypto);
  const sources: [object, string[]][] = [
    [Math, ['random']],
    [crypto, ['randomInt', 'randomUUID', 'randomBytes', 'randomFillSync']],
    [webCrypto, ['getRandomValues', 'randomUUID']],
  ];
  restore = sources.flatMap(([holder, names]) =>
    names.map((name) => {
      const real: (...given: unknown[]) => unknown = Reflect.get(holder, name);
      return replace(holder, name, function (this: unknown, ...given: unknown[]) {
        listener?.random();
        return Reflect.apply(real, this, given);
      });
    }),
  );
  restore.push(replace(globalThis, 'Date', reportingDate(Date)));
  syncBuiltinESMExports();
}

function replace(holder: object, name: string, value: unknown): () => void {
  const before: unknown = Reflect.get(holder, name);
  Reflect.set(holder, name, value);
  return () => Reflect.set(holder, name, before);
}

/** It makes real Dates, so `instanceof` holds both ways. */
function reportingDate(Real: DateConstructor): unknown {
  const now = (): number => (listener ? listener.now(Real.now()) : Real.now());
  function Reporting(...given: unknown[]): Date | string {
    const target: unknown = new.target;
    if (typeof target !== 'function') return new Real(now()).toString();
    return Reflect.construct(Real, given.length > 0 ? given : [now()], target === Reporting ? Real : target);
  }
  Reporting.prototype = Real.prototype;
  return Object.assign(Object.setPrototypeOf(Reporting, Real), { now });
}
