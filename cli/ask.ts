import { createInterface } from 'node:readline/promises';

/** Asks on the terminal for the cluster's name, which is harder to give by habit than "y". */
export async function confirmedByName(cluster: string, warning: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${warning} Type its name to go on: `);
  terminal.close();
  return answer.trim() === cluster;
}
