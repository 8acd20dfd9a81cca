import * as z from 'zod';
import { dnsLabel, failure, slot } from './fields.ts';
import { condition } from './status.ts';

export const stepPhase = z.enum(['Pending', 'Running', 'Done', 'Failed']);

/** How Baton was installed for an account. */
export const installStatus = z.object({
  account: z.string(),
  found: z.boolean(),
  installedVersion: z.string().optional(),
  /** Those of the last install, upgrade, rollback or uninstall, by name. */
  steps: z.array(z.object({ name: z.string(), phase: stepPhase })),
});
export type InstallStatus = z.infer<typeof installStatus>;

export const releaseStatus = z.object({
  current: z.string().optional(),
  previous: z.string().optional(),
  selfCheck: z
    .object({ version: z.string(), passed: z.boolean(), at: z.string(), message: z.string().optional() })
    .optional(),
  /** What the last garbage collection removed. */
  gc: z.object({ at: z.string(), releases: z.array(z.string()), programs: z.array(z.string()) }).optional(),
});
export type ReleaseStatus = z.infer<typeof releaseStatus>;

export const installationStatus = z.object({
  activeSlot: slot.optional(),
  frontBackend: z.string().optional(),
  message: z.string(),
  conditions: z.array(condition),
});
export type InstallationStatus = z.infer<typeof installationStatus>;

/** A cluster of which a host has a record or a directory. */
export const storedCluster = z.object({
  cluster: z.string(),
  path: z.string(),
  state: z.enum(['live', 'stopped', 'unrecorded']),
  movedTo: z.string().optional(),
});
export type StoredCluster = z.infer<typeof storedCluster>;

/** Each cluster's host, as the scheduler's index had it at one time. */
export const indexCopy = z.object({ at: z.string(), hosts: z.record(dnsLabel, dnsLabel) });
export type IndexCopy = z.infer<typeof indexCopy>;

/** What host-authority says of a host itself. */
export const hostSurvey = z.object({
  install: installStatus.optional(),
  release: releaseStatus.optional(),
  /** Why those two could not be read. */
  unreadable: failure.optional(),
  /** The installations that Baton observes and does not run. */
  installations: z.array(installationStatus.extend({ name: z.string() })),
});
export type HostSurvey = z.infer<typeof hostSurvey>;
