import * as z from 'zod';
import { hostSurvey, indexCopy, storedCluster } from './authority.ts';
import { backupInfo, backupSource, recreated, recreation } from './backup.ts';
import { capacity } from './capacity.ts';
import { check, rehearsal, restoreRehearsal } from './check.ts';
import { policy } from './cluster.ts';
import { clusterSpec } from './cluster-file.ts';
import { requestCounts } from './counts.ts';
import { dnsLabel, failure, rollId, slot } from './fields.ts';
import { replicaVerbs } from './host-replicas.ts';
import {
  credentialChoice,
  credentialPage,
  credentialRequest,
  issuedCredential,
  listedCredential,
  rotation,
  withdrawn,
} from './keys.ts';
import { lineup } from './lineup.ts';
import { nodeGroup } from './nodes.ts';
import { slotChange } from './operation.ts';
import { recordedSpec } from './recorded-spec.ts';
import { findings, outcome } from './report.ts';
import { rollRequest } from './request.ts';
import { clusterStatus, expiry, logQuery, memberLog } from './status.ts';
import type { Verbs } from './verbs.ts';
import { listedDistribution, versionList } from './version-list.ts';

const nothing = z.object({});
const named = z.object({ cluster: dnsLabel });

const clusterState = z.enum(['creating', 'running', 'deleting', 'stopped']);

/** Where a cluster listens and what it advertises, with all that its file leaves out filled in. */
export const front = z.object({ port: z.number(), bindAddress: z.string(), advertiseAddress: z.string() });
export type Front = z.infer<typeof front>;

/** Every command of a roll carries the number that the host issued at the latest claim. */
export const permit = named.extend({ id: rollId, fence: z.int() });
export type Permit = z.infer<typeof permit>;

/** How a roll ended on its host. */
export const ending = z.object({
  outcome,
  failure: failure.optional(),
  findings,
  /** When the old holder of each controller lease stopped. */
  holdersStoppedAt: z.record(z.string(), z.string()),
});
export type Ending = z.infer<typeof ending>;

/** A host's answer to a claim. */
export const grant = z.object({
  /** Absent if the roll has ended and the cluster has gone on to another. */
  fence: z.int().optional(),
  /** Whether the host has this roll's plan. */
  known: z.boolean(),
  ending: ending.optional(),
  /** Nothing was claimed, since the cluster has other hosts too, and the claim was not `forReplica`. */
  lineup: lineup.optional(),
});
export type Grant = z.infer<typeof grant>;

/** What a roll would change. Versions are read from the programs. */
export const plan = z.object({
  from: slot,
  to: slot,
  distribution: z.string().optional(),
  fromVersion: z.string(),
  toVersion: z.string(),
  /** The versions that they behave as: a program that emulates a minor counts as that minor. */
  fromActsAs: z.string(),
  toActsAs: z.string(),
  digests: z.record(z.string(), z.string()),
  idle: clusterSpec.shape.idle,
  /** The newest backup taken before a change of minor. */
  lastBackup: z.string().optional(),
  emulates: z.string().optional(),
  /** The versions that later rolls of the same request go to. */
  ahead: z.array(z.string()).optional(),
  /** Which of the two rolls of a change of store this is. The first keeps the versions, but is checked for the second. */
  storeStep: z.enum(['bridge', 'move']).optional(),
  windows: clusterSpec.shape.windows,
  rotation: rotation.optional(),
  checks: z.array(check).optional(),
});
export type Plan = z.infer<typeof plan>;

export const inspection = z.object({
  advertised: z.string(),
  endpoints: z.array(z.string()),
  kubelets: z.array(z.object({ node: z.string(), version: z.string() })),
  /** One pod for each tag of kube-proxy's image. */
  kubeProxies: z.array(z.object({ pod: z.string(), version: z.string() })).optional(),
  nodes: z.number(),
  nodeGroups: z.array(nodeGroup).optional(),
  /** The deprecated APIs that clients have used since the server started, and the minor that removes each. */
  deprecated: z.array(z.object({ api: z.string(), removedIn: z.string() })).optional(),
  /** The fail-closed webhooks over what a server writes as it starts. */
  webhooks: z.array(z.object({ name: z.string(), resources: z.array(z.string()) })).optional(),
  /** The webhooks over leases, and why a controller could not write its lease in time, if it could not. */
  leases: z.object({ webhooks: z.array(z.string()), problem: z.string().optional() }).optional(),
  /** The share of its requests that the server has failed. */
  errorRate: z.number().optional(),
});
export type Inspection = z.infer<typeof inspection>;

