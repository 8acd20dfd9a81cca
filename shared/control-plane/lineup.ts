// Reads and changes the lineup in the cluster's store, and keeps the record's copy of it.

import { hostname } from 'node:os';
import type { Lineup, Replica, ReplicaState } from '../contract/lineup.ts';
import { lineup, replicaOn } from '../contract/lineup.ts';
import { withBound } from '../host/bounds.ts';
import { hostName } from '../host/name.ts';
import type { ClusterRecord } from '../host/record.ts';
import { mayServe, ownReplica } from '../host/record.ts';
import { BatonError } from '../system/errors.ts';
import { decodeStored, encodeStored } from '../system/stored.ts';
import { lastingProblem } from '../system/time.ts';
import type { ClusterHandle } from './cluster.ts';
import type { Slot } from './members/slot.ts';
import { idOf } from './stores/identity.ts';
import { storeOf } from './stores/index.ts';

/** Beside the mark, so that it goes wherever the objects go. */
export const lineupKey = '/registry/baton/lineup';

export const epochAfter = (...earlier: (Lineup | undefined)[]): number =>
  Math.max(Date.now(), ...earlier.map((each) => (each?.epoch ?? 0) + 1));

/** Takes a lineup into the record, if it is this cluster's and newer than the record's. */
export function heed(cluster: ClusterHandle, heard: Lineup | undefined): void {
  const known = cluster.record.replica?.lineup;
  if (!known || heard?.id !== known.id || heard.epoch <= known.epoch) return;
  cluster.update(({ replica }) => Object.assign(replica ?? {}, { lineup: heard }));
}

async function readLineup(slot: Slot): Promise<{ stored?: Lineup; revision: number }> {
  const { text, revision } = await storeOf(slot.spec).readKey(slot, lineupKey);
  const stored = text === undefined ? undefined : decodeStored(text, lineupKey, lineup.parse);
  heed(slot.cluster, stored);
  return { stored, revision };
}

const writeLineup = (slot: Slot, next: Lineup, revision: number): Promise<boolean> =>
  storeOf(slot.spec).writeKey(slot, lineupKey, encodeStored(next), revision);

/** Brings the record and the store to the newer of their lineups. The store's is older after a restore. */
export async function syncLineup(slot: Slot): Promise<void> {
  const known = slot.record.replica?.lineup;
  const { stored, revision } = await readLineup(slot);
  const isOwn = ownReplica(slot.record)?.state === 'serving' && stored?.id === known?.id;
  if (known && stored && isOwn && stored.epoch < known.epoch) await writeLineup(slot, known, revision);
}

/**
 * Changes the lineup, if it still has that epoch. `change` gives undefined if there is nothing to change.
 * A record without a lineup begins one, whatever a restore has left in the store.
 */
export async function amend(
  slot: Slot,
  epoch: number,
  change: (replicas: Replica[], next: number) => Replica[] | undefined,
): Promise<Lineup> {
  const { cluster, host } = slot;
  const { stored, revision } = await readLineup(slot);
  const known = slot.record.replica?.lineup;
  const next = epochAfter(known, stored);
  const replicas = change(known?.replicas ?? [], next);
  if (!replicas && known) return known;
  const made = { id: idOf(host.layout, slot.record), epoch: next, replicas: replicas ?? [] };
  if ((known?.epoch ?? 0) !== epoch || !(await writeLineup(slot, made, revision)))
    throw new BatonError('Fenced', `the replicas of ${cluster.name} have changed since this was decided`);
  if (known) heed(cluster, made);
  else {
    const replica = { host: hostName(host.layout, host.config), since: next, lineup: made };
    cluster.update((draft) => Object.assign(draft, { replica }));
  }
  host.log.info(
    { cluster: cluster.name, replicas: replicas?.map((each) => `${each.host} ${each.state}`) },
    'the lineup has changed',
  );
  return made;
}

export const withState = (replicas: Replica[], host: string | undefined, state: ReplicaState): Replica[] =>
  replicas.map((each) => (each.host === host ? { ...each, state } : each));

/** Why this host runs no server, if it may not. */
export function whyNoServer(record: ClusterRecord): string | undefined {
  if (mayServe(record)) return undefined;
  const reasons = {
    joining: 'has yet to join',
    serving: 'stands aside while its store starts anew',
    behind: 'has missed a change, and has yet to catch up',
    leaving: 'is leaving',
    former: 'has left, and only its front is kept',
  };
  return `the replica of ${record.name} on host ${record.replica?.host} ${reasons[ownReplica(record)?.state ?? 'former']}`;
}

export function requireMayServe(record: ClusterRecord): void {
  const why = whyNoServer(record);
  if (why) throw new BatonError('WrongPhase', why);
}

/** A replica may have been left behind, or dropped, while it was away. So its server starts only when the store has said. */
export async function requireSeat(slot: Slot, signal: AbortSignal): Promise<void> {
  if (!slot.record.replica) return;
  const look = async (): Promise<undefined> => void (mayServe(slot.record) && (await syncLineup(slot)));
  const problem = await lastingProblem(look, slot.host.config.bounds.gate, signal);
  if (problem)
    throw new BatonError(
      'GateFailed',
      withBound(
        `the store of ${slot.record.name} does not answer, as when too few of its hosts are up: ${problem}`,
        'gate',
      ),
    );
  requireMayServe(slot.record);
}

/** The record's replica as the only one, for data that begins a new history. The other hosts stand down when they hear of it. */
export function alone({ replica, front }: ClusterRecord): ClusterRecord['replica'] {
  if (!replica) return undefined;
  const { host, lineup: known } = replica;
  const epoch = epochAfter(known);
  const seat = replicaOn(known, host) ?? { host, hostname: hostname().toLowerCase(), key: '' };
  const own = {
    ...seat,
    address: front.advertiseAddress,
    port: front.port,
    state: 'serving' as const,
    since: epoch,
  };
  return { host, since: epoch, lineup: { id: known.id, epoch, replicas: [own] } };
}
