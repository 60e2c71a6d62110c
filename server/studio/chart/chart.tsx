import './chart.css';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useMemo, useRef } from 'preact/hooks';
import { draw } from '../../../src/diagram/draw.ts';
import type { Box, Layout } from '../../../src/diagram/geometry.ts';
import type { Overlay } from '../../../src/diagram/marks.ts';
import type { Resource } from '../api/use-resource.ts';
import { amend, useRoute } from '../route.ts';
import { theme } from '../shell/theme.ts';
import { useStore } from '../store.ts';
import { IconButton } from '../ui/icon.tsx';
import { Pending } from '../ui/states.tsx';
import { Legend } from './legend.tsx';
import { OpenTarget, type Pin, PinMark, toNode } from './picture.tsx';
import { nearestDrawn } from '../../../src/core/chart-states.ts';
import { useViewport } from './use-viewport.ts';

const ZOOM_STEP = 1.25;
const MOVES: Readonly<Record<string, number>> = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

/** Shades states and thickens arrows, each by a share from 0 to 1. The kinds of step then lose their colours. */
export type Heat = {
  readonly tone: Pin['tone'];
  readonly states: ReadonlyMap<string, number>;
  readonly transitions?: ReadonlyMap<string, number>;
};

type Props = {
  overlay?: Overlay;
  /** By state. One in a closed child goes on the child. */
  pins?: ReadonlyMap<string, Pin>;
  heat?: Heat;
  selected?: string;
  onSelect: (state: string) => void;
};

/** A statechart to pan, zoom and pick states from. `children` go below it. */
export function Chart({
  layout,
  children,
  ...props
}: Props & { layout: Resource<Layout>; children?: ComponentChildren }): VNode {
  return (
    <section class="chart" aria-label="Chart">
      {layout.data ? (
        <Canvas layout={layout.data} {...props} />
      ) : (
        <Pending error={layout.error} what="the chart" />
      )}
      {children}
    </section>
  );
}

