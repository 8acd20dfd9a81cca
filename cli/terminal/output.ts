import { hasCode } from '../../shared/system/errors.ts';

export interface JsonOption {
  json?: boolean;
}

/** Users' text must not steer the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** A command's result: JSON, or else text. */
export function print({ json }: JsonOption, data: unknown, text: () => string): void {
  console.log(json ? JSON.stringify(data) : printable(text()));
}

/** Progress goes to stderr, so that stdout holds the result alone. */
export function progress(line: string): void {
  console.error(printable(line));
}

export function table(rows: (string | number | undefined)[][]): string {
  const cells = rows.map((row) => row.map((cell) => String(cell ?? '-')));
  const widthOf = (column: number): number =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0);
  const widths = (cells[0] ?? []).map((_, column) => widthOf(column));
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** 2 if the call was wrong; 1 if the work was refused or failed. */
export function exitCodeFor(error: unknown): number {
  return hasCode(error, 'BadRequest', 'BadSpec', 'BadConfig', 'BadAccount') ? 2 : 1;
}

/** Output to a pipe is lost if the process exits before it has been written. */
export async function flush(): Promise<void> {
  for (const stream of [process.stdout, process.stderr])
    await new Promise((resolve) => stream.write('', resolve));
}
