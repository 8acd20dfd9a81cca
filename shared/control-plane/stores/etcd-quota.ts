// Keeps Baton's etcd below its quota. At the quota, etcd raises its NOSPACE alarm and refuses every write, also the
// one with which an apiserver begins a compaction.

import type { ClusterSpec } from '../../contract/cluster.ts';
import { valueIn } from '../../contract/flags.ts';
import { bytesIn } from '../../contract/size.ts';
import { isReplicated, type MemberRecord, memberOf } from '../../host/record.ts';
import { encode, fieldOf, fieldsIn, numberOf, withRawNumber } from '../../kube/protobuf.ts';
import { freeBytes } from '../../system/files.ts';
import type { ClusterHandle } from '../cluster.ts';
import type { Slot } from '../members/slot.ts';
import { stopMember } from '../members/stop.ts';
import type { Call } from './grpc.ts';

const quotaFlag = 'quota-backend-bytes';
const etcdsOwnQuota = 2 ** 31;
const [noSpace, deactivate] = [1, 2];

export const quotaFlags = ({ storeQuota }: ClusterSpec): string[] =>
  storeQuota ? [`--${quotaFlag}=${bytesIn(storeQuota)}`] : [];

export const quotaIn = (args: string[]): number => Number(valueIn(args, quotaFlag) ?? etcdsOwnQuota);

interface Usage {
  revision: number;
  /** The quota bounds the file, which only a defragmentation shrinks. */
  fileBytes: number;
  usedBytes: number;
  /** The message of a NOSPACE alarm, if one is raised. */
  alarm?: Buffer;
}

async function usageOf(call: Call): Promise<Usage> {
  const status = await call('Maintenance/Status');
  // To list the alarms, etcd writes to its log. So they are listed only if the status has errors, which include them.
  const alarm = fieldOf(status, 8) && fieldOf(await call('Maintenance/Alarm'), 2);
  return {
    revision: numberOf(fieldOf(status, 1), 3) ?? 0,
    fileBytes: numberOf(status, 3) ?? 0,
    usedBytes: numberOf(status, 9) ?? 0,
    alarm: numberOf(alarm, 2) === noSpace ? alarm : undefined,
  };
}

/** The revision at the last look, and how much was in use after the last compaction. */
const earlier = new WeakMap<ClusterHandle, { revision: number; leastBytes: number }>();

/** A compaction ends the paged lists that began before its revision, so it waits until half of the room is gone. */
async function compact(cluster: ClusterHandle, call: Call, quota: number, patiently: Call): Promise<Usage> {
  let usage = await usageOf(call);
  const last = earlier.get(cluster);
  let leastBytes = Math.min(last?.leastBytes ?? 0, usage.usedBytes);
  const revision = usage.alarm
    ? usage.revision
    : usage.usedBytes > (leastBytes + quota) / 2 && last?.revision;
  if (revision) {
    await patiently('KV/Compact', encode({ 1: revision, 2: 1 })).catch((error) =>
      /has been compacted/.test(error.message) ? undefined : Promise.reject(error),
    );
    usage = await usageOf(call);
    leastBytes = usage.usedBytes;
  }
  earlier.set(cluster, { revision: usage.revision, leastBytes });
  return usage;
}

/** Requests wait while etcd copies its file, so that must be worth it. */
function isWorthDefragmenting({ fileBytes, usedBytes, alarm }: Usage, quota: number): boolean {
  return alarm ? usedBytes < 0.95 * fileBytes : fileBytes > 0.8 * quota && usedBytes < 0.75 * fileBytes;
}

function note(
  { cluster, record }: Slot,
  { usedBytes, alarm }: Usage,
  quotaBytes: number,
  lack?: string,
): void {
  const remedy = lack ?? 'delete objects, or raise storeQuota';
  const problem = alarm && `etcd has raised its NOSPACE alarm, and refuses writes: ${remedy}`;
  const known = record.store;
  const isSame = known?.quotaBytes === quotaBytes && known.problem === problem;
  if (!isSame || Math.abs(known.usedBytes - usedBytes) > quotaBytes / 100)
    cluster.update((draft) => Object.assign(draft, { store: { usedBytes, quotaBytes, problem } }));
}

/** etcd reads its quota only as it starts. Requests wait for the restart, which the supervisor makes. Replicas must take turns, so they are told when. */
function needsRestart({ spec, record }: Slot, etcd: MemberRecord): boolean {
  const isRolling = (record.roll?.stage ?? 'claimed') !== 'claimed';
  return !isRolling && !isReplicated(record) && quotaIn(etcd.args) !== quotaIn(quotaFlags(spec));
}

export async function keepBelowQuota(slot: Slot, call: Call, cancelled: AbortSignal): Promise<void> {
  const { cluster, host } = slot;
  const etcd = memberOf(slot.record, 'etcd', undefined);
  if (!etcd) return;
  if (needsRestart(slot, etcd)) return void (await stopMember(cluster, etcd));
  const quota = quotaIn(etcd.args);
  const patiently: Call = (method, request) =>
    call(method, request, AbortSignal.any([cancelled, AbortSignal.timeout(host.config.bounds.backup)]));

  let usage = await compact(cluster, call, quota, patiently);
  let lack: string | undefined;
  if (isWorthDefragmenting(usage, quota)) {
    const free = freeBytes(host.layout.cluster(cluster.name, 'etcd'));
    if (free < 2 * usage.usedBytes) lack = 'the disk has no room to defragment it';
    else {
      host.log.warn({ cluster: cluster.name, quota }, 'etcd is near its quota, and is being defragmented');
      await patiently('Maintenance/Defragment');
      usage = await usageOf(call);
    }
  }
  if (usage.alarm && usage.fileBytes < 0.95 * quota) {
    const member = fieldsIn(usage.alarm).find(({ field }) => field === 1)?.value;
    await call('Maintenance/Alarm', withRawNumber(encode({ 1: deactivate, 3: noSpace }), 2, member));
    usage = await usageOf(call);
  }
  note(slot, usage, quota, lack);
}
