import { createInterface } from 'node:readline/promises';
import { BatonError } from '../../shared/system/errors.ts';

/** Asks on the terminal for the cluster's name, which is harder to give by habit than "y". It throws unless that is given. */
export async function confirm(cluster: string, warning: string): Promise<void> {
  if (!process.stdin.isTTY)
    throw new BatonError('BadRequest', `${warning} There is no terminal to ask on: pass --yes`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${warning} Type its name to go on: `);
  terminal.close();
  if (answer.trim() !== cluster) throw new BatonError('Cancelled', 'nothing was changed');
}
