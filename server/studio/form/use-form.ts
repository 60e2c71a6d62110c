import { useEffect, useState } from 'preact/hooks';
import type { Data } from '../../../src/core/data.ts';
import type { Issue } from '../../../src/core/schema.ts';
import type { ApiError } from '../api/client.ts';
import { useAction } from '../api/use-action.ts';
import type { FieldsProps } from './fields.tsx';
import { type FormValue, fromForm, toForm } from './form-value.ts';
import type { Shape } from './shape.ts';

export type Form = {
  readonly fields: Pick<FieldsProps, 'shape' | 'entered' | 'issues' | 'onChange'>;
  readonly busy: boolean;
  /** A refusal that belongs to no field. */
  readonly error?: ApiError;
  /** The value, or nothing if the fields now show why there is none. */
  readonly read: () => { readonly value: Data } | undefined;
  readonly submit: (send: (value: Data) => Promise<unknown>) => void;
  /** As `submit`, for a request that does not need the fields. */
  readonly perform: (send: () => Promise<unknown>) => void;
};

/** A form for a value of this shape, and the request that sends it. */
export function useForm(shape: Shape, initial?: Data): Form {
  const [entered, setEntered] = useState<FormValue>(() => toForm(shape, initial));
  const [found, setFound] = useState<readonly Issue[]>([]);
  const { busy, error, perform } = useAction();
  const issues = found.length > 0 ? found : (error?.issues ?? []);

  useEffect(() => {
    if (issues.length > 0) document.querySelector<HTMLElement>('[aria-invalid="true"]')?.focus();
  }, [found, error]);

  const read: Form['read'] = () => {
    const result = fromForm(shape, entered);
    setFound(result.issues);
    return result.issues.length === 0 ? result : undefined;
  };
  return {
    fields: { shape, entered, issues, onChange: setEntered },
    busy,
    error: error?.issues.length ? undefined : error,
    read,
    perform,
    submit(send) {
      const result = read();
      if (result) perform(() => send(result.value));
    },
  };
}
