import type { ComponentChildren, VNode } from 'preact';
import type { ApiError } from '../api/client.ts';
import { refresh } from '../api/connection.ts';
import { Icon, type IconName } from './icon.tsx';

type EmptyProps = { icon: IconName; title: string; children?: ComponentChildren };

export function Empty({ icon, title, children }: EmptyProps): VNode {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Stands in for what has not loaded: the wait for it, or the reason. */
export function Pending({ error, what }: { error?: ApiError; what: string }): VNode {
  if (!error) {
    return (
      <p class="empty loading" role="status">
        <Icon name="running" />
        Loading {what}…
      </p>
    );
  }
  const missing = error.code.endsWith('not_found');
  return (
    <Empty
      icon={missing ? 'question' : 'irreversible'}
      title={`Could not ${missing ? 'find' : 'load'} ${what}`}
    >
      <p role="alert">{error.message}</p>
      <button type="button" class="button" onClick={refresh}>
        Try again
      </button>
    </Empty>
  );
}

type NoticeProps = {
  tone: 'bad' | 'warn' | 'info';
  icon?: IconName;
  alert?: boolean;
  children: ComponentChildren;
};

export function Notice({ tone, icon = 'irreversible', alert, children }: NoticeProps): VNode {
  return (
    <div class={`notice ${tone}`} role={alert ? 'alert' : undefined}>
      <Icon name={icon} />
      <div>{children}</div>
    </div>
  );
}

export function Refusal({ error }: { error?: ApiError }): VNode | null {
  return error ? (
    <Notice tone="bad" alert>
      {error.message}
    </Notice>
  ) : null;
}
