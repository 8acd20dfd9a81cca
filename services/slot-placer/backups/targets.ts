import { existsSync, renameSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { bech32 } from '@scure/base';
import type { BackupCause } from '../../../shared/contract/backup.ts';
import type { Policy } from '../../../shared/contract/cluster.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { idOf } from '../../../shared/control-plane/stores/identity.ts';
import { backupsIn, readManifest } from '../../../shared/host/backup-manifest.ts';
import { readHostConfig } from '../../../shared/host/config.ts';
import type { BackupTarget } from '../../../shared/host/definitions.ts';
import { discard, expire } from '../../../shared/host/removal.ts';
import { runToEnd } from '../../../shared/system/command.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { listIfPresent, makePrivateDir, syncPath } from '../../../shared/system/files.ts';
import { conceal, redact, secretsIn } from '../../../shared/system/redact.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { transfer } from './cipher.ts';

const usualKeep = 7;

/** Read anew each time, so that a target can be added without a restart. */
export const targetsOf = (host: Host): Record<string, BackupTarget> =>
  readHostConfig(host.layout).backupTargets;

function targetNamed(host: Host, name: string): BackupTarget {
  const target = Object.entries(targetsOf(host)).find(([each]) => each === name)?.[1];
  if (target) return target;
  throw new BatonError(
    'BadSpec',
    `backup.copyTo: the host's config.yaml has no "${name}" under backupTargets`,
  );
}

/** A target that the cluster already names is not asked for again, or its loss would stop a rollback. */
export function checkBackupPolicy(host: Host, { backup }: Policy, serving?: Policy): void {
  if (backup?.copyTo && backup.copyTo !== serving?.backup?.copyTo) targetNamed(host, backup.copyTo);
  const plainTo = (policy: Policy['backup']): string | undefined =>
    policy?.encryptTo ? undefined : policy?.copyTo;
  if (plainTo(backup) && !backup?.unencrypted && plainTo(backup) !== plainTo(serving?.backup))
    throw new BatonError(
      'BadSpec',
      "backup.copyTo: a backup has the cluster's keys and Secrets, so add encryptTo with a key from age-keygen, or say `unencrypted: true`",
    );
  if (backup?.encryptTo?.some((key) => !bech32.decodeUnsafe(key)))
    throw new BatonError('BadSpec', 'backup.encryptTo: a key fails its own checksum, so it is mistyped');
}

/** The backups that the host takes unasked. Each cause has its own `keep`, so that a few revocations cannot push out a week. */
export const isPruned = (cause: BackupCause | undefined): boolean => cause === 'schedule' || cause === 'keys';

/**
 * Removes all but the newest of the cluster's backups in `dir` that have the cause of `latest`. A target may be shared with another cluster
 * of the same name, so a backup counts there only by its id. `latest` stays, even if the clock has been put back.
 */
export function prune(dir: string, { host, record, spec }: Slot, latest: string): void {
  const id = idOf(host.layout, record);
  const unnamed = dir === host.layout.cluster(record.name, 'backups') ? id : undefined;
  const own = readManifest(latest).cause;
  const others = backupsIn(dir).filter(
    ({ cause, path }) => cause === own && path !== latest && (readManifest(path).id ?? unnamed) === id,
  );
  for (const { path } of others.reverse().slice((spec.backup?.keep ?? usualKeep) - 1)) expire(path);
  for (const name of listIfPresent(dir)) if (name.endsWith('Z.removing')) discard(join(dir, name));
}

async function copyInto(copy: string, backup: string, signal: AbortSignal): Promise<void> {
  const draft = `${copy}.unfinished`;
  discard(draft);
  makePrivateDir(draft);
  try {
    for (const file of listIfPresent(backup)) await transfer(join(backup, file), join(draft, file), signal);
    syncPath(draft);
    renameSync(draft, copy);
    syncPath(dirname(copy));
  } finally {
    discard(draft);
  }
}

async function copyAway(slot: Slot, target: string, backup: string, signal: AbortSignal): Promise<void> {
  const { host, spec } = slot;
  const { dir, command = [], env } = targetNamed(host, target);
  if (dir) {
    // It is not made: the disk that it is on may not be mounted.
    if (!existsSync(dir)) throw new Error(`there is no directory ${dir}`);
    const copy = join(dir, spec.name, basename(backup));
    if (!existsSync(copy)) await copyInto(copy, backup, signal);
    if (isPruned(readManifest(copy).cause)) prune(dirname(copy), slot, copy);
    return;
  }
  const values = { dir: backup, cluster: spec.name, name: basename(backup) };
  const [program = '', ...args] = command.map((word) =>
    word.replace(/\{(dir|cluster|name)\}/g, (_, key: keyof typeof values) => values[key]),
  );
  secretsIn(env).forEach(conceal);
  await runToEnd({ program, args, env }, 'BackupFailed', signal);
}

/** Copies off the host the backups that are still to be copied, oldest first. Returns why that failed, if it did. */
export async function copyPending(cluster: Cluster, signal: AbortSignal): Promise<string | undefined> {
  const slot = new Slot(cluster);
  const { copyTo, encryptTo } = slot.spec.backup ?? {};
  // A backup that was taken in plain must not leave the host once the file asks for encryption.
  const pending = backupsIn(slot.host.layout.cluster(cluster.name, 'backups')).filter(
    ({ name, encrypted }) =>
      copyTo && cluster.record.backups?.uncopied?.includes(name) && (encrypted || !encryptTo),
  );
  let problem: string | undefined;
  try {
    for (let next = pending[0]; next && copyTo; next = pending[0]) {
      await copyAway(slot, copyTo, next.path, signal);
      pending.shift();
    }
  } catch (error) {
    problem = redact(
      `the backup ${pending.at(-1)?.path} is kept, but could not be copied to ${copyTo}: ${messageOf(error)}`,
    );
  }
  cluster.update((draft) => {
    const uncopied = pending.map(({ name }) => name);
    // That the schedule has failed to take one is the greater problem.
    const greater = draft.backups?.unfinished ? draft.backups.problem : undefined;
    draft.backups = { ...draft.backups, uncopied, copyTriedAt: timestamp(), problem: greater ?? problem };
  });
  return problem;
}
