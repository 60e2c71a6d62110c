import type { VNode } from 'preact';
import { COLOURS, ICONS, type Look } from '../../../src/diagram/looks.ts';

const RING = 'M8 1.5a6.5 6.5 0 1 1 0 13 6.5 6.5 0 0 1 0-13Z';

/** Strokes on a grid of 16, as the diagram's are. */
const PATHS = {
  ...ICONS,
  logo: 'M4.5 2.5v11M12 2.5 6.5 8l5.5 5.5',
  question: `${RING}M6.2 6.3a1.8 1.8 0 1 1 2.7 1.6c-.6.4-.9.7-.9 1.3M8 11.4v.1`,
  half: `${RING}M8 1.5v13M8 5h5.5M8 8h6.5M8 11h5.5`,
  running: 'M8 1.5A6.5 6.5 0 1 1 1.5 8',
  clock: `${RING}M8 4.5V8l2.3 1.5`,
  runs: 'M1.5 8h2.8l2-5 3.4 10 2-5h2.8',
  inbox: 'M2 9l1.8-6h8.4L14 9v4H2ZM2 9h3.5l1 1.8h3l1-1.8H14',
  calendar: 'M2.5 3.5h11v10h-11ZM2.5 7h11M5.5 2v3M10.5 2v3',
  play: 'M5 3v10l8-5Z',
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  back: 'M10 3.5 5.5 8l4.5 4.5',
  forward: 'M6 3.5 10.5 8 6 12.5',
  end: 'M4 3.5 8.5 8 4 12.5M12 3.5v9',
  plus: 'M8 3v10M3 8h10',
  minus: 'M3 8h10',
  fit: 'M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10',
  close: 'M4 4l8 8M12 4l-8 8',
  tick: 'M3 8.5l3.2 3.2L13 4.8',
  retry: 'M2.8 6.5A5.5 5.5 0 1 1 2.6 9M2.5 2.5v4h4',
  fork: 'M4 2v12M4 10c0-3 8-1.5 8-5.5V2',
  coin: `${RING}M10 6c-.3-1.4-4-1.5-4 .4 0 2 4 1.1 4 3.2 0 1.9-3.7 1.8-4 .4M8 3.8v8.4`,
  send: 'M14 2 2 6.8l4.8 2.4L9.2 14ZM6.8 9.2 14 2',
  upload: 'M8 10.5v-8M5 5.5l3-3 3 3M2.5 10.5v3h11v-3',
  sun: 'M8 5.2a2.8 2.8 0 1 1 0 5.6 2.8 2.8 0 0 1 0-5.6ZM8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1.1 1.1M11.9 11.9 13 13M3 13l1.1-1.1M11.9 4.1 13 3',
  moon: 'M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7Z',
  tool: 'M9.5 2.2a3.5 3.5 0 0 0-2.8 4.9L2 11.8 4.2 14l4.7-4.7a3.5 3.5 0 0 0 4.9-2.8L11.5 7.5 8.8 4.8Z',
} as const;

export type IconName = keyof typeof PATHS;

/** Always beside a word, so it is hidden from screen readers. */
export function Icon({ name, colour }: { name: IconName; colour?: string }): VNode {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true" style={{ color: colour }}>
      <path d={PATHS[name]} />
    </svg>
  );
}

/** A kind of step, in the colour that it has on the chart. */
export function LookIcon({ look }: { look: Look }): VNode {
  const [light, , dark] = COLOURS[look];
  return <Icon name={look} colour={`light-dark(${light}, ${dark})`} />;
}

type ButtonProps = { icon: IconName; label: string; onClick: () => void; pressed?: boolean };

export function IconButton({ icon, label, onClick, pressed }: ButtonProps): VNode {
  return (
    <button
      type="button"
      class="icon-button"
      title={label}
      aria-label={label}
      aria-pressed={pressed}
      onClick={onClick}
    >
      <Icon name={icon} />
    </button>
  );
}
