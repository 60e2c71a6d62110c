import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { IconButton } from './icon.tsx';

type SectionProps = { title: string; aside?: ComponentChildren; children: ComponentChildren };

export function Section({ title, aside, children }: SectionProps): VNode {
  return (
    <section class="section">
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Names and values. A row whose value is absent or false is left out. */
export function Facts({ rows }: { rows: Readonly<Record<string, ComponentChildren>> }): VNode {
  const shown = Object.entries(rows).filter(([, value]) => value === 0 || Boolean(value));
  return (
    <dl class="facts">
      {shown.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Renders its content only once it is opened, as that may be large. */
export function Fold({
  summary,
  children,
}: {
  summary: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  const [open, setOpen] = useState(false);
  return (
    <details class="fold" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {open && children}
    </details>
  );
}

type DetailProps = {
  title: string;
  icon?: VNode;
  /** It opens while something else is in use, so it must not scroll the page. */
  quiet?: boolean;
  onClose: () => void;
  children: ComponentChildren;
};

/** What a panel shows of the thing that was picked. Escape closes it. */
export function Detail({ title, icon, quiet, onClose, children }: DetailProps): VNode {
  const top = useRef<HTMLElement>(null);
  // On a phone the panel is above or below what was tapped.
  useEffect(() => {
    if (quiet) return;
    top.current?.scrollIntoView({ block: 'nearest' });
    // The link that led here may have gone with the panel's earlier content.
    const { activeElement, body } = document;
    if (activeElement === body || !activeElement?.checkVisibility())
      top.current?.querySelector('h2')?.focus({ preventScroll: true });
  }, [title, quiet]);
  useEffect(() => {
    const onKey = ({ key }: KeyboardEvent): void => {
      if (key === 'Escape' && !document.querySelector('dialog[open]')) onClose();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, [onClose]);
  return (
    <>
      <header class="detail-head" ref={top}>
        {icon}
        <h2 tabIndex={-1}>{title}</h2>
        <IconButton icon="close" label="Close" onClick={onClose} />
      </header>
      {children}
    </>
  );
}

type MeterProps = { label: string; used: number; of: number | null; text: string; tone?: string };

export function Meter({ label, used, of, text, tone = '' }: MeterProps): VNode {
  const share = of === null ? 0 : Math.min(1, used / of || 0);
  return (
    <div class={`meter ${tone}`}>
      <span>{label}</span>
      <span>{text}</span>
      {of !== null && <div class="track">{share > 0 && <div style={{ width: `${share * 100}%` }} />}</div>}
    </div>
  );
}
