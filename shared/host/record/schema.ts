// The record's present format. A change that an older record would not fit needs an entry in migrations.ts.

import * as z from 'zod';
import { type ClusterSpec, linkName } from '../../contract/cluster.ts';
import { failure, slot } from '../../contract/fields.ts';
import { ending, front } from '../../contract/host.ts';
import { keyKind } from '../../contract/keys.ts';
import { lineup, membership, rebuilding } from '../../contract/lineup.ts';
import { recordedSpec } from '../../contract/recorded-spec.ts';
import { findings } from '../../contract/report.ts';
import { rewritingStatus, storeStatus } from '../../contract/status.ts';
import { processId } from '../../system/procfs.ts';
import { instance } from '../../system/runner/runner.ts';
import { adoption } from '../adoption.ts';
import type { CustomDistribution } from '../definitions.ts';

const program = z.object({ path: z.string(), version: z.string(), digest: z.string() });
export type Program = z.infer<typeof program>;

const programs = z.record(z.string(), program);
export type Programs = z.infer<typeof programs>;

const ports = z.record(z.string(), z.number());

/** SHA-256 of each CA that a server was running with when it passed its gate. */
const caDigests = z.object({ server: z.string(), client: z.string(), requestHeader: z.string() });
export type CaDigests = z.infer<typeof caDigests>;

/** Like the spec, a definition was validated when it came in, and is not judged again by later rules. */
const recordedDistribution = z.looseObject({
  command: z.array(z.string()),
  versionArgs: z.array(z.string()),
  ports: z.array(z.string()),
  gate: z.looseObject({ passes: z.number() }),
  kubernetesApi: z.boolean(),
}) as z.ZodType<CustomDistribution>;

/** Generations of one kind of key, oldest first. shared/host/keys.ts names their files. */
const keySet = z.object({
  issuer: z.number(),
  accepted: z.array(z.number()).min(1),
  /** In an open rotation: since when this host has signed nothing with the old key. */
  issuingSince: z.string().optional(),
  /** A restore has brought back data that only a retired key can read. */
  holdsRetired: z.boolean().optional(),
});
export type KeySet = z.infer<typeof keySet>;

const slotConfig = z.object({
  spec: recordedSpec,
  /** As the host's config had it when the slot was planned, so that a later edit cannot break a restart. */
  custom: recordedDistribution.optional(),
  /** The minor that the slot emulates after a reversible upgrade. The distribution adds the flags for it. */
  emulates: z.string().optional(),
  /** The sets of those keys that have ever been rotated. */
  keys: z.partialRecord(keyKind, keySet).optional(),
  /** Whether the server reaches its store through the bridge, as it must for a change of store. */
  bridged: z.boolean().optional(),
});
/** All that decides which members a slot has. */
export type SlotConfig = z.infer<typeof slotConfig>;

/** A slot's config, with the exact programs that it runs. */
export const pinnedConfig = slotConfig.extend({ programs });
export type PinnedConfig = z.infer<typeof pinnedConfig>;

const slotRecord = slotConfig.extend({
  programs,
  ports,
  /** The names of the members that run while this slot serves. */
  stack: z.array(z.string()).optional(),
  caDigests: caDigests.optional(),
  /** An object that was written after this revision is encrypted with the slot's own key. */
  rewritingSince: z.number().optional(),
});
export type SlotRecord = z.infer<typeof slotRecord>;

/** The directories of a store's members that keep data, by the members' names, within the cluster's directory. */
const storeDirs = z.record(z.string(), z.string());

/** The store that does not serve, during a change. */
const storeSetup = z.object({
  store: z.looseObject({ kind: z.enum(['kine', 'etcd']) }) as z.ZodType<ClusterSpec['store']>,
  storeQuota: z.string().optional(),
  programs,
  dirs: storeDirs,
  /** For a database of the user's: which one its file named when the change began, and this host's mark in it. */
  database: z.string().optional(),
  owner: z.string().optional(),
});
export type StoreSetup = z.infer<typeof storeSetup>;

/** A database of the user's that the cluster has left, and that is still to be marked as left. */
const leftDatabase = z.object({ dsnFile: z.string(), database: z.string(), owner: z.string().optional() });
export type LeftDatabase = z.infer<typeof leftDatabase>;

/** The journal of a change of store. */
const storeChange = z.object({
  id: z.uuid(),
  /** The next store until the commit, and then the former. */
  other: storeSetup,
  isCommitted: z.boolean().optional(),
  /** The bridge holds the server's calls while this process lives. */
  heldBy: processId.optional(),
  /** From the first hold on, the other store may be an etcd member with a vote. */
  wasHeld: z.boolean().optional(),
});

