import { readFileSync } from 'node:fs';
import type { SlotName } from '../contract/fields.ts';
import { Api, type Endpoint, using } from '../kube/api.ts';
import { BatonError, messageOf } from '../system/errors.ts';
import { loopback } from '../system/ports.ts';
import { caNames, trustOf } from './keys.ts';
import type { Layout } from './layout.ts';
import { type ClusterRecord, frontAddress, type SlotConfig, serverPort, slotOf } from './record.ts';

/** The files in a cluster's `pki/` that every distribution provides. */
export const accessFiles = {
  /** The first server CA, which stays when it has been retired. */
  ca: 'server-ca.crt',
  admin: 'admin.pem',
  kubeconfig: 'admin.kubeconfig',
} as const;

/** The files in a slot of upstream's that a terminating front shares with the server. */
export const serverFiles = { serving: 'apiserver.pem', proxy: 'proxy-client.pem' } as const;

const read = (layout: Layout, { name }: ClusterRecord, file: string): string =>
  readFileSync(layout.pki(name, file), 'utf8');

/** The front, with the admin's certificate. */
export function frontEndpoint(layout: Layout, record: ClusterRecord): Endpoint {
  return {
    ...frontAddress(record),
    ca: trustOf(layout, record, caNames.server),
    identity: read(layout, record, accessFiles.admin),
  };
}

/** One slot's own port, with the admin's certificate. */
export function slotEndpoint(
  layout: Layout,
  record: ClusterRecord,
  slot: SlotName = record.activeSlot,
): Endpoint {
  return { ...frontEndpoint(layout, record), host: loopback, port: serverPort(record, slot) };
}

/** The admin's client for one slot's own port. */
export function slotApi(layout: Layout, record: ClusterRecord, slot: SlotName = record.activeSlot): Api {
  return new Api(slotEndpoint(layout, record, slot));
}

/** What a slot's server complains of at `/readyz`, or at the path of its custom gate. */
export async function unreadiness(
  api: Api,
  { custom }: SlotConfig,
  signal: AbortSignal,
  fine = [200],
): Promise<string | undefined> {
  const path = custom ? custom.gate.path : '/readyz';
  const { status, body } = await api.fetch(path ?? '/', { signal });
  // Of a server whose gate is a line in its log, all that can be asked is that it answers.
  if (!path || fine.includes(status)) return undefined;
  const failing = [...body.matchAll(/^\[-\](\S+)/gm)].map(([, check]) => check);
  return `${path} answered ${status}${failing.length > 0 ? ` (failing: ${failing.join(', ')})` : ''}`;
}

/**
 * Throws unless the server answers through the front. It needs no key: 401 is an answer too. A replica's front lets
 * another replica's server answer this only while it is diverted.
 */
export async function probeFront(layout: Layout, record: ClusterRecord, signal: AbortSignal): Promise<void> {
  const api = new Api({ ...frontAddress(record), ca: trustOf(layout, record, caNames.server) });
  const problem = await using(api, () =>
    unreadiness(api, slotOf(record), signal, slotOf(record).custom ? [200, 401, 403] : [200, 401]),
  ).catch(messageOf);
  if (problem)
    throw new BatonError(
      'NotAnswering',
      `slot ${record.activeSlot} does not answer through the front: ${problem}`,
    );
}
