import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { fileSize } from '../ui/format.ts';

/**
 * The types that are shown, by how their base64 starts. None can hold script that a browser runs in this origin,
 * as HTML or SVG could. Any other file is only ever a download, with no type.
 */
const TYPES = [
  { start: 'JVBERi', type: 'application/pdf', ending: 'pdf', name: 'PDF' },
  { start: 'iVBORw0KGg', type: 'image/png', ending: 'png', name: 'PNG image' },
  { start: '/9j/', type: 'image/jpeg', ending: 'jpg', name: 'JPEG image' },
] as const;
const UNKNOWN = { type: 'application/octet-stream', ending: 'bin', name: 'File' } as const;

/** For text that has no schema to say so. */
export function looksLikeFile(text: string): boolean {
  return text.length > 100 && TYPES.some(({ start }) => text.startsWith(start)) && isBase64(text);
}

export function isBase64(text: string): boolean {
  const bare = text.replace(/={1,2}$/, '');
  return !/[^A-Za-z\d+/]/.test(bare) && (bare === text ? text.length % 4 !== 1 : text.length % 4 === 0);
}

/** A file that is held as base64. `name` is for its download, without an ending. */
export function Attachment({ base64, name }: { base64: string; name: string }): VNode {
  const kind = TYPES.find(({ start }) => base64.startsWith(start)) ?? UNKNOWN;
  const [url, setUrl] = useState<string>();
  const [isOpen, setOpen] = useState(false);
  useEffect(() => {
    const binary = atob(base64);
    const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
    const made = URL.createObjectURL(new Blob([bytes], { type: kind.type }));
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [base64, kind]);

  const isPdf = kind.ending === 'pdf';
  const file = `${name.replace(/[^\p{L}\p{N}]+/gu, '-').replace(/^-|-$/g, '') || 'file'}.${kind.ending}`;
  return (
    <div class="stack tight attachment">
      <p class="row">
        <span>
          {kind.name}, {fileSize(base64)}
        </span>
        {/* Most phones cannot show a PDF inside a page, and open the download instead. */}
        {kind !== UNKNOWN && (!isPdf || navigator.pdfViewerEnabled) && (
          <button type="button" class="button small" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            {isOpen ? 'Hide' : 'View'}
          </button>
        )}
        <a class="button small" download={file} href={url}>
          Download
        </a>
      </p>
      {isOpen && isPdf && url && <iframe title={file} src={`${url}#navpanes=0&view=FitH`} />}
      {isOpen && !isPdf && <img alt={file} src={`data:${kind.type};base64,${base64}`} />}
    </div>
  );
}
