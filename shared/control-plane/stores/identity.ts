// A cluster's id, and the check that its store is its own.

import { existsSync } from 'node:fs';
import type { ClusterSpec } from '../../contract/cluster.ts';
import { endpointsOf } from '../../contract/cluster-store.ts';
import { accessFiles } from '../../host/access.ts';
import type { Layout } from '../../host/layout.ts';
import { hostName } from '../../host/name.ts';
import { type ClusterRecord, slotOf } from '../../host/record.ts';
import { digestOf } from '../../system/digest.ts';
import { BatonError, hasCode, messageOf } from '../../system/errors.ts';
import { readIfPresent, replaceFile } from '../../system/files.ts';
import { lastingProblem } from '../../system/time.ts';
import type { Host } from '../host.ts';
import type { Slot } from '../members/slot.ts';
import { type Belonging, belongingOf, type Claim } from './belonging.ts';
import { formatMark } from './contents.ts';
import type { Store } from './store.ts';

/** In `pki/`, from the moment that the store has the mark. */
export const idFile = 'cluster.id';
const clientCaFile = 'client-ca.crt';

/** A cluster's files in `pki/`, on the host or in a backup. */
type Keys = (file: string) => string | undefined;

const keysOn =
  (layout: Layout, cluster: string): Keys =>
  (file) =>
    readIfPresent(layout.pki(cluster, file));

/** A cluster from before ids takes its own from its CA, so that its host and all its backups agree on it. */
export function idIn(keys: Keys): string {
  return (
    keys(idFile)?.trim() ||
    digestOf(keys(accessFiles.ca) ?? '').replace(
      /^sha256:(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/,
      '$1-$2-8$3-8$4-$5',
    )
  );
}

export const idOf = (layout: Layout, { id, name }: ClusterRecord): string => id ?? idIn(keysOn(layout, name));

/** This file names the last cluster of that name which left its data in a store of the user's, as `Claim.succeeds` does. */
const leftStoreFile = (layout: Layout, cluster: string): string => layout.path('left-stores', cluster);

/** The user's store outlives the record, and the next cluster of that name on this host may take it over. */
export function noteLeftStore({ layout, config }: Host, record: ClusterRecord): void {
  const { dsnFile, external } = slotOf(record).spec.store;
  if ((dsnFile || external) && !record.movedTo && existsSync(layout.pki(record.name, idFile)))
    replaceFile(leftStoreFile(layout, record.name), `${idOf(layout, record)} ${hostName(layout, config)}`);
}

/** The claim of a cluster that has served. */
export function claimFrom(id: string, spec: ClusterSpec, keys: Keys): Claim {
  return {
    id,
    clientCa: keys(clientCaFile),
    keepsNamespaces: spec.distribution !== 'custom',
    isNew: false,
    wasMarked: keys(idFile) !== undefined,
  };
}

/** The claim of a cluster that has yet to serve. */
export function newClaim(layout: Layout, id: string, spec: ClusterSpec, adopts: boolean): Claim {
  const succeeds = adopts || readIfPresent(leftStoreFile(layout, spec.name));
  return { ...claimFrom(id, spec, keysOn(layout, spec.name)), isNew: true, succeeds };
}

export function claimOf(layout: Layout, record: ClusterRecord): Claim {
  const { name, createdAt, restoring, adoption } = record;
  const [id, { spec }] = [idOf(layout, record), slotOf(record)];
  if (!createdAt && !restoring) return newClaim(layout, id, spec, adoption !== undefined);
  const claim = claimFrom(id, spec, keysOn(layout, name));
  const isRestored = restoring?.stage === 'starting' && restoring.withData && !restoring.fault;
  return { ...claim, wasMarked: claim.wasMarked && !isRestored };
}

function placeOf({ store }: ClusterSpec): string {
  if (store.dsnFile) return `the database that ${store.dsnFile} names`;
  return store.external ? `the etcd at ${endpointsOf(store).join(', ')}` : "Baton's own store";
}

/** Throws unless the store is the cluster's own. */
export function requireBelonging(found: Belonging, spec: ClusterSpec, { isNew }: Pick<Claim, 'isNew'>): void {
  if (!('why' in found)) return;
  const { dsnFile, external } = spec.store;
  const cause = dsnFile ? 'Check the DSN' : external ? 'Check that etcd' : 'Check that its volume is mounted';
  const remedy = isNew
    ? 'Name an empty store, or take that cluster over with `baton recover` or `baton adopt`'
    : `${cause}, or run \`baton restore ${spec.name}\``;
  throw new BatonError('WrongStore', `${spec.name} is not started: ${placeOf(spec)} ${found.why}. ${remedy}`);
}

/** Checks the store once, and brings its mark up to date. Returns a reason if the caller must try again. */
export async function checkAndMark(slot: Slot, store: Store): Promise<string | undefined> {
  const { cluster, host, spec } = slot;
  const claim = claimOf(host.layout, slot.record);
  const contents = await store.read(slot);
  const found = belongingOf(contents, claim);
  requireBelonging(found, spec, claim);
  if (!slot.record.id) cluster.update((draft) => Object.assign(draft, { id: claim.id }));
  const serving = slotOf(slot.record);
  const mark = formatMark({
    id: claim.id,
    name: spec.name,
    host: hostName(host.layout, host.config),
    version: serving.spec.version,
    emulates: serving.emulates,
  });
  if (mark !== contents.mark) {
    const written = await store.mark(slot, mark, contents).catch(messageOf);
    if (written === false) return 'its mark has just changed';
    // A store that is full still serves reads, and gets its mark later.
    if (written !== true) return claim.isNew ? written : undefined;
  }
  if (!existsSync(slot.pki(idFile))) replaceFile(slot.pki(idFile), `${claim.id}\n`);
  return undefined;
}

/** Makes sure that the store which a slot's server would dial holds this cluster. It also brings the store's mark up to date. */
export async function requireOwnStore(slot: Slot, store: Store, signal: AbortSignal): Promise<void> {
  let refusal: unknown;
  const look = (): Promise<string | undefined> =>
    checkAndMark(slot, store).catch((error) => {
      if (!hasCode(error, 'WrongStore')) throw error;
      refusal = error;
      return undefined;
    });
  const problem = await lastingProblem(look, slot.host.config.bounds.gate, signal);
  if (refusal) throw refusal;
  if (problem)
    throw new BatonError(
      'GateFailed',
      `${placeOf(slot.spec)} could not be checked within bounds.gate: ${problem}`,
    );
}
