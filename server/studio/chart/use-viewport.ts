import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Point, Size } from '../../../src/diagram/geometry.ts';
import { useSize } from '../ui/use-size.ts';

const LARGEST = 3;
const LARGEST_FIT = 1.1;
/** A chart that would be smaller than this when fitted opens at this scale, and scrolls. */
const READABLE = 0.6;
/** The same on a phone, where the smallest text then has 10 pixels. */
const READABLE_ON_A_PHONE = 0.91;
const PHONE = matchMedia('(max-width: 760px)');
const DRAG_PIXELS = 4;

type Viewport = {
  readonly scale: number;
  /** False until the box has a size. */
  readonly measured: boolean;
  readonly zoom: (factor: number) => void;
  readonly fit: () => void;
};

/** Zooms a picture in a scrolling box. Panning is scrolling, so wheels, fingers and focus all work as usual. */
export function useViewport(ref: RefObject<HTMLElement | null>, picture: Size): Viewport {
  const room = useSize(ref);
  const [chosen, setChosen] = useState<number | 'fit'>();
  const fitted = Math.min(LARGEST_FIT, room.width / picture.width, room.height / picture.height) * 0.99;
  const across = (room.width - 16) / picture.width;
  const least = PHONE.matches ? READABLE_ON_A_PHONE : READABLE;
  const opening = fitted >= least ? fitted : Math.max(least, Math.min(0.8, across));
  const scale = chosen === 'fit' ? fitted : (chosen ?? opening);
  const held = useRef<{ spot: Point; at: Point } | null>(null);

  /** Keeps the spot under `around`, a point on the screen, where it is. */
  const zoom = (factor: number, around?: Point): void => {
    const frame = ref.current?.getBoundingClientRect();
    const drawn = ref.current?.firstElementChild?.getBoundingClientRect();
    if (!frame || !drawn) return;
    const at = around ?? { x: frame.x + frame.width / 2, y: frame.y + frame.height / 2 };
    held.current = { at, spot: { x: (at.x - drawn.x) / drawn.width, y: (at.y - drawn.y) / drawn.height } };
    setChosen(Math.min(LARGEST, Math.max(Math.min(fitted, 0.2), (drawn.width / picture.width) * factor)));
  };
  const latest = useRef(zoom);
  latest.current = zoom;

  useLayoutEffect(() => {
    const box = ref.current;
    const drawn = box?.firstElementChild?.getBoundingClientRect();
    if (!box || !drawn) return;
    if (held.current) {
      const { spot, at } = held.current;
      box.scrollBy(drawn.x + spot.x * drawn.width - at.x, drawn.y + spot.y * drawn.height - at.y);
      held.current = null;
    } else {
      box.scrollLeft = (box.scrollWidth - box.clientWidth) / 2;
    }
  }, [ref, scale, picture.width]);

  useEffect(() => {
    const stop = new AbortController();
    if (ref.current) listen(ref.current, (factor, around) => latest.current(factor, around), stop.signal);
    return () => stop.abort();
  }, [ref]);

  return { scale, measured: room.width > 0, zoom, fit: () => setChosen('fit') };
}

function listen(box: HTMLElement, zoom: (factor: number, around: Point) => void, signal: AbortSignal): void {
  const options = { signal, passive: false };
  let dragged = 0;
  let spread = 0;

  // A pinch on a trackpad arrives as a wheel with the control key.
  const onWheel = (event: WheelEvent): void => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150), { x: event.clientX, y: event.clientY });
  };
  const onTouch = (event: TouchEvent): void => {
    const [a, b] = [event.touches.item(0), event.touches.item(1)];
    if (!a || !b) return;
    if (event.cancelable) event.preventDefault();
    const before = event.type === 'touchmove' ? spread : 0;
    spread = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    if (before) zoom(spread / before, { x: (a.clientX + b.clientX) / 2, y: (a.clientY + b.clientY) / 2 });
  };
  const onMove = (event: PointerEvent): void => {
    if (event.pointerType !== 'mouse' || event.buttons !== 1) return;
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    if (dragged <= DRAG_PIXELS) return;
    // From here on the click goes to the box, so letting go over a state does not pick it.
    box.setPointerCapture(event.pointerId);
    box.scrollBy(-event.movementX, -event.movementY);
  };

  box.addEventListener('wheel', onWheel, options);
  box.addEventListener('touchstart', onTouch, options);
  box.addEventListener('touchmove', onTouch, options);
  box.addEventListener('pointerdown', () => (dragged = 0), options);
  box.addEventListener('pointermove', onMove, options);
}
