import type { Check } from '../../../shared/contract/check.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { hasCode, messageOf } from '../../../shared/errors.ts';
import { expiryOf, renewBeforeMs } from '../../../shared/host/certificates.ts';
import { freeBytes } from '../../../shared/system/files.ts';
import { availableMemory, privateMemory, slotBytes } from '../../../shared/system/memory.ts';
import { distributionOf } from '../distributions/index.ts';
import type { Site } from '../members/member.ts';
import { storeOf } from '../stores/index.ts';

/** For the new slot's logs, keys and records. */
const slotDiskBytes = 8 << 20;

const megabytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)} MB`;

function room(name: string, what: string, needed: number, free: number): Check {
  return {
    name,
    level: free >= needed ? 'ok' : 'advisory',
    message: `${what} about ${megabytes(needed)}, and ${megabytes(free)} are free`,
  };
}

/** A second slot fills the same caches as the first. */
function memory({ record, slot }: Site): Check {
  const used = record.members
    .filter((member) => member.slot === slot && member.role !== 'controller')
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

async function disk(site: Site, takesBackup: boolean): Promise<Check> {
  const free = freeBytes(site.host.layout.cluster(site.record.name));
  const dump = takesBackup
    ? ((await storeOf(site.spec)
        .bytes(site)
        .catch(() => 0)) ?? 0)
    : 0;
  return room(
    'disk',
    takesBackup ? 'a second slot and the backup need' : 'a second slot needs',
    slotDiskBytes + (distributionOf(site.spec).unpackedBytes ?? 0) + dump,
    free,
  );
}

/** A roll cures the one kind of expiry and cannot cure the other, so neither stops it. */
function certificates({ host, record }: Site): Check {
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

async function connections(site: Site, spec: ClusterSpec): Promise<Check[]> {
  try {
    const message = await storeOf(spec).checkRoom?.(site, spec);
    return message ? [{ name: 'connections', level: 'ok', message }] : [];
  } catch (error) {
    if (!hasCode(error, 'DatabaseFull')) throw error;
    return [{ name: 'connections', level: 'blocking', message: messageOf(error) }];
  }
}

/** Whether the host can carry a second slot with `spec` beside the one that serves. */
export async function hostChecks(serving: Site, spec: ClusterSpec, takesBackup: boolean): Promise<Check[]> {
  return [
    memory(serving),
    await disk(serving, takesBackup),
    ...(await connections(serving, spec)),
    certificates(serving),
  ];
}
