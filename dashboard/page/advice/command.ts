// The page changes nothing. It offers the commands that would.
import { shellWord } from '../../../shared/system/shell.ts';

export interface Advice {
  to: string;
  command: string;
}

export const advise = (to: string, ...words: string[]): Advice => ({
  to,
  command: ['baton', ...words].map(shellWord).join(' '),
});

type Value = string | number | boolean | string[] | undefined;

/** The flags that give these fields, such as `--across-minors` for `acrossMinors`. A field that is false has none. */
export function flagsOf(fields: Record<string, Value>): string[] {
  return Object.entries(fields).flatMap(([name, value]) => {
    if (value === undefined || value === false) return [];
    const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    return value === true ? [flag] : [flag, ...[value].flat().map(String)];
  });
}

/** Here false is not the default: it overrides the cluster's file. */
export const reversibility = (reversible: boolean | undefined): string[] =>
  flagsOf({ reversible, noReversible: reversible === false });
