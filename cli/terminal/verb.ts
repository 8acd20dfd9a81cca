import type { Command } from 'commander';
import { BatonError } from '../../shared/system/errors.ts';

export type Verb = () => Promise<{ run: (...args: never[]) => Promise<void> }>;

async function withHint(error: unknown, name: unknown): Promise<never> {
  if (!(error instanceof BatonError) || error.code !== 'UnknownCluster') throw error;
  const { clusterHint, knownClusters } = await import('./cluster-names.ts');
  const hint = clusterHint(name, await knownClusters());
  throw hint ? new BatonError(error.code, `${error.message} (${hint})`, { cause: error }) : error;
}

/** Adds a verb whose code is loaded only if it is called. */
export function verb(parent: Command, usage: string, summary: string, load: Verb): Command {
  return parent
    .command(usage)
    .description(summary)
    .action(async (...args) =>
      (await load()).run(...(args as never[])).catch((error) => withHint(error, args[0])),
    );
}

export const json = ['--json', 'print JSON alone on stdout'] as const;

export const force = ['--force', 'go on although an advisory check objects'] as const;
export const now = ['--now', 'wait neither for a maintenance window nor for working pods'] as const;
export const canary = [
  '--canary <share>',
  'first send this share of the requests to the new slot, such as 10%',
] as const;
