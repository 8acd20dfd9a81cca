import { z } from 'zod';
import { absolutePath, duration, rollId, time, version } from './fields.ts';

export const maxRequestBytes = 16 * 1024;

/** What a request leaves out stays as it is. */
export const rollRequest = z.strictObject({
  id: rollId,
  kind: z.enum(['cluster', 'link']),
  version: version.optional(),
  k3s: absolutePath.optional(),
  kine: absolutePath.optional(),
  dumbpipe: absolutePath.optional(),
  service: z.string().max(63).optional(),
  idleBound: duration.optional(),
  watch: duration.optional(),
  repair: z.boolean().optional(),
  expectVersion: version.optional(),
  expiresAt: time.optional(),
  requestedAt: time.optional(),
  requestedBy: z.string().optional(),
  reason: z.string().optional(),
});

export type RollRequest = z.infer<typeof rollRequest>;