/** Lease holders and node conditions before the commit. */
export const baseline = z.object({
  at: z.string(),
  holders: z.record(z.string(), z.string()),
  nodes: z.record(z.string(), z.object({ status: z.string(), since: z.string() })),
});
export type Baseline = z.infer<typeof baseline>;

const working = z.object({ working: z.number(), examples: z.array(z.string()) });

/** One look at a slot that is soaking. */
export const vitals = z.object({
  /** The members that have died since the handover. */
  restarted: z.array(z.string()),
  /** What is wrong at this moment. */
  complaints: z.array(z.string()),
  served: z.object({ requests: z.number(), errors: z.number() }).optional(),
  requests: requestCounts.optional(),
});
export type Vitals = z.infer<typeof vitals>;

const intent = named.extend({ operation: slotChange });

const slotPlacer = {
  room: {
    input: nothing,
    output: z.object({
      availableBytes: z.number(),
      capacity: capacity.optional(),
      /** All that have a record here. */
      clusters: z.array(dnsLabel),
      /** By cluster, for those that have had several hosts. */
      lineups: z.record(z.string(), lineup).optional(),
      /** Those that have a channel. */
      followers: z.array(dnsLabel).optional(),
    }),
  },
  /** The list is fetched if it is `maxAgeMs` old, and never without that. */
  versions: {
    input: z.object({ distribution: listedDistribution, maxAgeMs: z.number().optional() }),
    output: versionList,
  },
  describe: {
    input: named,
    output: z.object({
      spec: recordedSpec,
      state: clusterState,
      front,
      certificates: expiry.optional(),
      id: z.string(),
      /** It changes whenever the cluster is created, or started after a delete. */
      incarnation: z.string(),
      /** When it was last brought up on this host from a backup. */
      recreatedAt: z.string().optional(),
      stoppedAt: z.string().optional(),
      createdAt: z.string().optional(),
      emulates: z.string().optional(),
      wentBackFrom: z.array(z.string()).optional(),
      /** With one, `spec.hosts` names the full replicas if they are several, and `spec.host` is this host or absent. */
      lineup: lineup.optional(),
    }),
  },
  /** The rolls that the record remembers. A roll without an ending is still under way. */
  history: { input: named, output: z.array(z.object({ id: z.string(), ending: ending.optional() })) },
  /** Refuses a file as `create` or a roll would, or with `policyOnly` as `update` would. It changes no cluster. */
  vet: { input: z.object({ spec: clusterSpec, policyOnly: z.boolean() }), output: nothing },
  /** Creates the cluster, or starts one that was deleted but kept. For a repair, it does not wait for the cluster to serve. */
  create: { input: z.object({ spec: clusterSpec, repair: z.boolean() }), output: nothing },
  /** Changes what no member depends on. If `advertiseAddress` is the address that Baton has guessed, that is a guess no more. */
  update: {
    input: named.extend({ ...policy.shape, advertiseAddress: z.string().optional() }),
    output: nothing,
  },
  /** With `incarnation`, it is refused if the cluster has been started anew since `describe` gave that. */
  delete: {
    input: named.extend({ purge: z.boolean(), incarnation: z.string().optional() }),
    output: nothing,
  },
  /** Stops this host's copy for good, since the cluster was brought up on host `movedTo`. */
  standDown: { input: named.extend({ movedTo: dnsLabel }), output: nothing },
  logs: { input: named.extend(logQuery.shape), output: z.array(memberLog) },

  /** What `plan` would answer, without a roll and without a write to the record. */
  preview: { input: intent, output: plan },
  rehearse: { input: intent, output: rehearsal },
  rehearseRestore: { input: named.extend(backupSource.shape), output: restoreRehearsal },
  issue: {
    input: named.extend({ ...credentialRequest.shape, login: z.string().optional() }),
    output: issuedCredential,
  },
  credentials: { input: named.extend(credentialPage.shape), output: z.array(listedCredential) },
  revoke: { input: named.extend(credentialChoice.shape), output: withdrawn },
  takeBackup: { input: named, output: backupInfo },
  listBackups: { input: named, output: z.array(backupInfo) },
  /** Refuses a backup that is missing, damaged or another cluster's. */
  checkBackup: { input: named.extend(backupSource.shape), output: nothing },
  /** Brings up a cluster that does not run here. `call` is the same each time that one operation sends this. */
  recreate: { input: named.extend({ ...recreation.shape, call: z.string() }), output: recreated },
  /** With `displace`, another roll that has not been committed is undone. */
  claim: {
    input: named.extend({
      id: rollId,
      displace: z.boolean().optional(),
      digest: z.string().optional(),
      forReplica: z.boolean().optional(),
    }),
    output: grant,
  },
  plan: { input: permit.extend(intent.shape), output: plan },
  backUp: { input: permit, output: findings },
  place: { input: permit, output: findings },
  /** Keeps a proven slot waiting, and says where its kubeconfig is. */
  keepPaused: { input: permit, output: z.object({ kubeconfig: z.string() }) },
  /** Sends a share of the requests to a proven slot for a few seconds, and gives the front's counts. */
  canary: { input: permit.extend({ share: z.number().min(0).max(1) }), output: requestCounts },
  /** The whole of a restore. */
  restore: { input: permit.extend(backupSource.shape), output: ending },
  commit: { input: permit, output: findings },
  retire: { input: permit, output: ending },
  /** The whole of a link's roll. */
  rollLink: {
    input: permit.extend(rollRequest.pick({ service: true, dumbpipe: true }).shape),
    output: ending,
  },
  abort: { input: permit.extend({ failure }), output: ending },

  ...replicaVerbs,
} satisfies Verbs;

