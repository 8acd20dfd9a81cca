import { messageOf } from '../system/errors.ts';

/** A fault at a place in a user's text. Its message quotes nothing that could be a secret. */
export class TextFault extends Error {
  readonly offset: number;

  constructor(offset: number, message: string) {
    super(message);
    this.offset = offset;
  }
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split('\n').length;
}

/** An error's message, after its line in `text` if it has one. */
export function describeFault(text: string, error: unknown): string {
  return (error instanceof TextFault ? `line ${lineAt(text, error.offset)}: ` : '') + messageOf(error);
}

/** Names what a word processor or a web page puts in place of a plain character, if `text` has any. */
export function typographyIn(text: string): string | undefined {
  if (/[\u2018\u2019\u201c-\u201e]/.test(text)) return 'curly quotes: type straight ones';
  if (/[\u2010-\u2015\u2212]/.test(text)) return 'a typographic dash: type hyphens';
  if (/[\u00a0\u200b\u202f\ufeff]/.test(text)) return 'an invisible or no-break space: type it again';
  return undefined;
}
