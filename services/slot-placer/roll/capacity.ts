import type { Check } from '../../../shared/contract/check.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { bytesIn } from '../../../shared/contract/size.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { expiryOf, renewBeforeMs } from '../../../shared/host/certificates.ts';
import { hasCode, messageOf } from '../../../shared/system/errors.ts';
import { freeBytes } from '../../../shared/system/files.ts';
import { availableMemory, privateMemory, slotBytes } from '../../../shared/system/memory.ts';

/** For the new slot's logs, keys and records. */
const slotDiskBytes = 8 << 20;

const storeMargin = 1.5;

const megabytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)} MB`;

function room(name: string, what: string, needed: number, free: number): Check {
  return {
    name,
    level: free >= needed ? 'ok' : 'advisory',
    message: `${what} about ${megabytes(needed)}, and ${megabytes(free)} are free`,
  };
}

/** A second slot fills the same caches as the first. */
function memory({ record, name }: Slot): Check {
  const used = record.members
    .filter((member) => member.slot === name && member.role !== 'controller')
    .map(({ instance }) => privateMemory(instance.pid));
  return room(
    'memory',
    'a second slot needs',
    Math.max(
      slotBytes,
      used.reduce((sum, bytes) => sum + bytes, 0),
    ),
    availableMemory(),
  );
}

async function disk(slot: Slot, takesBackup: boolean): Promise<Check> {
  const free = freeBytes(slot.host.layout.cluster(slot.record.name));
  const dump = takesBackup
    ? ((await storeOf(slot.spec)
        .bytes(slot)
        .catch(() => 0)) ?? 0)
    : 0;
  return room(
    'disk',
    takesBackup ? 'a second slot and the backup need' : 'a second slot needs',
    slotDiskBytes + (distributionOf(slot.spec).unpackedBytes ?? 0) + dump,
    free,
  );
}

/** A roll cures the one kind of expiry and cannot cure the other, so neither stops it. */
function certificates({ host, record }: Slot): Check {
  const { expireAt = 'an unknown time', authoritiesExpireAt = 'an unknown time' } = expiryOf(
    host.layout,
    record,
  );
  const isNear = [expireAt, authoritiesExpireAt].some((at) => Date.parse(at) - Date.now() < renewBeforeMs);
  return {
    name: 'certificates',
    level: isNear ? 'notice' : 'ok',
    message: `the first expires at ${expireAt}, and a roll renews them; the first CA expires at ${authoritiesExpireAt}`,
  };
}

function authorities({ host, record }: Slot): Check[] {
  const { warning } = expiryOf(host.layout, record);
  return warning ? [{ name: 'authorities', level: 'notice', message: warning }] : [];
}

async function connections(slot: Slot, spec: ClusterSpec): Promise<Check[]> {
  try {
    const message = await storeOf(spec).checkRoom?.(slot, spec);
    return message ? [{ name: 'connections', level: 'ok', message }] : [];
  } catch (error) {
    if (!hasCode(error, 'DatabaseFull')) throw error;
    return [{ name: 'connections', level: 'blocking', message: messageOf(error) }];
  }
}

/** The shared store takes a new limit while it runs, so one below what it uses would kill it. */
function storeLimit({ record, spec: serving }: Slot, spec: ClusterSpec): Check[] {
  const limit = spec.resources?.store?.memory;
  const store = record.members.find(({ role, slot }) => role === 'store' && !slot);
  if (!store || !limit || limit === serving.resources?.store?.memory) return [];
  const used = privateMemory(store.instance.pid);
  if (bytesIn(limit) >= used * storeMargin) return [];
  const message = `${store.name} uses ${megabytes(used)}, and a limit of ${limit} could kill it: give resources.store.memory at least ${megabytes(used * storeMargin)}`;
  return [{ name: 'limits', level: 'blocking', message }];
}

/** Whether the host can carry a second slot with `spec` beside the one that serves. */
export async function hostChecks(serving: Slot, spec: ClusterSpec, takesBackup: boolean): Promise<Check[]> {
  return [
    memory(serving),
    ...storeLimit(serving, spec),
    await disk(serving, takesBackup),
    ...(await connections(serving, spec)),
    certificates(serving),
    ...authorities(serving),
  ];
}
