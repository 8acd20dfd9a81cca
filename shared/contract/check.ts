import * as z from 'zod';
import { nodeGroup } from './nodes.ts';

export const check = z.object({
  name: z.string().describe("The check's name, such as `memory`."),
  level: z
    .enum(['ok', 'notice', 'advisory', 'blocking'])
    .describe(
      'A `notice` stops no roll, `advisory` stops a roll without `force`, and `blocking` stops every roll.',
    ),
  message: z.string().describe('What the check found.'),
});
export type Check = z.infer<typeof check>;

/** What a roll would do. */
export const forecast = z.object({
  cluster: z.string(),
  fromVersion: z.string(),
  toVersion: z.string(),
  steps: z.array(z.string()),
  checks: z.array(check),
  /** `blocks` is about the minor after the target, or about the target if that is a new minor which the group does not fit. */
  nodes: z.array(nodeGroup).optional(),
  /** Whether the checks would let the same request through. */
  allowed: z.boolean(),
});
export type Forecast = z.infer<typeof forecast>;

const names = z.object({ count: z.number(), examples: z.array(z.string()) });

/** How the target reads a copy of the data, beside the present programs. */
export const rehearsal = z.object({
  cluster: z.string(),
  fromVersion: z.string(),
  toVersion: z.string(),
  /** Whether the target can list all that the present programs can. */
  passed: z.boolean(),
  resources: z.number(),
  objects: z.number(),
  apisAdded: z.array(z.string()),
  apisRemoved: z.array(z.string()),
  /** `before` says that the present programs cannot list it on the copy either. */
  unreadable: z.array(z.object({ resource: z.string(), error: z.string(), before: z.boolean() })),
  /** Resources that hold objects, and that the target does not serve. */
  stranded: z.array(z.string()),
  added: names,
  removed: names,
  changed: names,
  seconds: z.object({ copy: z.number(), start: z.number(), list: z.number(), total: z.number() }),
});
export type Rehearsal = z.infer<typeof rehearsal>;

/** What came of restoring a backup into a private copy. */
export const restoreRehearsal = z.object({
  cluster: z.string(),
  backup: z.string(),
  version: z.string(),
  passed: z.boolean(),
  /** Absent if no server was started, and the data was only loaded and found to be the cluster's. */
  listed: z.object({ resources: z.number(), objects: z.number() }).optional(),
  /** A resource with `needsWebhook` cannot be listed on any copy, so it does not fail the rehearsal. */
  unreadable: z.array(z.object({ resource: z.string(), error: z.string(), needsWebhook: z.boolean() })),
  seconds: z.number(),
});
export type RestoreRehearsal = z.infer<typeof restoreRehearsal>;
