// Whether this host can run a replica, and where it would be reached.

import { hostname } from 'node:os';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import { frontFor } from '../../../shared/contract/front.ts';
import type { replicaVerbs } from '../../../shared/contract/host-replicas.ts';
import type { Seat } from '../../../shared/contract/lineup.ts';
import { replicaOn, seat } from '../../../shared/contract/lineup.ts';
import { tieToOneHost } from '../../../shared/contract/several-hosts.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { readPrograms } from '../../../shared/control-plane/members/programs.ts';
import { idFile, idOf } from '../../../shared/control-plane/stores/identity.ts';
import { guessAddress, placeholderAddress } from '../../../shared/host/addresses.ts';
import { offeredAdoption } from '../../../shared/host/adoption.ts';
import { refuseBetweenFormats } from '../../../shared/host/downgrade.ts';
import { hostName } from '../../../shared/host/name.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { findRecord, isReplicated, ownReplica, peerRoute, slotOf } from '../../../shared/host/record.ts';
import { anyAddress } from '../../../shared/host/relay/binding.ts';
import { resolveVersion } from '../../../shared/host/versions.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { readIfPresent } from '../../../shared/system/files.ts';
import { refuseLeftData } from '../lifecycle/leftovers.ts';
import { requireRoomForNetwork } from '../lifecycle/network.ts';
import { slotConfigFor, versionOf } from '../lifecycle/slot-config.ts';
import { closeBeacons, openBeacons } from './peers.ts';
import { publicKeyOf } from './sealing.ts';

/** `id` is that of the cluster which is to come here, if it exists already. */
export function requireNoNamesake(host: Host, name: string, id: string | undefined): void {
  const { layout, config } = host;
  const record = findRecord(layout, name);
  const present = record ? idOf(layout, record) : readIfPresent(layout.pki(name, idFile))?.trim();
  if (!record) refuseLeftData(host, name);
  if (present === undefined || present === id) return;
  const own = hostName(layout, config);
  throw new BatonError(
    'Busy',
    `host ${own} stores another cluster named ${name}: remove that with \`baton delete ${name} --purge --host ${own}\``,
  );
}

/** The named port, or else a free one. */
async function peerPortFor(
  host: Host,
  spec: ClusterSpec,
  record: ClusterRecord | undefined,
): Promise<number> {
  const held = replicaOn(record?.replica?.lineup, record?.replica?.host)?.peerPort;
  const { peerPort = held } = spec.store;
  // The last of its peers may have left only a moment ago.
  if (held) await host.relay.send('close', { route: peerRoute(spec.name) });
  return host.ledger.frontPort(spec.name, anyAddress, peerPort);
}

/** The seat that the host has, if it is one of several replicas, and else the seat that it would have. */
export async function seatFor(host: Host, spec: ClusterSpec, wantedPort = spec.port): Promise<Seat> {
  const { layout, config, ledger } = host;
  const found = findRecord(layout, spec.name);
  const record = found?.state === 'stopped' ? undefined : found;
  const own = record && isReplicated(record) ? ownReplica(record) : undefined;
  if (own && own.state !== 'former') return seat.parse(own);
  const name = hostName(layout, config);
  const adoption = offeredAdoption(layout, spec.name);
  const address =
    record?.front.advertiseAddress ??
    adoption?.address ??
    config.advertiseAddress ??
    guessAddress(anyAddress);
  if (address === placeholderAddress)
    throw new BatonError(
      'BadConfig',
      `host ${name} has no address at which other hosts could reach it: give it one, or set advertiseAddress in its config.yaml`,
    );
  closeBeacons(spec.name);
  const port =
    record?.front.port ?? (await ledger.frontPort(spec.name, anyAddress, wantedPort, adoption !== undefined));
  const peerPort = hasOwnEtcd(spec) ? await peerPortFor(host, spec, record) : undefined;
  if (peerPort === port) throw new BatonError('BadSpec', `store.peerPort: ${port} is the front's port`);
  await openBeacons(spec.name, [record || adoption ? [] : port, peerPort ?? []].flat());
  return {
    host: name,
    hostname: hostname().toLowerCase(),
    address,
    port,
    peerPort,
    key: await publicKeyOf(host),
  };
}

export function requireUntied(spec: ClusterSpec): void {
  const tie = tieToOneHost(spec);
  if (tie) throw new BatonError('BadSpec', tie.join(': '));
}

export async function offer(
  host: Host,
  { spec: file, minor, id, port }: InputOf<typeof replicaVerbs.offer>,
  context: CallContext,
): Promise<Seat> {
  refuseBetweenFormats(host.layout);
  requireNoNamesake(host, file.name, id);
  const record = findRecord(host.layout, file.name);
  const version = await resolveVersion(host, file, minor ?? file.version, context.note);
  const spec = { ...file, version, front: frontFor(file, record && slotOf(record).spec) };
  requireUntied(spec);
  const slotConfig = slotConfigFor(host, spec);
  await requireRoomForNetwork(host, spec, record);
  const paths = await distributionOf(spec).findPrograms(host, slotConfig, spec.version, context);
  versionOf(slotConfig, await readPrograms(paths, slotConfig, context.signal), spec.version);
  return seatFor(host, spec, port);
}
