import { statSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as z from 'zod';
import { type BackupInfo, backupCause } from '../contract/backup.ts';
import { absolutePath } from '../contract/fields.ts';
import { front } from '../contract/host.ts';
import { withdrawn } from '../contract/keys.ts';
import { BatonError, messageOf } from '../system/errors.ts';
import { listIfPresent, replaceFile } from '../system/files.ts';
import { encodeStored, NewerFormat, readStored } from '../system/stored.ts';
import { timestamp } from '../system/time.ts';
import { keepsFormat1 } from './downgrade.ts';
import type { Layout } from './layout.ts';
import { configInFormat1, configMigrations } from './record/migrations.ts';
import { pinnedConfig } from './record.ts';

const fileName = z.string().regex(/^\w[\w.-]*$/);
const innerPath = z.string().refine((path) => !path.split('/').includes('..'));

export const manifestFile = 'manifest.json';
export const identityFile = 'identity.json';
export const encryptedSuffix = '.age';

/** What can be said of a backup without its key. It is written last. */
const manifest = z.object({
  cluster: z.string(),
  /** Absent if it was taken before clusters had ids. */
  id: z.string().optional(),
  takenAt: z.string(),
  cause: backupCause,
  version: z.string(),
  encrypted: z.boolean(),
  /** Absent if no key had been retired, and no credential revoked. */
  withdrawn: withdrawn.optional(),
  /** The SHA-256 of each file, as it is stored. */
  files: z.record(fileName, z.string()),
});
export type Manifest = z.infer<typeof manifest>;

/** All that a new host needs besides the data. */
const identity = pinnedConfig.extend({
  front,
  /** Files by name: those of `pki/`, and the slot's copies of the user's settings. */
  pki: z.record(fileName, z.string()),
  settings: z.record(fileName, z.string()),
  /** In base64: the files that the flags name, and the user's files in the cluster's directory. */
  files: z.record(absolutePath, z.string()).optional(),
  innerFiles: z.record(innerPath, z.string()).optional(),
});
export type Identity = z.infer<typeof identity>;

export const readIdentity = (dir: string): Identity | undefined =>
  readStored(join(dir, identityFile), identity.parse, configMigrations);

export function writeIdentity(layout: Layout, dir: string, content: Identity): void {
  // A release of format 1 would restore it with the retired keys, or accept the revoked credentials.
  const isRekeyed = content.keys || Object.keys(content.pki).some((file) => file.startsWith('revoked-'));
  const stored =
    keepsFormat1(layout) && !isRekeyed
      ? encodeStored(configInFormat1(content))
      : encodeStored(content, configMigrations);
  replaceFile(join(dir, identityFile), `${stored}\n`);
}

export const refusal = (source: string, why: string): BatonError =>
  new BatonError('BadBackup', `the backup ${source} ${why}. Nothing was changed`);

export const damaged = (dir: string, why: string): BatonError => refusal(dir, `is damaged: ${why}`);

export function readManifest(dir: string): Manifest {
  try {
    const found = readStored(join(dir, manifestFile), manifest.parse);
    if (found) return found;
  } catch (error) {
    throw error instanceof NewerFormat ? error : damaged(dir, `its ${manifestFile} cannot be read`);
  }
  throw damaged(dir, `it has no ${manifestFile}`);
}

export function describeBackup(path: string): BackupInfo {
  const sizes = listIfPresent(path).map(
    (file) => statSync(join(path, file), { throwIfNoEntry: false })?.size ?? 0,
  );
  const info = { name: basename(path), path, bytes: sizes.reduce((sum, size) => sum + size, 0) };
  try {
    const { takenAt, cause, version, encrypted } = readManifest(path);
    return { ...info, takenAt, cause, version, encrypted };
  } catch (error) {
    return { ...info, problem: messageOf(error) };
  }
}

/** The present time, as the name of a backup's directory. */
export const timeAsName = (): string => timestamp().replace(/[-:]/g, '');

/** Oldest first. */
export function backupsIn(dir: string): BackupInfo[] {
  return listIfPresent(dir)
    .filter((name) => /^\d[\dT.]+Z$/.test(name))
    .sort()
    .map((name) => describeBackup(join(dir, name)));
}
