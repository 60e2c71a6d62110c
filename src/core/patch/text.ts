// oxlint-disable-next-line no-control-regex
const NEEDS_ESCAPE = /["\\\u0000-\u001f\ud800-\udfff]/;
const LONGEST_KEPT_KEY = 32;
const KEPT_KEYS = 2048;

/** What goes before a member's value in a JSON object. */
type Label = { readonly first: string; readonly later: string };

// Nearly every key of a patch was in the patch before.
const labels = new Map<string, Label>();

/** A string as JSON. NUL and lone surrogates are escaped too, so any database takes it. */
export function quote(text: string): string {
  return NEEDS_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`;
}

export function labelOf(key: string): Label {
  const known = labels.get(key);
  if (known) return known;
  const first = `${quote(key)}:`;
  const label = { first, later: `,${first}` };
  if (labels.size >= KEPT_KEYS) labels.clear();
  if (key.length <= LONGEST_KEPT_KEY) labels.set(key, label);
  return label;
}
