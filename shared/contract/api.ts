import { z } from 'zod';
import { clusterSpec } from './cluster.ts';
import { dnsLabel, rollId } from './fields.ts';
import { clusterStatus, logQuery, memberLog } from './status.ts';
import type { Verbs } from './verbs.ts';

const named = z.object({ cluster: dnsLabel });

export const specChange = z.object({
  field: z.string(),
  from: z.unknown().optional(),
  to: z.unknown().optional(),
});
export type SpecChange = z.infer<typeof specChange>;

/** What an operator can ask of the scheduler, under `baton.api.<verb>`. */
export const apiVerbs = {
  apply: {
    input: z.object({
      spec: clusterSpec,
      /** The id of the roll, should one be needed. */
      id: rollId,
      dryRun: z.boolean(),
      allowDowngrade: z.boolean(),
      repair: z.boolean(),
      requestedBy: z.string().max(256).optional(),
    }),
    output: z.object({
      action: z.enum(['create', 'start', 'roll', 'update', 'none']),
      changes: z.array(specChange),
    }),
  },
  get: { input: named, output: clusterSpec },
  delete: { input: named.extend({ purge: z.boolean() }), output: z.object({}) },
  status: { input: named, output: clusterStatus },
  list: { input: z.object({}), output: z.array(z.string()) },
  logs: { input: named.extend(logQuery.shape), output: z.array(memberLog) },
} satisfies Verbs;
