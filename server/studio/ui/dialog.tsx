import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';

type Props = {
  title: string;
  /** The words on the button that goes ahead. */
  confirm: string;
  danger?: boolean;
  busy: boolean;
  onConfirm: () => void;
  onClose: () => void;
  children: ComponentChildren;
};

/** A modal form. It is open for as long as it is rendered. While `busy` it cannot be left, which would look like a cancel. */
export function Dialog({ title, confirm, danger, busy, onConfirm, onClose, children }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // The focus may have gone to a button at the end, past what has to be read.
    element?.scrollTo(0, 0);
    // Closing, unlike removing, gives the focus back.
    return () => element?.close();
  }, []);
  const closed = (element: HTMLDialogElement): void => {
    if (!element.isConnected) return;
    // A browser lets no page refuse a second Escape, so it is opened again.
    if (busy) element.showModal();
    else onClose();
  };
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={({ currentTarget }) => closed(currentTarget)}>
      <form
        class="stack"
        noValidate
        onSubmit={(event) => {
          event.preventDefault();
          onConfirm();
        }}
      >
        <h2 id={id}>{title}</h2>
        <fieldset class="stack" disabled={busy}>
          {children}
        </fieldset>
        <footer>
          <p class="muted" role="status">
            {busy && 'Sent, and it cannot be called back. Waiting for the answer…'}
          </p>
          <button type="button" class="button" disabled={busy} onClick={onClose}>
            Go back
          </button>
          <button class={`button ${danger ? 'danger' : 'primary'}`} aria-busy={busy}>
            {confirm}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
