import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Keelson`;
  }, [title]);
}

/** A view that scrolls as a whole, under a heading. */
export function Page({ title, children }: { title: string; children: ComponentChildren }): VNode {
  useTitle(title);
  return (
    <div class="page">
      <h1>{title}</h1>
      {children}
    </div>
  );
}

type Tab = { readonly label: string; readonly href: string; readonly current: boolean };

export function Tabs({ label, tabs }: { label: string; tabs: readonly Tab[] }): VNode {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <a key={tab.label} href={tab.href} aria-current={tab.current ? 'page' : undefined}>
          {tab.label}
        </a>
      ))}
    </nav>
  );
}
