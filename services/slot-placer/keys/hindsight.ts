// For a cluster that is brought up from a backup: what later backups say about its keys.
import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Recreation } from '../../../shared/contract/host.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import {
  backupsIn,
  encryptedSuffix,
  type Identity,
  identityFile,
  type Manifest,
  readIdentity,
  readManifest,
} from '../../../shared/host/backup-manifest.ts';
import { discard } from '../../../shared/host/removal.ts';
import { digestOfFile } from '../../../shared/system/digest.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { makePrivateDir } from '../../../shared/system/files.ts';
import { decryptionWith, transfer } from '../backups/cipher.ts';
import { type Opened, stagingOf } from '../backups/open.ts';
import type { Hindsight } from './restore.ts';

type Found = { path: string; manifest: Manifest };

/** Newest first. */
function laterBackups(dirs: string[], { id, manifest: { takenAt } }: Opened): Found[] {
  return [...new Set(dirs)]
    .filter((dir) => {
      try {
        return readdirSync(dir).length > 0;
      } catch {
        // The host may be allowed into a backup's own directory, and not into the one above.
        return false;
      }
    })
    .flatMap(backupsIn)
    .flatMap(({ path, problem }) => (problem ? [] : { path, manifest: readManifest(path) }))
    .filter(({ manifest }) => manifest.id === id && manifest.takenAt > takenAt)
    .sort((a, b) => b.manifest.takenAt.localeCompare(a.manifest.takenAt));
}

async function identityIn(
  { path, manifest }: Found,
  keyFile: string | undefined,
  scratch: string,
  signal: AbortSignal,
): Promise<Identity | undefined> {
  const file = identityFile + (manifest.encrypted ? encryptedSuffix : '');
  if (manifest.encrypted && !keyFile) throw new Error('it is encrypted');
  if ((await digestOfFile(join(path, file))) !== manifest.files[file]) throw new Error('it is damaged');
  const decrypt = manifest.encrypted && keyFile ? await decryptionWith(keyFile) : undefined;
  try {
    makePrivateDir(scratch);
    await transfer(join(path, file), join(scratch, identityFile), signal, decrypt);
    return readIdentity(scratch);
  } finally {
    discard(scratch);
  }
}

/** A manifest says what was retired or revoked even if its backup cannot be opened. The newest that opens gives its keys. */
export async function hindsightFor(
  host: Host,
  { cluster, keyFile, withdrawn: reported = [] }: Recreation,
  opened: Opened,
  signal: AbortSignal,
): Promise<Hindsight> {
  const backups = laterBackups([dirname(opened.source), host.layout.cluster(cluster, 'backups')], opened);
  const withdrawn = [...reported, ...backups.flatMap(({ manifest }) => manifest.withdrawn ?? [])];
  const isEncrypted = backups[0]?.manifest.encrypted;
  for (const each of backups) {
    const later = await identityIn(each, keyFile, join(stagingOf(host, cluster), 'later'), signal).catch(
      (error) =>
        void host.log.warn({ cluster }, `the keys of ${each.path} are not used: ${messageOf(error)}`),
    );
    if (later) return { later, withdrawn, isNewestLocked: isEncrypted && each !== backups[0] };
  }
  return { withdrawn, isNewestLocked: isEncrypted };
}
