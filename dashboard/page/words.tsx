// Baton's messages and names are written for a terminal and for programs. These put them into a page's terms.
import type { VNode } from 'preact';
import { moment } from './time.ts';

/** `backing up` for `backingUp`. */
export const wordsOf = (name: string): string =>
  name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

const times = /(?<![\w/-])\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)/g;

/** A line breaks between a command's words, and not after a flag's dashes. */
export function Code({ text }: { text: string }): VNode {
  return (
    <code>{text.split(/( )/).map((word, at) => (at % 2 === 0 ? <span key={at}>{word}</span> : word))}</code>
  );
}

/** A message with its commands as code, and its times in the zone of all the other times on the page. */
export function Prose({ text = '' }: { text: string | undefined }): VNode {
  const plain = (part: string): string =>
    part
      .replace(times, (time) => moment(time))
      .replace(/\brolledBack(?=[:,]|$)/g, wordsOf)
      .replaceAll(' -> ', ' → ');
  return (
    <>
      {text
        .split(/`([^`\n]+)`/)
        .map((part, at) => (at % 2 === 1 ? <Code key={at} text={part} /> : plain(part)))}
    </>
  );
}