function Canvas({ layout, overlay = {}, pins, heat, selected, onSelect }: Props & { layout: Layout }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const colours = useStore(theme);
  const allOpen = useRoute().query.get('open') === '*';
  const { taken, uncovered } = overlay;
  const states = useMemo(() => inReadingOrder(layout), [layout]);
  const shownAs = (state: string): Box | undefined => states.get(nearestDrawn(state, states) ?? state);

  const picture = useMemo(() => {
    const svg = draw(layout, { taken, uncovered, legend: false, theme: colours });
    const picked = selected === undefined ? undefined : shownAs(selected);
    const tabStop = picked ?? states.values().next().value;
    const seen = new Set<Box>();
    const node = toNode(svg, ({ attributes }) => {
      const width = heat?.transitions?.get(String(attributes['data-transition']));
      if (width !== undefined)
        return { 'data-heat': width > 0 ? 'some' : 'none', style: { '--heat': String(width) } };
      const state = states.get(String(attributes['data-state'] ?? '\0'));
      // An opened fan-out and its item share a name.
      if (!state || seen.has(state)) return undefined;
      seen.add(state);
      const marks = String(attributes.class).match(/(?<= )(active|failed)\b/g) ?? [];
      const pin = pins?.get(state.state ?? '')?.label ?? [];
      return {
        role: 'button',
        style: { '--heat': String(heat?.states.get(state.state ?? '') ?? 0) },
        tabindex: state === tabStop ? 0 : -1,
        'aria-pressed': state === picked,
        // Its <title> is its name.
        'aria-description': [...state.lines.slice(1).map(({ text }) => text), ...marks, pin]
          .flat()
          .join(', '),
      };
    });
    return {
      node,
      width: Number(svg.attributes.width),
      height: Number(svg.attributes.height),
      viewBox: String(svg.attributes.viewBox),
    };
  }, [layout, taken, uncovered, colours, selected, heat, pins]);
  const { scale, measured, zoom, fit } = useViewport(box, picture);

  const elementOf = (state: string | undefined): SVGElement | null | undefined =>
    state === undefined ? null : box.current?.querySelector(`.k-box[data-state="${CSS.escape(state)}"]`);
  const followed = selected ?? taken?.active?.at(-1);
  useEffect(() => {
    if (followed !== undefined) bringIntoView(box.current, elementOf(shownAs(followed)?.state));
  }, [followed, layout, measured]);

  const toggle = ({ opens = [], opened }: Box): void => {
    const open = layout.boxes.flatMap((each) => (each.opened ? (each.opens ?? []) : []));
    amend({ open: opened ? open.filter((key) => !opens.includes(key)) : [...open, ...opens] });
  };
  const onClick = ({ target }: MouseEvent): void => {
    const { state, toggles } = dataAt(target);
    const toggled = layout.boxes.find(({ id }) => id === toggles);
    if (toggled) toggle(toggled);
    else if (state !== undefined) onSelect(state);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { state } = dataAt(event.target);
    const at = state === undefined ? undefined : states.get(state);
    const [move, names] = [MOVES[event.key], [...states.keys()]];
    if (event.key === '+' || event.key === '=') zoom(ZOOM_STEP);
    else if (event.key === '-') zoom(1 / ZOOM_STEP);
    else if (event.key === '0') fit();
    else if (state === undefined) return;
    else if (move) elementOf(names[names.indexOf(state) + move])?.focus();
    else if (event.key === 'Enter' || event.key === ' ') onSelect(state);
    else if (event.key === 'o' && at?.opens) toggle(at);
    else return;
    event.preventDefault();
  };

  return (
    <>
      <div class="canvas">
        <div class="viewport" ref={box} onClick={onClick} onKeyDown={onKeyDown}>
          <div
            class={heat ? `picture heat ${heat.tone}` : 'picture'}
            style={{ width: `${picture.width * scale}px`, height: `${picture.height * scale}px` }}
          >
            {picture.node}
            <svg class="over" viewBox={picture.viewBox} aria-hidden="true">
              {layout.boxes.map((each) => each.opens && <OpenTarget key={each.id} box={each} />)}
              {[...(pins ?? [])].map(([state, pin]) => {
                const on = shownAs(state);
                const hidden = on?.state !== state && (pin.tone === 'info' || pins?.has(on?.state ?? state));
                return on && !hidden && <PinMark key={`pin ${state}`} box={on} pin={pin} />;
              })}
            </svg>
          </div>
        </div>
        <div class="tools" role="group" aria-label="View">
          <IconButton icon="plus" label="Zoom in" onClick={() => zoom(ZOOM_STEP)} />
          <IconButton icon="minus" label="Zoom out" onClick={() => zoom(1 / ZOOM_STEP)} />
          <IconButton icon="fit" label="Fit the chart" onClick={fit} />
          {layout.boxes.some(({ opens }) => opens) && (
            <IconButton
              icon="many"
              label="Open all children and fan-outs"
              pressed={allOpen}
              onClick={() => amend({ open: allOpen ? undefined : '*' })}
            />
          )}
        </div>
      </div>
      {!heat && <Legend layout={layout} overlay={overlay} />}
    </>
  );
}

/** The box of each state, from top to bottom. */
function inReadingOrder({ boxes }: Layout): Map<string, Box> {
  const states = new Map<string, Box>();
  for (const box of boxes.toSorted((a, b) => a.y - b.y || a.x - b.x)) {
    if (box.state !== undefined && !states.has(box.state)) states.set(box.state, box);
  }
  return states;
}

function dataAt(target: EventTarget | null): DOMStringMap {
  const marked = target instanceof Element && target.closest<SVGElement>('[data-state], [data-toggles]');
  return marked ? marked.dataset : {};
}

/** Not `scrollIntoView`, which would move the page too. */
function bringIntoView(box: HTMLElement | null, element: Element | null | undefined): void {
  if (!box || !element) return;
  const [frame, it] = [box.getBoundingClientRect(), element.getBoundingClientRect()];
  if (it.top >= frame.top && it.bottom <= frame.bottom && it.left >= frame.left && it.right <= frame.right)
    return;
  box.scrollBy(
    it.x - frame.x + (it.width - frame.width) / 2,
    it.y - frame.y + Math.min(0, it.height - frame.height) / 2,
  );
}
