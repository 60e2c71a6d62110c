import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { moment, relative } from './format.ts';

const TICK_MS = 20_000;

/** The time, and a new render as it passes. */
export function useNow(): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick(Date.now()), TICK_MS);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

export function When({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={moment(at)}>
      {relative(at, useNow())}
    </time>
  );
}
