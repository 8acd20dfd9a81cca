import { isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** What stands in the text for bytes that are not valid in its encoding. */
export const unreadable = '\ufffd';
export const unreadableAdvice = 'these bytes are not UTF-8: save the text as UTF-8';

/** Decodes as a browser does: by the byte order mark, if there is one. Every line end becomes LF. */
export function decodeText(bytes: Uint8Array): { text: string; damaged: boolean } {
  // Without a mark, YAML and JSON show UTF-16 by the zero byte of their first character.
  const unmarked = ['utf-16be', 'utf-16le'][bytes.indexOf(0)] ?? 'utf-8';
  const text = legacyHookDecode(bytes, unmarked).replace(/\r\n?/g, '\n');
  return { text, damaged: text.includes(unreadable) && !isUtf8(bytes) };
}
