// The calls with which `baton apply` makes one fleet roll of many cluster files. No message holds more than one file.
import * as z from 'zod';
import { clusterFile } from './cluster-file.ts';
import { dnsLabel } from './fields.ts';
import { fleetId, fleetMember, fleetRequest, fleetSummary, mostClusters } from './fleet.ts';
import { rollRequest } from './request.ts';
import { resources } from './resources.ts';

const { selector } = fleetRequest.shape;

/** How a fleet roll of files proceeds. */
export const filesRequest = z.strictObject({
  ...fleetRequest.omit({ selector: true, to: true, allowMinor: true, roll: true }).shape,
  files: z.int().min(1).describe('How many files were checked, including those that change nothing.'),
  selector: selector.optional().describe('The selector by which the clusters to prune were chosen.'),
  roll: z
    .strictObject({
      ...rollRequest.pick({ repair: true, force: true, now: true, canary: true }).shape,
      allowDowngrade: z
        .boolean()
        .optional()
        .describe('Allows a lower patch version than the one that serves.'),
    })
    .default({})
    .describe("The options for each cluster's own apply."),
});
export type FilesRequest = z.infer<typeof filesRequest>;

const change = fleetMember
  .pick({ host: true, fromVersion: true, toVersion: true, action: true })
  .required()
  .extend({ cluster: dnsLabel.describe("The cluster's name.") });
export type FleetChange = z.infer<typeof change>;

/** What `apply` says of a file for the sake of a fleet roll. */
export const fileFindings = {
  foreseen: z
    .object({
      ...change.pick({ host: true, fromVersion: true, toVersion: true }).shape,
      hosts: z.array(z.string()).describe('The hosts that the cluster would have.'),
      port: z.number().optional().describe('The port that it has now.'),
      isNoted: z.boolean().describe('Whether the file is already on record as the wanted spec that serves.'),
    })
    .optional()
    .describe('In a dry run: where the cluster would run, and which version.'),
  fleet: z
    .object({
      id: z.string().describe("The fleet roll's id."),
      hasSameFile: z
        .boolean()
        .describe('If not, this file takes the place of what the fleet roll was to do.'),
    })
    .optional()
    .describe('A fleet roll of files that has not finished with this cluster.'),
};

export const fileVerbs = {
  /** Gives each new cluster a host, and finds the clusters to prune. It changes nothing. */
  planFiles: {
    input: z.strictObject({
      clusters: z
        .array(
          z.strictObject({
            name: dnsLabel.describe("The cluster's name."),
            hosts: z.array(dnsLabel).optional().describe('The hosts that its file names.'),
            resources: resources.optional().describe("Its file's limits."),
          }),
        )
        .min(1)
        .max(mostClusters)
        .describe('The clusters that the files list.'),
      selector: selector.optional().describe('Which of the other clusters are to be pruned.'),
    }),
    output: z.object({
      placed: z
        .array(
          z.object({
            cluster: z.string().describe("The cluster's name."),
            host: z.string().optional().describe('The host that it would get.'),
            problem: z.string().optional().describe('Why it does not fit beside the other new clusters.'),
          }),
        )
        .describe('The clusters that are new.'),
      unlisted: z
        .array(change)
        .describe('The running clusters that the selector matches, and no file lists.'),
      unreachable: fleetSummary.shape.unreachable,
    }),
  },
  /** Stores a file for a fleet roll that is about to start. The cluster does not change until its turn comes. */
  stageFile: {
    input: z.strictObject({
      id: fleetId.describe("The fleet roll's id."),
      spec: clusterFile.describe('The cluster file.'),
    }),
    output: z.object({}),
  },
  /** Starts the fleet roll. Unless it is a dry run, each change but a prune needs its file staged under this id. */
  applyFiles: {
    input: filesRequest.extend({
      changes: z
        .array(change)
        .max(mostClusters)
        .describe('What the dry runs have found, in the order of the files.'),
      unreachable: fleetSummary.shape.unreachable.default([]),
      dryRun: z.boolean().optional().describe('Gives the waves, and starts nothing.'),
    }),
    output: fleetSummary,
  },
};
