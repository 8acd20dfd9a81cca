import * as z from 'zod';
import { redact } from '../system/redact.ts';
import { hostSurvey } from './authority.ts';
import { backupInfo, backupSource, recreated, relocation } from './backup.ts';
import { capacity } from './capacity.ts';
import { channelName, channelStatus } from './channel.ts';
import { forecast, rehearsal, restoreRehearsal } from './check.ts';
import { clusterFile } from './cluster-file.ts';
import { dnsLabel, failure, rollId } from './fields.ts';
import { fileFindings, fileVerbs } from './files.ts';
import { fleetId, fleetRequest, fleetSummary } from './fleet.ts';
import { recordedSpec } from './host.ts';
import { rebuilding } from './host-replicas.ts';
import {
  credentialChoice,
  credentialPage,
  credentialRequest,
  issuedCredential,
  listedCredential,
  withdrawn,
} from './keys.ts';
import { rotationRequest } from './operation.ts';
import { rollRequest } from './request.ts';
import { clusterStatus, logQuery, memberLog } from './status.ts';
import type { Verbs } from './verbs.ts';
import { listedDistribution, versionList } from './version-list.ts';

/** The scheduler bounds its own work. This only keeps a client from waiting for ever. */
export const longestCallMs = 6 * 3.6e6;

const named = z.object({ cluster: dnsLabel });

export const specChange = z.object({
  field: z.string(),
  /** The replica that differs in this field, if the others do not. */
  host: z.string().optional(),
  from: z.unknown().optional(),
  to: z.unknown().optional(),
});
export type SpecChange = z.infer<typeof specChange>;

/** What a host still has of a cluster that does not serve from there. */
export const leftover = z.object({
  cluster: z.string().describe("The cluster's name."),
  host: z.string().describe('The host that stores it.'),
  path: z.string().describe('Where it is on that host.'),
  why: z
    .enum(['deleted', 'moved', 'unrecorded', 'unplaced'])
    .describe(
      '`deleted`: it was deleted without `--purge`. `moved`: it was restored or recovered on another host. `unrecorded`: its directory has no record. `unplaced`: the scheduler has no host for that name, as when two hosts have a record of it.',
    ),
  movedTo: z.string().optional().describe('The host to which it has moved.'),
  live: z.boolean().describe('True if this copy has not been stopped.'),
});
export type Leftover = z.infer<typeof leftover>;

export const hostStatus = z.object({
  name: z.string().describe("The host's name."),
  up: z.boolean().describe('Whether its slot-placer answers.'),
  cordoned: z.boolean().describe('Whether it is kept from getting new clusters.'),
  clusters: z.array(z.string()).describe('The names of its clusters.'),
  formerFronts: z
    .array(z.string())
    .optional()
    .describe(
      'Those of its clusters that have moved away, and have only a front left here until a finalize.',
    ),
  availableBytes: z.number().optional().describe('How much memory it has available.'),
  capacity: capacity
    .optional()
    .describe("Its memory and CPU, and how much of them is promised to its clusters' limits."),
  /** Absent if its host-authority does not answer. */
  ...hostSurvey.partial().shape,
  stored: z
    .array(leftover)
    .optional()
    .describe(
      'What it still keeps of clusters that do not serve from there. It is absent if that is unknown.',
    ),
});
export type HostStatus = z.infer<typeof hostStatus>;

/** A call's subject below `baton.api`. It names the cluster, so that an operator can be limited to some. */
export function apiSubject(verb: string, input: unknown): string {
  const { cluster, spec } = Object(input);
  const name = verb === 'apply' ? spec?.name : cluster;
  return typeof name === 'string' ? `${verb}.${name}` : verb;
}

/** A caller need not repeat the cluster that the subject names. */
export function withClusterOf(subject: string, input: unknown): unknown {
  const [verb, cluster] = subject.split('.');
  return verb === 'apply' || !cluster || input?.constructor !== Object ? input : { cluster, ...input };
}

const strictly = z.strictObject(named.shape);
const requestedBy = z.string().max(256).overwrite(redact).optional();
const proposal = strictly.extend(
  rollRequest.omit({ id: true, kind: true, service: true, dumbpipe: true }).shape,
);
const decision = {
  input: strictly.extend({ id: rollId.optional(), requestedBy }),
  output: z.object({ id: z.string() }),
};
const revival = strictly.extend({ ...backupSource.shape, ...relocation.shape, host: dnsLabel.optional() });
export type Revival = z.infer<typeof revival>;

