import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { figure } from '../ui/format.ts';
import { IconButton } from '../ui/icon.tsx';

/** A long log is played in strides, so that no playing takes more than this many beats. */
const MOST_BEATS = 100;

type Props = {
  first: number;
  last: number;
  at: number;
  /** What happened at `at`. */
  caption: string;
  beatMs: number;
  /** Plays at once, unless the reader has asked for less motion. */
  autoplay?: boolean;
  onMove: (at: number) => void;
};

export function Timeline({ first, last, at, caption, beatMs, autoplay = false, onMove }: Props): VNode {
  const [playing, setPlaying] = useState(autoplay && !matchMedia('(prefers-reduced-motion: reduce)').matches);
  useEffect(() => {
    if (!playing) return undefined;
    if (at >= last) return setPlaying(false);
    const timer = setTimeout(() => onMove(Math.min(last, at + Math.ceil(last / MOST_BEATS))), beatMs);
    return () => clearTimeout(timer);
  }, [playing, at, last]);

  const move = (to: number): void => {
    setPlaying(false);
    onMove(Math.max(first, Math.min(last, to)));
  };
  const play = (): void => {
    if (!playing && at >= last) onMove(first);
    setPlaying(!playing);
  };
  return (
    <div class="timeline">
      <div class="transport">
        <IconButton icon={playing ? 'pause' : 'play'} label={playing ? 'Pause' : 'Play'} onClick={play} />
        <IconButton icon="back" label="One back" onClick={() => move(at - 1)} />
        <IconButton icon="forward" label="One forward" onClick={() => move(at + 1)} />
        <IconButton icon="end" label="To the end" onClick={() => move(last)} />
      </div>
      <p class="caption">{caption}</p>
      <span class="muted figure">
        {figure(at)} / {figure(last)}
      </span>
      <input
        type="range"
        aria-label="Timeline"
        aria-valuetext={`${at} of ${last}: ${caption}`}
        min={first}
        max={last}
        value={at}
        onInput={({ currentTarget }) => move(currentTarget.valueAsNumber)}
      />
    </div>
  );
}
