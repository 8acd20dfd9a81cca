import { X509Certificate } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { BackupSource } from '../../../shared/contract/backup.ts';
import { quote } from '../../../shared/contract/fields.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { allowedFile, isInside } from '../../../shared/control-plane/allowed.ts';
import { writeSettings } from '../../../shared/control-plane/distributions/settings.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { idFile, idIn } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { accessFiles } from '../../../shared/host/access.ts';
import type { Identity, Manifest } from '../../../shared/host/backup-manifest.ts';
import {
  damaged,
  encryptedSuffix,
  identityFile,
  readIdentity,
  readManifest,
  refusal,
} from '../../../shared/host/backup-manifest.ts';
import { findRecord } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import { digestOfFile } from '../../../shared/system/digest.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { makePrivateDir, readIfPresent, syncPath } from '../../../shared/system/files.ts';
import { decryptionWith, transfer } from './cipher.ts';
import { targetsOf } from './targets.ts';

/** A backup that has been checked, and laid out in plain for a restore. */
export interface Opened {
  source: string;
  manifest: Manifest;
  identity: Identity;
  /** The id of the cluster that it is of. */
  id: string;
}

/** The directory in which a backup is laid out for a restore: its files, and its copies of the user's settings. */
export const stagingOf = ({ layout }: Host, cluster: string): string => layout.staging(cluster);

export function discardStaging(host: Host, cluster: string): void {
  discard(stagingOf(host, cluster));
}

export function stagedIdentity(host: Host, cluster: string): Identity | undefined {
  return readIdentity(stagingOf(host, cluster));
}

function locate(host: Host, cluster: string, backup: string): string {
  const own = host.layout.cluster(cluster, 'backups');
  const targets = Object.values(targetsOf(host)).flatMap(({ dir }) => dir ?? []);
  const places = backup.startsWith('/')
    ? [backup]
    : [own, ...targets.map((dir) => join(dir, cluster))].map((dir) => join(dir, backup));
  const known = (path: string): boolean => [own, ...targets].some((dir) => isInside(path, dir));
  const found = places
    .map((path) => (known(path) ? path : allowedFile(host, 'the backup', path)))
    .find((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory());
  if (found) return found;
  throw new BatonError(
    'UnknownBackup',
    `there is no backup ${backup} on the host: \`baton backups ${cluster}\` lists them`,
  );
}

async function verify(source: string, { files }: Manifest): Promise<void> {
  for (const [file, digest] of Object.entries(files)) {
    if (!existsSync(join(source, file))) throw damaged(source, `${file} is missing`);
    if ((await digestOfFile(join(source, file))) !== digest)
      throw damaged(source, `${file} fails its checksum`);
  }
}

/** All that can be told of a backup without opening it. */
export async function checkBackup(
  host: Host,
  cluster: string,
  { backup, keyFile }: BackupSource,
): Promise<{ source: string; manifest: Manifest }> {
  const source = locate(host, cluster, backup);
  const manifest = readManifest(source);
  if (manifest.cluster !== cluster)
    throw refusal(source, `is of cluster ${quote(manifest.cluster)}, not ${cluster}`);
  if (manifest.encrypted && !keyFile) throw refusal(source, 'is encrypted: name its key with --key-file');
  await verify(source, manifest);
  return { source, manifest };
}

export async function openBackup(
  host: Host,
  cluster: string,
  wanted: BackupSource,
  { signal, note }: CallContext,
  staging = stagingOf(host, cluster),
): Promise<Opened> {
  note('checking the backup');
  const { keyFile } = wanted;
  const { source, manifest } = await checkBackup(host, cluster, wanted);

  const decrypt = manifest.encrypted && keyFile ? await decryptionWith(keyFile) : undefined;
  discard(staging);
  makePrivateDir(staging);
  for (const file of Object.keys(manifest.files)) {
    await transfer(join(source, file), join(staging, basename(file, encryptedSuffix)), signal, decrypt).catch(
      (error) => {
        throw /no identity matched/.test(messageOf(error))
          ? refusal(source, `does not open with the key in ${keyFile}`)
          : error;
      },
    );
  }
  syncPath(staging);
  const found = readIdentity(staging);
  if (!found) throw damaged(source, `its manifest names no ${identityFile}`);
  const { dumpFile } = storeOf(found.spec);
  if (!existsSync(join(staging, dumpFile))) throw damaged(source, `it has no ${dumpFile}`);
  writeSettings(staging, found.settings);
  return { source, manifest, identity: found, id: manifest.id ?? idIn((file) => found.pki[file]) };
}

function isCertificate(text = ''): boolean {
  try {
    return new X509Certificate(text).ca;
  } catch {
    return false;
  }
}

/** Refuses a backup of another cluster of the same name. One whose CA is lost or damaged takes the backup's. */
export function requireSameIdentity(
  { layout }: Host,
  cluster: string,
  { source, identity, manifest }: Opened,
): void {
  const id = findRecord(layout, cluster)?.id ?? readIfPresent(layout.pki(cluster, idFile))?.trim();
  if (id && manifest.id && id !== manifest.id)
    throw refusal(source, `is of another cluster named ${cluster}: it has the id ${manifest.id}, not ${id}`);
  const present = readIfPresent(layout.pki(cluster, accessFiles.ca));
  if (isCertificate(present) && present !== identity.pki[accessFiles.ca])
    throw refusal(source, `has another CA than ${cluster}, so it is of another cluster`);
}
