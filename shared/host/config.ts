import { existsSync } from 'node:fs';
import * as z from 'zod';
import { durationMs } from '../contract/duration.ts';
import { absolutePath, dnsLabel, duration, port } from '../contract/fields.ts';
import { readYaml } from '../contract/yaml.ts';
import {
  authorityApi,
  backupTarget,
  cloudProvider,
  customDistribution,
  foreignInstallation,
} from './definitions.ts';
import { runnerName } from './install-record.ts';
import type { Layout } from './layout.ts';

const bound = (fallback: string): z.ZodPipe<z.ZodDefault<z.ZodString>, z.ZodTransform<number, string>> =>
  duration.default(fallback).transform(durationMs);

/** In milliseconds once parsed. docs/hosts.md says what each one bounds. */
const bounds = z.strictObject({
  wait: bound('10m'),
  idle: bound('30m'),
  watch: bound('60s'),
  hostSilence: bound('30s'),
  switch: bound('10s'),
  takeover: bound('4s'),
  pause: bound('30m'),
  renewalCheck: bound('1h'),
  fetch: bound('2h'),
  backup: bound('1h'),
  gate: bound('60s'),
  portHold: bound('15s'),
  park: bound('1200ms'),
  stop: bound('60s'),
  stopUnanswering: bound('5s'),
  drain: bound('5s'),
  streams: bound('1m'),
  canary: bound('30s'),
  finishAlone: bound('30s'),
  undoAlone: bound('2m'),
  leaseStale: bound('40s'),
  endpointResync: bound('10s'),
  watchLag: bound('10s'),
  ownerResync: bound('30s'),
});

export type Bounds = z.output<typeof bounds>;

export const hostConfig = z.strictObject({
  host: dnsLabel.optional(),
  natsPort: port.optional(),
  natsReplicas: z.int().min(1).max(5).default(1),
  runner: runnerName.optional(),
  programDirs: z.array(absolutePath).default([]),
  fileDirs: z.array(absolutePath).default([]),
  postgresUser: z
    .string()
    .regex(/^[a-z_][\w.-]*$/i)
    .optional(),
  distributions: z.record(dnsLabel, customDistribution).default({}),
  cloudProviders: z.record(dnsLabel, cloudProvider).default({}),
  backupTargets: z.record(dnsLabel, backupTarget).default({}),
  installations: z.record(dnsLabel, foreignInstallation).default({}),
  authority: authorityApi.optional(),
  /** Each service takes one port, counting up from this. */
  metrics: z.strictObject({ port: port.max(65_531), bindAddress: z.ipv4().default('127.0.0.1') }).optional(),
  bounds: bounds.prefault({}),
});

export type HostConfig = z.output<typeof hostConfig>;

export function readHostConfig(layout: Layout): HostConfig {
  const path = layout.path('config.yaml');
  return existsSync(path) ? readYaml(hostConfig, path, 'BadConfig') : hostConfig.parse({});
}
