import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { moment, relative } from './format.ts';

/** The time, and a new render this often. */
export function useNow(everyMs = 20_000): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}

export function When({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={moment(at)}>
      {relative(at, useNow())}
    </time>
  );
}
