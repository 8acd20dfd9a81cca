import { userInfo } from 'node:os';
import type { BusAddress } from '../../shared/bus/options.ts';
import { Client } from '../../shared/client/client.ts';
import { dnsLabel } from '../../shared/contract/fields.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { Layout, stateDirFrom } from '../../shared/host/layout.ts';
import { BatonError } from '../../shared/system/errors.ts';

export function localLayout(): Layout {
  return new Layout(stateDirFrom(process.env));
}

/** A name goes into subjects and paths, so it is checked before anything is sent. */
export function clusterName(name: string): string {
  return parseInput(dnsLabel, name, 'BadRequest');
}

export async function withClient<T>(use: (client: Client) => Promise<T>, address?: BusAddress): Promise<T> {
  const client = await Client.connect(address);
  try {
    return await use(client);
  } finally {
    await client.close();
  }
}

export function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // In a container, a uid may have no account.
    return undefined;
  }
}

export const interruptions = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Aborts at Ctrl-C or SIGTERM. Later signals do nothing, so that a clean-up is not cut short. */
export function untilInterrupted(): AbortSignal {
  const interrupted = new AbortController();
  for (const name of interruptions)
    process.on(name, () => interrupted.abort(new BatonError('Cancelled', 'interrupted')));
  return interrupted.signal;
}
