/** One word, as it must be typed into the user's shell. */
export function quote(word: string): string {
  if (process.platform === 'win32') {
    return /^[\p{L}\p{N}_.:/\\=-]+$/u.test(word) ? word : `"${word.replaceAll('"', '\\"')}"`;
  }
  return /^[\p{L}\p{N}_.,:/@%+=-]+$/u.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
