import * as z from 'zod';
import type { ClusterSpec } from './cluster.ts';
import { dnsLabel, version } from './fields.ts';

/**
 * A spec as a host has stored it. It was validated when it came in, so only what names the cluster, its programs
 * and their flags is checked again. A field that this release does not know is kept.
 */
export const recordedSpec = z.looseObject({
  name: dnsLabel,
  distribution: z.enum(['kubernetes', 'k3s', 'custom']),
  version,
  store: z.looseObject({ kind: z.enum(['kine', 'etcd']) }),
  stack: z.array(z.string()).optional(),
  links: z.array(z.string()).optional(),
  args: z.record(z.string(), z.array(z.string().startsWith('--')).optional()).optional(),
}) as z.ZodType<ClusterSpec>;