const frontAgent = {
  /** Points the front at the record's slot, and confirms that it answers. */
  switch: { input: permit, output: findings },
} satisfies Verbs;

const tenantWatcher = {
  probe: { input: named, output: z.object({ windows: clusterSpec.shape.windows }) },
  /** As `inspect`, outside a roll. */
  survey: { input: named, output: inspection.extend(working.shape) },
  nodes: { input: named, output: z.array(nodeGroup) },
  /** Fails if the old slot's watches trail its own writes. */
  checkWatches: { input: permit, output: nothing },
  vitals: { input: permit.extend({ baseline, since: z.string() }), output: vitals },
  inspect: { input: permit, output: inspection.extend({ windows: clusterSpec.shape.windows }) },
  awaitIdle: {
    input: permit.extend({ selector: z.string().optional(), waitMs: z.number() }),
    output: working,
  },
  /** With `canary`, the two slots will share the clients' requests. */
  prove: { input: permit.extend({ canary: z.boolean().optional() }), output: findings },
  observe: { input: permit, output: baseline },
  conclude: {
    input: permit.extend({ baseline, holdersStoppedAt: ending.shape.holdersStoppedAt, waitMs: z.number() }),
    output: findings,
  },
} satisfies Verbs;

const hostAuthority = {
  observe: { input: named, output: clusterStatus },
  survey: {
    input: z.object({ account: z.string().optional() }),
    output: hostSurvey.extend({ storedClusters: z.array(storedCluster) }),
  },
  /** The host keeps a copy of the scheduler's index, for the day that NATS loses it. */
  readIndexCopy: {
    /** Of a copy whose hosts have this digest, only the time is sent, as `sameAt`. */
    input: z.object({ unless: z.string().optional() }),
    output: z.object({ copy: indexCopy.optional(), sameAt: z.string().optional() }),
  },
  writeIndexCopy: { input: indexCopy, output: nothing },
} satisfies Verbs;

/** The scheduler's commands to a host, under `baton.host.<host>.<service>.<verb>`. */
export const hostVerbs = {
  'slot-placer': slotPlacer,
  'front-agent': frontAgent,
  'tenant-watcher': tenantWatcher,
  'host-authority': hostAuthority,
};

export type HostVerbs = typeof hostVerbs;
export type HostService = keyof HostVerbs;
export type Recreation = z.infer<typeof slotPlacer.recreate.input>;
