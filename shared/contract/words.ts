// Numbers and lists in the messages that people read.

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Names that stand for `count` things. */
export const examplesOf = (names: string[], count: number): string =>
  names.join(', ') + (count > names.length ? ` and ${count - names.length} more` : '');

export const firstNames = (names: string[], most: number): string =>
  examplesOf(names.slice(0, most), names.length);

/** The first items, and then one that counts the rest. */
export const firstItems = (items: string[], most: number): string[] =>
  items.length > most ? [...items.slice(0, most), `and ${items.length - most} more`] : items;
