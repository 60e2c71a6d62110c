/** Who can write a value. */
export const SOURCES = ['input', 'event', 'code', 'model', 'person'] as const;

export type Source = (typeof SOURCES)[number];
