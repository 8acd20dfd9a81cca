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
import {
  credentialChoice,
  credentialPage,
  credentialRequest,
  issuedCredential,
  listedCredential,
  withdrawn,
} from './keys.ts';
import { rebuilding } from './lineup.ts';
import { login } from './login.ts';
import { newRollId, rotationRequest } from './operation.ts';
import { recordedSpec } from './recorded-spec.ts';
import { rollRequest } from './request.ts';
import { clusterStatus, logQuery, memberLog } from './status.ts';
import type { Verbs } from './verbs.ts';
import { listedDistribution, versionList } from './version-list.ts';

/** The scheduler bounds its own work. This only keeps a client from waiting for ever. */
export const longestCallMs = 6 * 3.6e6;

const named = z.object({
  cluster: dnsLabel.describe("The cluster's name. A plain call may leave it out, since the subject has it."),
});

export const specChange = z.object({
  field: z.string().describe('The field of the cluster file.'),
  host: z.string().optional().describe('The replica that differs in this field, if the others do not.'),
  from: z.unknown().optional().describe('Its present value.'),
  to: z.unknown().optional().describe('Its value in the file.'),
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
const requestedBy = z
  .string()
  .max(256)
  .overwrite(redact)
  .optional()
  .describe('A note of who asks. It is copied to the report.');
const flag = (meaning: string): z.ZodDefault<z.ZodBoolean> => z.boolean().default(false).describe(meaning);
/** A default would put a random value into the JSON Schemas. */
const freshId = rollId
  .optional()
  .transform((id) => id ?? newRollId())
  .describe('The id of the operation and its report. Without it, Baton makes one.');
const reportId = z.string().optional().describe('The id under which a report follows, if one does.');
const proposal = strictly.extend(
  rollRequest.omit({ id: true, kind: true, service: true, dumbpipe: true }).shape,
);
const decision = {
  input: strictly.extend({
    id: rollId.optional().describe('The roll. Without it, that is the roll under way.'),
    requestedBy,
  }),
  output: z.object({ id: z.string().describe("The roll's id. Its report says what came of the call.") }),
};
const revival = strictly.extend({ ...backupSource.shape, ...relocation.shape, host: dnsLabel.optional() });
export type Revival = z.infer<typeof revival>;

/** What an operator can ask of the scheduler. */
export const apiVerbs = {
  apply: {
    input: z.strictObject({
      spec: clusterFile.describe('The cluster file, as JSON.'),
      id: freshId,
      dryRun: flag('Says what would change, and changes nothing.'),
      allowDowngrade: flag('Allows a lower patch version than the one that serves.'),
      repair: flag('Rolls a broken cluster, as in a request.'),
      ...rollRequest.pick({ force: true, now: true, canary: true }).shape,
      placeOn: dnsLabel.optional().describe('The host for a new cluster whose file names none.'),
      requestedBy,
    }),
    output: z.object({
      action: z
        .enum(['create', 'start', 'roll', 'update', 'none'])
        .describe('What the file leads to. Only a `roll` is still under way when the answer comes.'),
      id: reportId,
      changes: z.array(specChange).describe('How the file differs from what serves.'),
      replaced: z
        .array(z.string())
        .optional()
        .describe('The rolls that had not started, and that this file has called off.'),
      refusal: failure.optional().describe('In a dry run: why the roll would be refused.'),
      ...fileFindings,
    }),
  },
  get: { input: strictly, output: recordedSpec },
  delete: {
    input: strictly.extend({
      purge: z
        .union([z.boolean(), z.strictObject({ host: dnsLabel })])
        .default(false)
        .describe(
          'Also removes its data, keys and backups. With a `host`, it removes only what that host stores.',
        ),
      requestedBy,
    }),
    output: z.object({
      stored: z
        .array(leftover)
        .optional()
        .describe('After a purge: what other hosts still have under that name.'),
    }),
  },
  status: {
    input: strictly.extend({
      nodes: z.boolean().optional().describe('Also lists its nodes, which costs more.'),
    }),
    output: clusterStatus,
  },
  whoami: { input: z.strictObject({}), output: z.object({ login: login.optional() }) },
  list: { input: z.object({}), output: z.array(z.string()) },
  hosts: { input: z.object({ account: z.string().optional() }), output: z.array(hostStatus) },
  cordon: { input: z.object({ host: dnsLabel, cordoned: z.boolean() }), output: z.object({}) },
  /** Gives the clusters whose names are free again. */
  forgetHost: { input: z.strictObject({ host: dnsLabel }), output: z.array(z.string()) },
  logs: {
    input: named.extend({
      ...logQuery.shape,
      lines: logQuery.shape.lines.default(50),
      host: dnsLabel.optional(),
    }),
    output: z.array(memberLog),
  },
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
  rotate: {
    input: strictly.extend({ ...rotationRequest.shape, id: freshId }),
    output: z.object({ id: reportId }),
  },
  backup: { input: strictly, output: backupInfo },
  backups: { input: strictly, output: z.array(backupInfo) },
  /** A cluster that runs is restored by a roll of that id. Of any other, the result comes here. */
  restore: {
    input: revival.extend({ id: freshId, requestedBy, abandonNewer: z.boolean().optional() }),
    output: z.object({ id: reportId, recreated: recreated.optional() }),
  },
  recover: { input: revival.extend({ requestedBy }), output: recreated },
  move: {
    input: strictly.extend({
      id: freshId,
      from: dnsLabel.optional().describe('For a cluster with several hosts: the host to leave.'),
      to: dnsLabel.optional().describe('The host to move to. Without it, the scheduler chooses one.'),
      force: rollRequest.shape.force,
      requestedBy,
    }),
    output: z.object({ id: reportId, hosts: z.array(z.string()).describe('The hosts after the move.') }),
  },
  rebuild: {
    input: strictly.extend({
      id: freshId,
      from: dnsLabel.describe('The host whose data is kept.'),
      dryRun: flag('Says what would be kept, and changes nothing.'),
      requestedBy,
    }),
    output: z.object({ id: reportId, foreseen: rebuilding.optional() }),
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

export type CallName = keyof typeof apiVerbs;
/** As a caller writes it, without the fields that have defaults. */
export type CallInput<Name extends CallName> = z.input<(typeof apiVerbs)[Name]['input']>;
export type CallOutput<Name extends CallName> = z.output<(typeof apiVerbs)[Name]['output']>;

/** Several schedulers can hear a call that is repeated while it runs, and each would make up another id. */
export function withId(name: CallName, input: object): object {
  const { id } = apiVerbs[name].input.shape as { id?: unknown };
  return id === freshId ? { ...input, id: Object(input).id ?? newRollId() } : input;
}
