import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { Layout } from '../../../src/diagram/geometry.ts';
import { drawLegend } from '../../../src/diagram/legend.ts';
import type { Overlay } from '../../../src/diagram/marks.ts';
import { theme } from '../shell/theme.ts';
import { useStore } from '../store.ts';
import { useSize } from '../ui/use-size.ts';
import { toNode } from './picture.tsx';

const SCALE = 0.92;
const PADDING = 3;
/** Names every mark of a path, so that the legend keeps its size while one is played. */
const ANY_PATH = { active: [''], failed: [''] };

export function Legend({ layout, overlay }: { layout: Layout; overlay: Overlay }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const width = Math.max(useSize(box).width, 200) / SCALE;
  const marks = { ...overlay, taken: overlay.taken && ANY_PATH };
  const { element, height } = drawLegend(layout, marks, width - 2 * PADDING);
  return (
    <div class="legend">
      <div ref={box}>
        <svg
          class={`k-diagram k-${useStore(theme)}`}
          viewBox={`${-PADDING} ${-PADDING} ${width} ${height + 2 * PADDING}`}
          role="group"
          aria-label="Legend"
        >
          {toNode(element)}
        </svg>
      </div>
    </div>
  );
}
