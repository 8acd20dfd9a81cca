// Chooses the keys of a restore, so that it brings back no retired key and no revoked credential.
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { valueIn } from '../../../shared/contract/flags.ts';
import { flagAgainstTerminating, terminates } from '../../../shared/contract/front.ts';
import { type KeyKind, keyKind, type Revocation, type Withdrawn } from '../../../shared/contract/keys.ts';
import { encryptionCopy, encryptionIn } from '../../../shared/control-plane/distributions/settings.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { keysNamedIn } from '../../../shared/control-plane/pki/encryption-keys.ts';
import { newGeneration } from '../../../shared/control-plane/pki/generations.ts';
import { type Identity, refusal, writeIdentity } from '../../../shared/host/backup-manifest.ts';
import { entryFile, isEntryFile } from '../../../shared/host/credential-files.ts';
import { revocationsOf, stillAccepted } from '../../../shared/host/credentials.ts';
import {
  caNames,
  firstGeneration,
  generationAfter,
  generationIn,
  newestOf,
  oldestOf,
  replacedBy,
  setOf,
  stemOf,
} from '../../../shared/host/keys.ts';
import {
  findRecord,
  findRecordCopy,
  type KeySet,
  knowsLastSlot,
  type SlotConfig,
  slotOf,
} from '../../../shared/host/record.ts';
import { readIfPresent } from '../../../shared/system/files.ts';
import { encodeStored } from '../../../shared/system/stored.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { type Opened, stagingOf } from '../backups/open.ts';

type Keyed = Pick<SlotConfig, 'keys'>;

/** What is known to have happened after a backup was taken, besides what the host itself knows. */
export interface Hindsight {
  later?: Identity;
  /** Whether the newest backup is encrypted, and could not be opened. */
  isNewestLocked?: boolean;
  withdrawn: Withdrawn[];
}

interface Chosen extends Keyed {
  /** Those that the host may not know of yet. */
  revoked: Revocation[];
  isRekeyed: true | undefined;
  /** The kinds of key that had to be made anew. */
  newKeys: KeyKind[];
}

/** A set only ever moves on: it gains a key, issues from that, and drops the key before. */
const byProgress = (a: KeySet, b: KeySet): number =>
  newestOf(a) - newestOf(b) || a.issuer - b.issuer || oldestOf(a) - oldestOf(b);

function encryptionConfigsIn({ spec, settings, files }: Identity): string[] {
  const byFlag = files?.[valueIn(spec.args?.apiserver, 'encryption-provider-config') ?? ''];
  return [byFlag ? Buffer.from(byFlag, 'base64').toString() : (settings[encryptionCopy] ?? [])].flat();
}

/** A restore must work although the user's file is damaged, since it may be the cure. */
function readableKeysIn(config: string | undefined): string[] {
  try {
    return keysNamedIn(config).map(({ id }) => id);
  } catch {
    return [];
  }
}

/** The ids of the user's keys that only the backup's configuration has. */
function formerUserKeys(identity: Identity, present: string | undefined): string[] {
  const inUse = readableKeysIn(present);
  return encryptionConfigsIn(identity)
    .flatMap(keysNamedIn)
    .flatMap(({ id }) => (inUse.includes(id) ? [] : id));
}

/**
 * A set of the generations in `unretired`. `readers` are those that a backup's data needs, retired or not. `isCertain`
 * says that no key beyond `latest.issuer` has encrypted anything.
 */
function setFrom(latest: KeySet, unretired: number[], readers: number[], isCertain: boolean): KeySet {
  // The data is about to be rewritten, and a key that has not begun to issue may not be safe off the host yet.
  const skipsUnused =
    isCertain && unretired.includes(latest.issuer) && readers.some((each) => !unretired.includes(each));
  const alive = skipsUnused ? unretired.filter((each) => each <= latest.issuer) : unretired;
  const issuer = Math.max(...alive);
  const accepted = [...new Set([...readers, ...alive])].sort((a, b) => a - b);
  if (accepted.length > alive.length) return { issuer, accepted, holdsRetired: true };
  return `${accepted}` === `${latest.accepted}` ? latest : { issuer, accepted };
}

/**
 * Works out the keys with which an opened backup is to serve, and makes its staged files fit them. If the backup's
 * key was retired and its successor is nowhere to be found, the cluster gets a new key.
 */
