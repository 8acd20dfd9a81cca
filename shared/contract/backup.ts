import * as z from 'zod';
import { longestDurationMs, tryParseDuration } from './duration.ts';
import { absolutePath, dnsLabel, port, text, version, versionOrMinor } from './fields.ts';
import { withdrawn } from './keys.ts';

/** A cluster file's `backup`. */
export const backupPolicy = z.strictObject({
  every: text('a duration from 1s to 336h, or never', (value) => {
    const ms = tryParseDuration(value) ?? 0;
    return value === 'never' || (ms >= 1000 && ms <= longestDurationMs);
  })
    .optional()
    .meta({
      description:
        'How often the host takes a scheduled backup. If this is set, the first is taken at once, and otherwise a day after the cluster was created.',
      default: '24h',
    }),
  keep: z.int().min(1).max(1000).optional().meta({
    description:
      "How many of the cluster's scheduled backups stay, on the host and in a target's `dir`. As many of those taken for a change of keys stay too. Baton removes no other backup.",
    default: 7,
  }),
  encryptTo: z
    // It may be the secret key, so it is not quoted.
    .array(
      z.string().regex(/^age1[a-z0-9]{58}$/, { error: 'expected an age public key, which begins with age1' }),
    )
    .min(1)
    .max(20)
    .optional()
    .describe('The public keys, from `age-keygen`, to which each backup is encrypted.'),
  copyTo: dnsLabel
    .optional()
    .describe(
      "The name of an entry under `backupTargets` in the host's config, to which each backup is copied. A file that adds it must also have `encryptTo` or `unencrypted`.",
    ),
  unencrypted: z.boolean().optional().meta({
    description: 'Allows copies that are not encrypted. Whoever can read such a copy controls the cluster.',
    default: false,
  }),
});

export const backupPeriodOf = (policy: { every?: string } | undefined): string => policy?.every ?? '24h';

/** How often a cluster is backed up. Undefined if its file says `never`. */
export function backupIntervalMs(policy: { every?: string } | undefined): number | undefined {
  return tryParseDuration(backupPeriodOf(policy));
}

export const backupCause = z.enum(['roll', 'manual', 'schedule', 'restore', 'keys']);
export type BackupCause = z.infer<typeof backupCause>;

export const backupInfo = z.object({
  name: z.string(),
  path: z.string(),
  /** For a cluster with several replicas: the host that has it. */
  host: z.string().optional(),
  bytes: z.number(),
  /** These four are absent from a backup whose manifest cannot be read. */
  takenAt: z.string().optional(),
  cause: backupCause.optional(),
  version: z.string().optional(),
  encrypted: z.boolean().optional(),
  /** Why it cannot be used, or could not be copied. */
  problem: z.string().optional(),
});
export type BackupInfo = z.infer<typeof backupInfo>;

export const backupSource = z.strictObject({
  backup: text(
    "a backup's name, or its absolute path on the host",
    (value) => /^\d[\dT.]{1,30}Z$/.test(value) || absolutePath.safeParse(value).success,
  ),
  /** On the host: the age key that opens it. */
  keyFile: absolutePath.optional(),
  force: z.boolean().optional(),
});
export type BackupSource = z.infer<typeof backupSource>;

/** What may differ from the backup when a cluster comes up on another host. */
export const relocation = z.strictObject({
  dsnFile: absolutePath.optional(),
  port: port.optional(),
  bindAddress: z.ipv4().optional(),
  advertiseAddress: z.ipv4().optional(),
  version: versionOrMinor.optional(),
});

/** How a cluster that does not run is brought up from a backup. */
export const recreation = z.object({
  ...backupSource.shape,
  ...relocation.shape,
  /** Without it, the cluster comes up on the user's database as that is. */
  withData: z.boolean(),
  /** Another host that has the cluster's data, which a backup from before `stoppedAt` would leave behind. */
  former: z.object({ host: dnsLabel, stoppedAt: z.string().optional() }).optional(),
  /** What the reports say was revoked or retired. */
  withdrawn: z.array(withdrawn).optional(),
  /** What the reports say that it last rolled to. */
  latest: z
    .object({ version, emulates: text('a minor', /^\d+\.\d+$/).optional(), at: z.string() })
    .optional(),
});

/** A cluster that has been brought up from a backup. */
export const recreated = z.object({
  version: z.string(),
  restored: z.string().optional(),
  /** Where the state that was replaced is kept. */
  backup: z.string().optional(),
  /** The rotation that rewrites the data, if that is encrypted with a retired key. */
  followedBy: z.string().optional(),
  warnings: z.array(z.string()).optional(),
});
export type Recreated = z.infer<typeof recreated>;