/** What an operator can ask of the scheduler. */
export const apiVerbs = {
  apply: {
    input: z.object({
      spec: clusterFile,
      /** The id of the roll, should one be needed. */
      id: rollId,
      dryRun: z.boolean(),
      allowDowngrade: z.boolean(),
      repair: z.boolean(),
      force: z.boolean().optional(),
      now: z.boolean().optional(),
      canary: rollRequest.shape.canary,
      placeOn: dnsLabel.optional().describe('The host for a new cluster whose file names none.'),
      requestedBy,
    }),
    output: z.object({
      action: z.enum(['create', 'start', 'roll', 'update', 'none']),
      changes: z.array(specChange),
      /** The rolls that had not started, and that this file has called off. */
      replaced: z.array(z.string()).optional(),
      /** In a dry run: why the roll would be refused. */
      refusal: failure.optional(),
      ...fileFindings,
    }),
  },
  get: { input: named, output: recordedSpec },
  delete: {
    input: named.extend({ purge: z.union([z.boolean(), z.strictObject({ host: dnsLabel })]), requestedBy }),
    /** After a purge: what other hosts still have under that name. */
    output: z.object({ stored: z.array(leftover).optional() }),
  },
  /** With `nodes`, it also lists the cluster's nodes, which costs more. */
  status: { input: named.extend({ nodes: z.boolean().optional() }), output: clusterStatus },
  list: { input: z.object({}), output: z.array(z.string()) },
  hosts: { input: z.object({ account: z.string().optional() }), output: z.array(hostStatus) },
  cordon: { input: z.object({ host: dnsLabel, cordoned: z.boolean() }), output: z.object({}) },
  /** Gives the clusters whose names are free again. */
  forgetHost: { input: z.strictObject({ host: dnsLabel }), output: z.array(z.string()) },
  logs: { input: named.extend({ ...logQuery.shape, host: dnsLabel.optional() }), output: z.array(memberLog) },
  plan: { input: proposal, output: forecast },
  rehearse: {
    input: proposal.pick({ cluster: true, version: true, kine: true, reversible: true, finalize: true }),
    output: rehearsal,
  },
  rehearseRestore: {
    input: strictly.extend(backupSource.omit({ force: true }).shape),
    output: restoreRehearsal,
  },
  promote: decision,
  abort: decision,
  issue: { input: strictly.extend({ ...credentialRequest.shape, requestedBy }), output: issuedCredential },
  credentials: { input: strictly.extend(credentialPage.shape), output: z.array(listedCredential) },
  revoke: {
    input: strictly.extend({ ...credentialChoice.shape, requestedBy, reason: rollRequest.shape.reason }),
    output: withdrawn,
  },
  /** A report follows under the id. */
  rotate: { input: strictly.extend(rotationRequest.shape), output: z.object({}) },
  backup: { input: strictly, output: backupInfo },
  backups: { input: strictly, output: z.array(backupInfo) },
  /** A cluster that runs is restored by a roll of that id. Of any other, the result comes here. */
  restore: {
    input: revival.extend({ id: rollId, requestedBy, abandonNewer: z.boolean().optional() }),
    output: z.object({ recreated: recreated.optional() }),
  },
  recover: { input: revival.extend({ requestedBy }), output: recreated },
  /** A report follows under the id. Without `to`, the scheduler chooses the host. */
  move: {
    input: strictly.extend({
      id: rollId,
      from: dnsLabel.optional(),
      to: dnsLabel.optional(),
      force: z.boolean().optional(),
      requestedBy,
    }),
    output: z.object({ hosts: z.array(z.string()) }),
  },
  /** Unless it is a dry run, a report follows under the id. */
  rebuild: {
    input: strictly.extend({ id: rollId, from: dnsLabel, dryRun: z.boolean(), requestedBy }),
    output: z.object({ foreseen: rebuilding.optional() }),
  },
  ...fileVerbs,
  rollFleet: { input: fleetRequest.extend({ dryRun: z.boolean().optional() }), output: fleetSummary },
  steerFleet: {
    input: z.strictObject({ id: fleetId, action: z.enum(['pause', 'resume', 'cancel']), requestedBy }),
    output: fleetSummary,
  },
  /** One by its id, or all that are under way. */
  fleets: { input: z.strictObject({ id: fleetId.optional() }), output: z.array(fleetSummary) },
  versions: {
    input: z.strictObject({
      distribution: listedDistribution
        .default('kubernetes')
        .describe('The distribution whose versions to list.'),
      host: dnsLabel
        .optional()
        .describe('The host whose list is wanted. Without it, that is the first by name that answers.'),
      fetch: z
        .boolean()
        .default(true)
        .describe('With false, the host gives the list that it has kept, and fetches nothing.'),
    }),
    output: versionList,
  },
  channels: { input: z.strictObject({}), output: z.array(channelStatus) },
  steerChannel: {
    input: z.strictObject({
      channel: channelName.describe("The channel's name, such as `1.36` or `k3s/1.36`."),
      action: z
        .enum(['halt', 'resume'])
        .describe('Whether the channel is to halt, or to go on after a halt.'),
      requestedBy,
      reason: z.string().max(400).overwrite(redact).optional().describe('For a halt: why you ask for it.'),
    }),
    output: z.object({}),
  },
} satisfies Verbs;