export async function keysForRestore(
  host: Host,
  { identity, manifest, id, source }: Opened,
  withData: boolean,
  { later, withdrawn: heard }: Hindsight = { withdrawn: [] },
): Promise<Chosen> {
  const { layout } = host;
  const { name: cluster } = identity.spec;
  const record = findRecord(layout, cluster) ?? findRecordCopy(layout, cluster);
  const configs: Keyed[] = [record ? slotOf(record) : [], later ?? [], identity].flat();
  const withdrawn = [...heard, manifest.withdrawn ?? []].flat().filter(({ clusterId }) => clusterId === id);
  const added = Object.entries(later?.pki ?? {}).filter(([file]) => generationIn(file) || isEntryFile(file));
  const pki = { ...Object.fromEntries(added), ...identity.pki };
  const keys: NonNullable<SlotConfig['keys']> = {};
  const newKeys: KeyKind[] = [];
  const read = (file: string): string | undefined => pki[file] ?? readIfPresent(layout.pki(cluster, file));

  for (const kind of keyKind.options) {
    const found = configs.map((each) => setOf(each, kind)).reduce((a, b) => (byProgress(a, b) < 0 ? b : a));
    const issuing = Math.max(found.issuer, ...withdrawn.map((each) => each.issuing?.[kind] ?? 0));
    // A rotation's backup is taken just before its new key begins to issue.
    const latest = found.accepted.includes(issuing) ? { ...found, issuer: issuing } : found;
    const floor = Math.max(firstGeneration, ...withdrawn.map(({ retiredBelow }) => retiredBelow[kind] ?? 0));
    const alive = latest.accepted.filter((each) => each >= floor);
    const name = kind === 'ca' ? caNames.client : kind;
    const lost = alive.find((each) => each !== firstGeneration && !read(`${stemOf(name, each)}.key`));
    // A generation is named for its time. A backup from after that, without the key, is of data that never had it.
    const known = Math.max(newestOf(latest), Date.parse(manifest.takenAt) / 1000);
    const isBehind = alive.length === 0 || issuing > known;
    if (lost || (isBehind && kind === 'encryption' && !withData))
      throw refusal(
        source,
        `is from before the ${kind} key that ${cluster} now needs, and the host lacks that key: name a later backup`,
      );
    if (alive.length === 0) {
      const generation = generationAfter(floor);
      const former = {
        cluster,
        generation: newestOf(latest),
        read,
        encryptionConfigs: encryptionConfigsIn(identity),
      };
      Object.assign(pki, await newGeneration(kind, generation, former));
      alive.push(generation);
      newKeys.push(kind);
    }
    const own = setOf(identity, kind).accepted;
    const isCertain = record !== undefined && knowsLastSlot(record) && found === slotOf(record).keys?.[kind];
    const set = setFrom(latest, alive, kind === 'encryption' ? own : [], isCertain);
    const newest = newestOf(set);
    if (newest === firstGeneration) continue;
    const isIssuing = set.accepted.length > 1 && set.issuer === newest;
    keys[kind] = isIssuing ? { ...set, issuingSince: set.issuingSince ?? timestamp() } : set;
    // The user may have dropped a key by hand before Baton's was made, and Baton's must take the place of that one too.
    if (kind === 'encryption' && withData && !own.includes(newest)) {
      const present = record && encryptionIn(slotOf(record).spec, layout.slot(cluster, record.activeSlot));
      const ids = new Set([...replacedBy(read, kind, newest), ...formerUserKeys(identity, present)]);
      pki[`${stemOf(kind, newest)}.replaces`] = `${[...ids].join('\n')}\n`;
    }
  }

  for (const file of Object.keys(pki).filter((each) => each.endsWith('.key'))) {
    const found = generationIn(file);
    if (found && !setOf({ keys }, found.kind).accepted.includes(found.generation)) delete pki[file];
  }
  const revoked = withdrawn.flatMap((each) => each.revoked);
  for (const each of revoked) pki[entryFile('revoked', each.id)] = `${encodeStored(each)}\n`;
  writeIdentity(layout, stagingOf(host, cluster), { ...identity, pki });
  const isRotated = Object.keys(keys).length > 0;
  return {
    keys: isRotated ? keys : undefined,
    revoked,
    newKeys,
    isRekeyed: isRotated || revoked.length > 0 || undefined,
  };
}

/** A backup from the days of a pass-through front is restored behind a terminating one, if that has credentials to refuse. */
export function configForRestore(
  { layout }: Host,
  { source }: Opened,
  spec: ClusterSpec,
  { keys, revoked }: Chosen,
): Pick<SlotConfig, 'spec' | 'keys'> {
  const refused = stillAccepted([...revoked, ...revocationsOf(layout, spec.name)], { keys });
  if (terminates(spec) || refused.length === 0) return { spec, keys };
  const flag = flagAgainstTerminating(spec);
  if (!flag) return { spec: { ...spec, front: 'terminate' }, keys };
  throw refusal(
    source,
    `has ${flag}, which needs a pass-through front, and that would accept the revoked credential ${refused[0]?.id} again: first retire its CA with \`baton rotate ${spec.name} ca\``,
  );
}

/** The id of the operation that is to follow a restore, if its data is still encrypted with a retired key. */
export function sequelOf(restored: Keyed, id: string): { followedBy?: string } {
  return setOf(restored, 'encryption').holdsRetired ? { followedBy: `${id.slice(-56)}-rekey` } : {};
}

export function newKeyWarnings(newKeys: KeyKind[]): string[] {
  const consequences = {
    ca: 'every node and every user needs a new credential',
    'service-account': 'pods need new tokens, which they get when they are started again',
    encryption: 'the objects are rewritten with it',
  };
  return newKeys.map(
    (kind) =>
      `the backup's ${kind} key had been retired, and no later backup could be opened, so Baton has made a new one: ${consequences[kind]}`,
  );
}
