// The roll by which a replica follows the one that went first.

import { isDeepStrictEqual } from 'node:util';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { terminates } from '../../../shared/contract/front.ts';
import type { Front } from '../../../shared/contract/host.ts';
import type { KeyKind, Rotation } from '../../../shared/contract/keys.ts';
import { keyKind } from '../../../shared/contract/keys.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { settingsIn, writeSettings } from '../../../shared/control-plane/distributions/settings.ts';
import { requireMayServe } from '../../../shared/control-plane/lineup.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { openRotations, setOf } from '../../../shared/host/keys.ts';
import type { ClusterRecord, PastChanges, PinnedConfig, SlotConfig } from '../../../shared/host/record.ts';
import { isReplicated, otherReplicas, slotOf } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { reviewFront } from '../keys/revoke.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { keepPrevious, previousDir } from '../roll/previous.ts';
import { essenceOf } from './essence.ts';
import { requireUntied } from './offer.ts';
import { configFrom, parcelDir, takeKeyFiles, unpack } from './parcel.ts';

/** The stage of a rotation that leads from the one slot's keys to the other's. */
function rotationBetween(from: SlotConfig, to: SlotConfig): Rotation | undefined {
  const generations = (config: SlotConfig, kind: KeyKind): string =>
    `${setOf(config, kind).issuer} ${setOf(config, kind).accepted}`;
  const of = keyKind.options.find((kind) => generations(from, kind) !== generations(to, kind));
  return of && (openRotations(to).find((each) => each.of === of) ?? { of, stage: 'drop' });
}

/** Each replica stops signing with the old key at a time of its own. */
function withOwnTimes(serving: SlotConfig, { keys }: SlotConfig): SlotConfig['keys'] {
  const [own, theirs] = [setOf(serving, 'service-account'), keys?.['service-account']];
  if (!theirs?.issuingSince) return keys;
  const issuingSince = own.issuer === theirs.issuer ? (own.issuingSince ?? theirs.issuingSince) : undefined;
  return { ...keys, 'service-account': { ...theirs, issuingSince } };
}

/** What the new slot is to run. This lays out the other replica's keys and settings, which nothing uses yet. */
export async function wayToMatch(
  cluster: Cluster,
  sealed: string,
  context: CallContext,
): Promise<PinnedConfig & { matched: PastChanges; finalize: boolean; rotation?: Rotation }> {
  const { host, name, record } = cluster;
  const serving = slotOf(record);
  const opened = await unpack(host, name, sealed);
  const { config, past } = await configFrom(host, opened, serving.spec, context);
  takeKeyFiles(host, opened);
  await reviewFront(cluster);
  const finalize = (past.finalizedAt ?? '') > (record.finalizedAt ?? '');
  return {
    ...config,
    keys: withOwnTimes(serving, config),
    matched: past,
    finalize,
    rotation: rotationBetween(serving, config),
  };
}

/** For the end of a roll whose new slot stays, in place of `keepPrevious` if it has matched. Returns the change to the record. */
export function notePast(cluster: Cluster): (draft: ClusterRecord) => void {
  const { host, name, record, roll } = cluster;
  const { matched, finalize } = roll.target ?? {};
  if (matched) {
    writeSettings(previousDir(cluster), settingsIn(parcelDir(host, name, 'previous')));
    return (draft) => Object.assign(draft, { previous: undefined, ...matched });
  }
  const keep = keepPrevious(cluster);
  if (!record.replica) return keep;
  // The last change may have been dated by a host whose clock is ahead.
  const after = (earlier = timestamp(0)): string => timestamp(Math.max(Date.now(), Date.parse(earlier) + 1));
  const hasChanged = essenceOf(new Slot(cluster, roll.from)) !== essenceOf(new Slot(cluster, roll.to));
  return (draft) => {
    keep(draft);
    if (hasChanged) draft.changedAt = after(draft.changedAt);
    if (finalize) draft.finalizedAt = after(draft.finalizedAt);
  };
}

/** Refuses a roll that one replica cannot make without the others. */
export function requireFitsReplicas(
  record: ClusterRecord,
  spec: ClusterSpec,
  front: Front,
  movesData: boolean,
): void {
  const { name } = record;
  requireMayServe(record);
  if (otherReplicas(record).length === 0) return;
  const remedy = isReplicated(record)
    ? `first give ${name} one host, and run \`baton finalize ${name}\``
    : `first release the former hosts with \`baton finalize ${name}\``;
  if (!isDeepStrictEqual(front, record.front) || !terminates(spec))
    throw new BatonError(
      'BadSpec',
      `the front's kind, port and addresses cannot change while other hosts send requests to it: ${remedy}`,
    );
  if (!isReplicated(record)) return;
  requireUntied(spec);
  if (movesData)
    throw new BatonError(
      'BadSpec',
      `store: the data of a cluster with several hosts cannot move to another store: first give ${name} one host`,
    );
}