/** A process that was started and has not been stopped. It may have died. */
const member = z.object({
  name: z.string(),
  slot: slot.optional(),
  role: z.enum(['store', 'vault', 'tunnel', 'server', 'controller', 'addon', 'link']),
  /** The lease in `kube-system` that a controller holds while it leads. */
  lease: z.string().optional(),
  /** The leases of the controllers that a server runs within itself. */
  innerLeases: z.array(z.string()).optional(),
  /** A link's listener. Each link has two slots of its own, apart from the cluster's. */
  link: z.object({ name: linkName, slot }).optional(),
  /** The process may exec another program or rewrite its arguments, so /proc cannot show drift. */
  opaque: z.boolean().optional(),
  startedAt: z.string().optional(),
  program: z.string(),
  digest: z.string(),
  args: z.array(z.string()),
  stopSignal: z.enum(['SIGTERM', 'SIGINT']),
  instance,
  /** Whether it has passed its gate. */
  ready: z.boolean(),
});
export type MemberRecord = z.infer<typeof member>;

/** What replicas must agree on, besides what they run. */
export const pastChanges = z.object({
  /** What served before the roll `by` changed it. */
  previous: pinnedConfig.extend({ by: z.string(), front: front.optional() }).optional(),
  /** On a replica: when a roll last changed the versions, settings or keys, and when the last finalize ended. */
  changedAt: z.string().optional(),
  finalizedAt: z.string().optional(),
  /** The last versions that the cluster has left for an older one. A channel does not take it to them again. */
  wentBackFrom: z.array(z.string()).optional(),
});
export type PastChanges = z.infer<typeof pastChanges>;

const roll = z.object({
  id: z.string(),
  from: slot,
  to: slot,
  /** life-cycle.ts says what each stage means. */
  stage: z.enum(['claimed', 'placing', 'placed', 'committed', 'retiring', 'stopping', 'undoing']),
  /** `shared` has the programs of the members without a slot that the roll adds. */
  target: pinnedConfig
    .extend({
      shared: programs.optional(),
      rollback: z.boolean().optional(),
      finalize: z.boolean().optional(),
      /** The programs of the store that the roll moves the data to. */
      nextStore: programs.optional(),
      /** For a roll that matches another replica: what the record takes from that at the end. */
      matched: pastChanges.optional(),
    })
    .optional(),
  /** For a roll that changes the front's port or addresses. */
  fronts: z.object({ from: front, to: front }).optional(),
  undo: z.object({ outcome: z.enum(['aborted', 'rolledBack']), failure }).optional(),
  findings,
  holdersStoppedAt: ending.shape.holdersStoppedAt,
});
export type HostRoll = z.infer<typeof roll>;

/** The journal of a restore. While there is one, nothing else starts a member. */
const restoring = z.object({
  /** `loaded`: the data is the backup's. `starting`: so are the keys and settings. */
  stage: z.enum(['saving', 'loading', 'loaded', 'starting']),
  source: z.string(),
  target: pinnedConfig,
  /** What wrote the present data, if the slot does not say. The data is saved under this config. */
  savesAs: pinnedConfig.optional(),
  /** If false, the store keeps its data, and only the keys and settings come from the backup. */
  withData: z.boolean(),
  /** Whether the backup's copies stand in for the user's audit policy and encryption config. */
  withSettings: z.boolean(),
  force: z.boolean(),
  saved: z.string().optional(),
  warnings: z.array(z.string()).optional(),
  /** The `recreate` call that began the restore. A restore in place has a roll instead. */
  call: z.string().optional(),
  /** How the restore went wrong. The outcome is `aborted` if the data is as it was before. */
  fault: z.object({ outcome: z.enum(['aborted', 'failed']), failure }).optional(),
});
export type Restoring = z.infer<typeof restoring>;

