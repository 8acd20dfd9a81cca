/** Begins each line that explains a skip. The runner repeats these lines in its summary. */
export const skipMark = 'Skipping tests: ';

/**
 * The condition of every `skipIf`. `obstacle` says why this machine cannot run the tests, and is false or
 * undefined if it can. In CI an obstacle fails the file, because a skip there would hide that nothing was tested.
 */
export function cannotRun(obstacle: string | false | undefined): boolean {
  if (!obstacle) return false;
  if (process.env.CI === 'true') throw new Error(`CI may skip no test, but ${obstacle}`);
  process.stderr.write(`${skipMark}${obstacle}\n`);
  return true;
}
