import * as z from 'zod';
import { dnsLabel, failure, slot } from './fields.ts';
import { condition } from './status.ts';

export const stepPhase = z.enum(['Pending', 'Running', 'Done', 'Failed']);

/** How Baton was installed for an account. */
export const installStatus = z.object({
  account: z.string().describe("The account's name."),
  found: z.boolean().describe('Whether Baton is installed for that account.'),
  installedVersion: z.string().optional().describe('The version of Baton that is installed.'),
  steps: z
    .array(
      z.object({
        name: z.string().describe("The step's name."),
        phase: stepPhase.describe('How far the step has come.'),
      }),
    )
    .describe('The steps of the last install, upgrade, rollback or uninstall.'),
});
export type InstallStatus = z.infer<typeof installStatus>;

export const releaseStatus = z.object({
  current: z.string().optional().describe('The release that runs.'),
  previous: z.string().optional().describe('The release that `baton host rollback` would return to.'),
  selfCheck: z
    .object({
      version: z.string().describe('The release that was checked.'),
      passed: z.boolean().describe('Whether it passed.'),
      at: z.string().describe('When it was checked.'),
      message: z.string().optional().describe('What went wrong.'),
    })
    .optional()
    .describe('The last check that a release works on this host.'),
  gc: z
    .object({
      at: z.string().describe('When it ran.'),
      releases: z.array(z.string()).describe('The releases that it removed.'),
      programs: z.array(z.string()).describe('The programs that it removed.'),
    })
    .optional()
    .describe('What the last garbage collection removed.'),
});
export type ReleaseStatus = z.infer<typeof releaseStatus>;

export const installationStatus = z.object({
  activeSlot: slot.optional().describe('The slot that serves.'),
  frontBackend: z.string().optional().describe('The address that its front leads to.'),
  message: z.string().describe('Its state, in words.'),
  conditions: z.array(condition).describe('The same four conditions as a cluster has.'),
});
export type InstallationStatus = z.infer<typeof installationStatus>;

/** A cluster of which a host has a record or a directory. */
export const storedCluster = z.object({
  cluster: z.string(),
  path: z.string(),
  state: z.enum(['live', 'stopped', 'unrecorded']),
  movedTo: z.string().optional(),
  /** The host has a place in the cluster's lineup, be it only as a former front. */
  isReplica: z.boolean().optional(),
});
export type StoredCluster = z.infer<typeof storedCluster>;

/** Each cluster's host, as the scheduler's index had it at one time. */
export const indexCopy = z.object({ at: z.string(), hosts: z.record(dnsLabel, dnsLabel) });
export type IndexCopy = z.infer<typeof indexCopy>;

/** What host-authority says of a host itself. */
export const hostSurvey = z.object({
  install: installStatus.optional().describe('How Baton was installed on the host.'),
  release: releaseStatus.optional().describe("The host's releases of Baton."),
  unreadable: failure.optional().describe('Why `install` and `release` could not be read.'),
  installations: z
    .array(installationStatus.extend({ name: z.string().describe("Its name in the host's config.") }))
    .describe('The control planes that Baton observes and does not run.'),
});
export type HostSurvey = z.infer<typeof hostSurvey>;
