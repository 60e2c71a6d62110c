import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Data } from '../../../src/core/data.ts';
import { messageOf } from '../../../src/core/errors.ts';
import { decodeText } from '../../../src/core/text.ts';
import { LIMITS } from '../../limits.ts';
import { fileSize } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import type { Shape } from './shape.ts';

type Props = {
  shape: Shape;
  text: string;
  label: string;
  uploads: boolean;
  /** What ties the control to its label and its problems. */
  ties: { id: string; 'aria-invalid': boolean; 'aria-describedby': string };
  onChange: (text: string) => void;
};

/** The control for one value that is neither an object nor a list. */
export function Control({ shape, text, label, uploads, ties, onChange }: Props): VNode {
  const onInput = ({ currentTarget }: { currentTarget: { value: string } }): void =>
    onChange(currentTarget.value);
  const common = { ...ties, value: text, onInput };
  if (shape.kind === 'file') return <FileControl {...{ text, ties, onChange }} />;
  if (shape.kind === 'choice') {
    return (
      <select {...common}>
        <option value="">Not chosen</option>
        {shape.options.map((option, index) => (
          <option value={index}>{optionName(option)}</option>
        ))}
      </select>
    );
  }
  if (shape.kind === 'date') return <input type="date" {...common} />;
  if (shape.kind === 'time') return <input type="datetime-local" step={1} {...common} />;
  if (shape.kind === 'number') return <input type="text" class="figure" autocomplete="off" {...common} />;

  // An input element would drop the line breaks.
  const isLine = shape.kind === 'line' && !/[\r\n]/.test(text);
  const takesFile = uploads && (shape.kind !== 'line' || !(shape.schema.format ?? shape.schema.maxLength));
  return (
    <>
      {isLine ? (
        <input type="text" autocomplete="off" {...common} />
      ) : (
        <textarea
          rows={4}
          class={shape.kind === 'json' ? 'mono' : undefined}
          spellcheck={shape.kind !== 'json'}
          {...common}
        />
      )}
      {takesFile && (
        <Upload
          look="link"
          words="Load from a file"
          attributes={{ 'aria-label': `Load from a file: ${label}` }}
          onFile={(bytes, name) => onChange(decodeText(bytes, name))}
        />
      )}
    </>
  );
}

function optionName(option: Data): string {
  if (typeof option === 'boolean') return option ? 'Yes' : 'No';
  return typeof option === 'string' ? option : JSON.stringify(option);
}

function FileControl({ text, ties, onChange }: Pick<Props, 'text' | 'ties' | 'onChange'>): VNode {
  const [chosen, setChosen] = useState({ name: '', text: '' });
  const onFile = (bytes: Uint8Array, name: string): void => {
    const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''));
    setChosen({ name, text: base64 });
    onChange(base64);
  };
  return (
    <div class="row">
      <Upload look="button" words="Choose a file" attributes={ties} onFile={onFile} />
      {text && (
        <>
          <span class="muted">
            {chosen.text === text ? chosen.name : 'A file'}, {fileSize(text)}
          </span>
          <button type="button" class="link" onClick={() => onChange('')}>
            Remove
          </button>
        </>
      )}
    </div>
  );
}

type UploadProps = {
  look: 'link' | 'button';
  words: string;
  attributes: Props['ties'] | { 'aria-label': string };
  /** May throw, to refuse the file. */
  onFile: (bytes: Uint8Array, name: string) => void;
};

function Upload({ look, words, attributes, onFile }: UploadProps): VNode {
  const [problem, setProblem] = useState<string>();
  const take = async (input: HTMLInputElement): Promise<void> => {
    const file = input.files?.[0];
    if (!file) return;
    try {
      if (file.size === 0) throw new Error(`${file.name} is empty.`);
      if (file.size > LIMITS.bodyBytes)
        throw new Error(`${file.name} is over the limit of ${LIMITS.bodyBytes / 2 ** 20} MB.`);
      onFile(new Uint8Array(await file.arrayBuffer()), file.name);
      setProblem(undefined);
    } catch (error) {
      setProblem(messageOf(error));
    }
    // Choosing the same file again must count as a change.
    input.value = '';
  };
  return (
    <>
      <span class={`${look} upload`}>
        <Icon name="upload" />
        {words}
        <input type="file" {...attributes} onChange={({ currentTarget }) => void take(currentTarget)} />
      </span>
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
    </>
  );
}
