import { COLOURS } from './looks.ts';
import { FONTS } from './text.ts';

const PALETTE = {
  paper: ['#ffffff', '#0f131a'],
  card: ['#ffffff', '#171c25'],
  frame: ['#64748b0d', '#94a3b80d'],
  band: ['#eef1f6', '#202734'],
  ink: ['#172033', '#e8ecf3'],
  muted: ['#566175', '#a0abbd'],
  border: ['#c3cbd8', '#414c5e'],
  line: ['#7b879b', '#7d899c'],
  strong: ['#344056', '#c3ccdb'],
  fault: ['#d3a3a3', '#7a5054'],
  'fault-ink': ['#96575a', '#c4979a'],
  bad: ['#c22630', '#ff8389'],
  'bad-tint': ['#fef1f1', '#31171b'],
  warn: ['#8f6200', '#e9bd54'],
  'warn-tint': ['#fffaeb', '#2a2312'],
  run: ['#1560e8', '#62a5ff'],
  untested: ['#c2570a', '#ffa04d'],
} as const;

function theme(dark: 0 | 1): string {
  return [
    ...Object.entries(PALETTE).map(([name, pair]) => `--k-${name}:${pair[dark]}`),
    ...Object.entries(COLOURS).map(
      ([look, each]) => `--k-${look}:${each[2 * dark]};--k-${look}-tint:${each[2 * dark + 1]}`,
    ),
  ].join(';');
}

const fonts = Object.entries(FONTS).map(
  ([name, { size, bold }]) => `.k-${name}{font-size:${size}px;font-weight:${bold ? 700 : 400}}`,
);
const looks = Object.keys(COLOURS).map(
  (look) => `.k-${look}{--k-own:var(--k-${look});--k-tint:var(--k-${look}-tint)}`,
);

/** Styles what `draw` returns. Every rule names a class that starts with `k-`, so a page can include it as it is. */
export const STYLESHEET: string = `
.k-diagram{${theme(0)};font-family:Arial,Helvetica,"Liberation Sans",Arimo,"Hiragino Sans","Yu Gothic","Noto Sans CJK JP",sans-serif;text-rendering:geometricPrecision}
.k-diagram.k-dark{${theme(1)}}
@media (prefers-color-scheme:dark){.k-diagram:not(.k-light){${theme(1)}}}
${fonts.join('\n')}
.k-paper{fill:var(--k-paper)}
.k-rule{stroke:var(--k-band)}
.k-name,.k-event,.k-guard{fill:var(--k-ink)}
.k-detail{fill:var(--k-muted)}
.k-kind{fill:var(--k-own)}
.k-box{--k-own:var(--k-line);--k-tint:var(--k-card)}
.k-final{--k-own:var(--k-strong)}
.k-ends-failed{--k-own:var(--k-bad);--k-tint:var(--k-bad-tint)}
.k-ends-incomplete{--k-own:var(--k-warn);--k-tint:var(--k-warn-tint)}
.k-frame,.k-region{--k-tint:var(--k-band)}
${looks.join('\n')}
.k-shape{fill:var(--k-tint);stroke:var(--k-own);stroke-width:1.25;stroke-linejoin:round}
.k-trim{fill:none;stroke:var(--k-own);stroke-width:.75}
.k-sheet{opacity:.6}
.k-state.k-irreversible>.k-shape{stroke-width:2.5}
.k-icon{fill:none;stroke:var(--k-own);stroke-width:1.5;stroke-linecap:round;stroke-linejoin:round}
.k-toggle{stroke:var(--k-muted)}
.k-frame>.k-shape{fill:var(--k-frame);stroke:var(--k-border)}
.k-band{fill:var(--k-tint)}
.k-region>.k-shape,.k-any>.k-shape{fill:var(--k-paper);stroke:var(--k-line);stroke-width:1;stroke-dasharray:5 4}
.k-initial>.k-shape{fill:var(--k-strong);stroke:none}
.k-final.k-ends-failed>.k-detail,.k-final.k-ends-incomplete>.k-detail{fill:var(--k-own)}
.k-arrow{--k-own:var(--k-line)}
.k-line{fill:none;stroke:var(--k-own);stroke-width:1.25}
.k-head{fill:var(--k-own)}
.k-label>rect{fill:var(--k-card);stroke:var(--k-border)}
.k-main{--k-own:var(--k-strong)}
.k-main>.k-line{stroke-width:2}
.k-timer>.k-line{stroke-dasharray:.1 4;stroke-linecap:round;stroke-width:2}
.k-error{--k-own:var(--k-fault)}
.k-error>.k-line{stroke-dasharray:4 3;stroke-width:1.1}
.k-error>.k-label>rect{fill:var(--k-paper);stroke:var(--k-fault);stroke-opacity:.5}
.k-error>.k-label>text{fill:var(--k-fault-ink)}
.k-run .k-box[transform]:not(.visited),.k-run .k-arrow:not(.k-legend *,.taken,.uncovered)>path,.k-run .k-arrow:not(.taken,.uncovered) text{opacity:.5}
.k-arrow.taken,.k-sample-taken{--k-own:var(--k-run)}
.k-arrow.taken.k-error{--k-own:var(--k-bad)}
.k-arrow.uncovered,.k-sample-uncovered{--k-own:var(--k-untested)}
.k-arrow.taken>.k-line,.k-sample-taken>.k-line{stroke-width:2.5}
.k-arrow.uncovered>.k-line,.k-sample-uncovered>.k-line{stroke-width:2.5;stroke-dasharray:9 3 2 3;stroke-linecap:butt}
.k-arrow.taken>.k-label>rect,.k-arrow.uncovered>.k-label>rect{stroke:var(--k-own);stroke-opacity:1}
.k-detail.taken{fill:var(--k-run)}
.k-detail.uncovered{fill:var(--k-untested);text-decoration:underline}
.k-box.active>.k-shape,.k-sample-active>.k-shape{stroke:var(--k-run);stroke-width:3;filter:drop-shadow(0 0 4px var(--k-run))}
.k-frame.active>.k-shape,.k-region.active>.k-shape{stroke-width:1.5;filter:none}
.k-box.failed>.k-shape,.k-sample-failed>.k-shape{stroke:var(--k-bad);stroke-width:3;stroke-dasharray:7 3;filter:none}
.k-state.failed>.k-shape,.k-sample-failed>.k-shape{fill:var(--k-bad-tint)}
`;
