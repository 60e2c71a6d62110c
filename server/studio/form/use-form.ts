import { useEffect, useState } from 'preact/hooks';
import type { Data } from '../../../src/core/data.ts';
import type { Issue } from '../../../src/core/schema.ts';
import type { Shape } from '../../../src/core/shape.ts';
import { type ApiError, toApiError } from '../api/client.ts';
import { useAction } from '../api/use-action.ts';
import { useDraft } from './drafts.ts';
import type { FieldsProps } from './fields.tsx';
import { parsedToForm, slotOf, toForm } from './form-value.ts';
import { isWithin } from './problems.ts';
import { fromForm } from './read.ts';

export type Form = {
  readonly fields: Pick<FieldsProps, 'slot' | 'issues' | 'onChange'>;
  readonly busy: boolean;
  /** A refusal that belongs to no field. */
  readonly error?: ApiError;
  /** Puts each issue beside its field, in place of the earlier ones. */
  readonly show: (issues: readonly Issue[]) => void;
  /** Sends the value, unless the fields now show why there is none. Once it is sent, the draft goes. */
  readonly submit: (send: (value: Data) => Promise<unknown>) => void;
  /** As `submit`, for a request that does not need the fields. */
  readonly perform: (send: () => Promise<unknown>) => void;
};

type Options = {
  readonly initial?: Data;
  /** In place of `initial`, a value from a log, which has been through its schema. */
  readonly parsed?: Data;
  /** The name under which what is entered is kept. See `useDraft`. */
  readonly draft?: string;
};

/** A form for a value of this shape, and the request that sends it. */
export function useForm(shape: Shape, { initial, parsed, draft }: Options = {}): Form {
  const [entered, setEntered] = useDraft(draft, () =>
    parsed === undefined ? toForm(shape, initial) : parsedToForm(shape, parsed),
  );
  const [issues, setIssues] = useState<readonly Issue[]>([]);
  const [shown, setShown] = useState(0);
  const action = useAction();
  const slot = slotOf(shape, entered, shape.kind !== 'any');

  useEffect(() => {
    if (shown === 0 || issues.length === 0) return;
    const within = document.querySelector('dialog[open]') ?? document;
    const control = within.querySelector<HTMLElement>('[aria-invalid="true"]');
    (control ?? within.querySelector('.problem:not(:empty)'))?.scrollIntoView({ block: 'center' });
    control?.focus();
  }, [shown]);

  const show: Form['show'] = (found) => {
    setIssues(found);
    setShown((times) => times + 1);
  };
  const perform: Form['perform'] = (send) =>
    action.perform(async () => {
      try {
        await send();
        setEntered(undefined);
      } catch (error) {
        show(toApiError(error).issues);
        throw error;
      }
    });
  return {
    fields: {
      slot,
      issues,
      onChange(next, path = []) {
        setEntered(next);
        setIssues(issues.filter((issue) => !isWithin(issue, path)));
      },
    },
    busy: action.busy,
    error: action.error?.issues.length ? undefined : action.error,
    show,
    perform,
    submit(send) {
      const result = fromForm(slot);
      show(result.issues);
      if (result.issues.length === 0) perform(() => send(result.value));
    },
  };
}
