import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../../../src/core/errors.ts';
import { decodeText } from '../../../src/core/text.ts';
import { LIMITS } from '../../limits.ts';
import { dayOrTime, fileSize } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import type { Leaf, Path, Slot } from './form-value.ts';
import { optionName } from './labels.ts';
import { readBlank } from './read.ts';
import { readDay, readTime } from './times.ts';

type Props = {
  slot: Slot;
  leaf: Leaf;
  label: string;
  path: Path;
  uploads: boolean;
  /** What ties the control to its label and its problems. */
  ties: { id: string; 'aria-invalid': boolean; 'aria-describedby': string };
  onChange: (text: string) => void;
};

/** Text that may be longer than this gets a box of several lines. */
const LONGEST_LINE = 300;
const PROSE =
  /text|body|content|document|message|summary|description|note|comment|prompt|reason|task|topic|question|patch/i;

/** The control for one value that has no parts. */
export function Control(props: Props): VNode {
  const { slot, leaf, label, path, uploads, ties, onChange } = props;
  const { kind, text } = leaf;
  const onInput = ({ currentTarget }: { currentTarget: { value: string } }): void =>
    onChange(currentTarget.value);
  const common = { ...ties, value: text, onInput };
  // Once it is cleared it no longer stands for what it was filled with.
  const blank = blankName(text === '' ? slot : { ...slot, entered: { kind, text: '' } });
  if (kind === 'file') return <FileControl {...{ text, ties, onChange }} />;
  if (kind === 'choice') {
    const { options } = slot.shape;
    const isGone = text !== '' && !options.some((option) => JSON.stringify(option) === text);
    return (
      <select {...common}>
        <option value="">{blank ?? 'Not chosen'}</option>
        {options.map((option) => (
          <option key={JSON.stringify(option)} value={JSON.stringify(option)}>
            {optionName(option, options)}
          </option>
        ))}
        {isGone && <option value={text}>{optionName(JSON.parse(text))} (no longer offered)</option>}
      </select>
    );
  }
  const line = { type: 'text', autocomplete: 'off', placeholder: blank, ...common } as const;
  if (kind === 'number') return <input class="figure" {...line} />;
  if (kind === 'date' || kind === 'time') {
    return (
      <Calendar {...props}>
        <input class="figure" {...line} placeholder={kind === 'date' ? 'YYYY-MM-DD' : 'YYYY-MM-DD hh:mm'} />
      </Calendar>
    );
  }

  const { format, maxLength } = slot.shape.keywords;
  const name = String(path.findLast((part) => typeof part === 'string') ?? '');
  const isLong = typeof maxLength === 'number' ? maxLength > LONGEST_LINE : PROSE.test(name);
  const isProse = kind === 'any' || (isLong && !format);
  return (
    <>
      {/* An input element would drop the line breaks. */}
      {isProse || /[\r\n]/.test(text) ? (
        <textarea
          rows={4}
          class={kind === 'any' ? 'mono' : undefined}
          spellcheck={kind !== 'any'}
          placeholder={blank}
          {...common}
        />
      ) : (
        <input {...line} />
      )}
      {uploads && (isProse || !(format ?? maxLength)) && (
        <Upload
          look="link"
          words="Load from a file"
          attributes={{ 'aria-label': `Load from a file: ${label}` }}
          onFile={(bytes, file) => onChange(decodeText(bytes, file))}
        />
      )}
    </>
  );
}

/** What is sent for a control that is left blank, if that is not plain to see. */
export function blankName(slot: Slot): string | undefined {
  const reading = readBlank(slot);
  if ('problem' in reading || reading.value === '') return undefined;
  if (reading.value === null) return 'None';
  return slot.shape.fallback ? 'Its default' : 'Not given';
}

/** The browser's picker beside the text, and under it the day or time that the text was taken for. */
function Calendar({ leaf: { kind, text }, onChange, children }: Props & { children: VNode }): VNode {
  const reading = kind === 'date' ? readDay(text) : readTime(text);
  const day = readDay(text.slice(0, 10));
  return (
    <>
      <div class="calendar">
        {children}
        {/* Only for a pointer: the keyboard has the text. */}
        <span class="icon-button upload" aria-hidden="true">
          <Icon name="calendar" />
          <input
            type="date"
            tabIndex={-1}
            value={'value' in day ? text.slice(0, 10) : ''}
            onClick={({ currentTarget }) => currentTarget.showPicker()}
            onChange={({ currentTarget: { value } }) =>
              onChange(value && 'value' in day ? value + text.slice(10) : value)
            }
          />
        </span>
      </div>
      {'value' in reading && typeof reading.value === 'string' && (
        <p class="hint echo">{dayOrTime(reading.value)}</p>
      )}
    </>
  );
}

function FileControl({ text, ties, onChange }: Pick<Props, 'ties' | 'onChange'> & { text: string }): VNode {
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