const inEveryState = z.object({
  name: z.string(),
  /** The id is also in the store and in each backup. If format 1 had none, the store's first check adds it. */
  id: z.string().optional(),
  /** New whenever the cluster is created, or started after a delete. */
  incarnation: z.string(),
  /** The commit point: the front follows it. */
  activeSlot: slot,
  front,
  /** The fronts that have been replaced, and serve on until a finalize. */
  formerFronts: z.array(front).optional(),
  /** Those of the front's addresses that the host has been seen to have. */
  ownAddresses: z.array(z.string()).optional(),
  /** The address that Baton first guessed, while it advertises another because the host has lost that one. */
  lostGuess: z.string().optional(),
  slots: z.partialRecord(slot, slotRecord),
  /** For the members without a slot. */
  shared: z.object({ programs, ports }),
  links: z
    .partialRecord(linkName, z.object({ activeSlot: slot, tickets: z.partialRecord(slot, z.string()) }))
    .optional(),
  /** In the order in which they started. */
  members: z.array(member),
  fence: z.number(),
  recentRolls: z.array(z.object({ id: z.string(), ending })),
  lastBackup: z.string().optional(),
  /** Whether a key has ever been rotated, or a credential revoked. */
  rekeyed: z.boolean().optional(),
  /** What is known of the versions in which the objects are stored. Without it, nothing is. */
  storage: z
    .object({
      /** By resource, the hash of the storage version that all its objects last had. */
      hashes: z.record(z.string(), z.string()),
      /** The last minor for which every resource was brought up to date. */
      minor: z.string().optional(),
      rewriting: rewritingStatus.optional(),
    })
    .optional(),
  /** The answer to the last `recreate` call, kept in case the scheduler repeats that call. */
  recreated: z
    .object({ call: z.string(), restored: z.string(), backup: z.string(), warnings: z.array(z.string()) })
    .partial()
    .optional(),
  recreatedAt: z.string().optional(),
  backups: z
    .object({
      lastAt: z.string().optional(),
      /** The last try of the schedule, and whether it has left no backup. */
      scheduledAt: z.string().optional(),
      unfinished: z.boolean().optional(),
      /** The names of those that are still to be copied off the host. */
      uncopied: z.array(z.string()).optional(),
      copyTriedAt: z.string().optional(),
      /** When a key was retired or a credential revoked, until a backup has that. */
      keysChangedAt: z.string().optional(),
      problem: z.string().optional(),
    })
    .optional(),
  store: storeStatus.optional(),
  /** Absent until the store has been changed. See store-dirs.ts. */
  storeDirs: storeDirs.optional(),
  storeChange: storeChange.optional(),
  /** The stores that are kept until a finalize. */
  formerStores: z
    .array(z.object({ title: z.string(), dirs: storeDirs, unmarked: leftDatabase.optional() }))
    .optional(),
  /** The mark in the user's database that entitles this host to run the cluster. */
  owner: z.string().optional(),
  /** Absent until the cluster has had a second host. See replicas.ts. */
  replica: z
    .object({
      /** This host's name, and the epoch at which it was admitted. */
      host: z.string(),
      since: z.number(),
      /** The newest lineup that this host has heard of. */
      lineup,
      /** The lineup does not say `serving`, but the server may run, since the replica has caught up with this epoch. */
      caughtUpWith: z.number().optional(),
      /** Its clients are with the other replicas, while its member of etcd starts anew. */
      isAside: z.boolean().optional(),
      /** What its member of etcd last said. */
      membership: membership.optional(),
      /** The answer to the last `rebuild`, kept in case the scheduler repeats that call. */
      rebuilt: rebuilding.extend({ call: z.string() }).optional(),
    })
    .optional(),
  ...pastChanges.shape,
  /** It lasts until a start succeeds, even across a delete, since the old controllers may still run. */
  adoption: adoption.optional(),
  /** When the cluster first served. */
  createdAt: z.string().optional(),
});

const inSomeStates = z
  .object({
    roll,
    restoring,
    /** Why a member stays down. */
    trouble: z.object({ member: z.string(), failure }),
    /** What the cluster's directory held before the first start. If that start fails, it leaves these files. */
    foundFiles: z.array(z.string()),
    /** The host that has taken the cluster over. */
    movedTo: z.string(),
    /** The slot was made from a backup, and has not served on this host yet. */
    fromBackup: z.boolean(),
    /** When the cluster was last stopped. No client has written since. */
    stoppedAt: z.string(),
    /** The store runs for a backup, although the cluster is stopped. */
    storeOpen: z.boolean(),
  })
  .partial().shape;
const { trouble, foundFiles, fromBackup, movedTo, stoppedAt, storeOpen } = inSomeStates;

// A field that a state cannot have is declared as absent, so that a reader may still ask any record for it.
const absent = z.never().optional();
type Absent = Record<keyof typeof inSomeStates, typeof absent>;
const base = inEveryState.extend(
  Object.fromEntries(Object.keys(inSomeStates).map((field) => [field, absent])) as Absent,
);

export const clusterRecord = z.discriminatedUnion('state', [
  base.extend({ state: z.literal('creating'), restoring: inSomeStates.restoring, foundFiles, fromBackup }),
  base.extend({
    state: z.literal('running'),
    restoring: inSomeStates.restoring,
    roll: inSomeStates.roll,
    trouble,
  }),
  base.extend({ state: z.literal('deleting'), foundFiles, fromBackup, movedTo, stoppedAt, trouble }),
  base.extend({ state: z.literal('stopped'), foundFiles, fromBackup, movedTo, stoppedAt, storeOpen }),
]);

/** A cluster as its host knows it. Only slot-placer writes it. */
export type ClusterRecord = z.infer<typeof clusterRecord>;

/** The fields that a record cannot have in this state. */
export function fieldsAbsentIn(state: unknown): string[] {
  const { shape = {} } = clusterRecord.options.find((each) => each.shape.state.value === state) ?? {};
  return Object.entries(shape).flatMap(([field, schema]) => (schema === absent ? field : []));
}
