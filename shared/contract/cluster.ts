import { z } from 'zod';
import { absolutePath, dnsLabel, duration, port, quote, version } from './fields.ts';

/** The parts of a cluster. They start in this order, whatever order a file lists them in. */
export const parts = ['store', 'vault', 'front', 'server', 'controllerManager', 'scheduler'] as const;
export type Part = (typeof parts)[number];

const flags = z
  .array(
    z.string().regex(/^--[a-z0-9][a-z0-9-]*(=[^\0]*)?$/, {
      error: ({ input }) => `expected --flag or --flag=value, got ${quote(input)}`,
    }),
  )
  .max(200)
  .optional();

const advertisable = z.ipv4().refine((address) => !/^(0|127|169\.254|22[4-9]|23\d)\./.test(address), {
  error: ({ input }) => `Kubernetes takes no loopback, link-local or multicast endpoint, got ${quote(input)}`,
});

const fields = z.strictObject({
  name: dnsLabel,
  distribution: z.enum(['kubernetes']),
  version,
  store: z.strictObject({ kind: z.enum(['kine', 'etcd']), dsnFile: absolutePath.optional() }),
  host: dnsLabel.optional(),
  labels: z.record(z.string().max(253), z.string().max(253)).optional(),
  port: port.optional(),
  bindAddress: z.ipv4().optional(),
  advertiseAddress: advertisable.optional(),
  front: z.enum(['passthrough']).optional(),
  idle: z.strictObject({ bound: duration.optional(), selector: z.string().max(1024).optional() }).optional(),
  stack: z.array(z.enum(parts)).optional(),
  args: z.strictObject({ apiserver: flags, controllerManager: flags, scheduler: flags }).optional(),
});

export type ClusterSpec = z.infer<typeof fields>;

export function stackOf(spec: ClusterSpec): Part[] {
  return parts.filter((part) => (spec.stack ? spec.stack.includes(part) : part !== 'vault'));
}

function stackProblem(spec: ClusterSpec): string | undefined {
  const stack = stackOf(spec);
  if (stack.length === 0) return 'the stack is empty';
  if (!stack.includes('server')) return 'the stack has no server';
  if (!stack.includes('front')) return 'a server needs a front';
  if (!stack.includes('store')) return 'a server needs a store';
  if (!stack.includes('vault')) return undefined;
  return spec.store.kind === 'etcd' ? 'a vault needs a Postgres database' : 'this release cannot run a vault';
}

/** The cluster file. */
export const clusterSpec = fields.superRefine((spec, context) => {
  const message = stackProblem(spec);
  if (message) context.addIssue({ code: 'custom', path: ['stack'], message });
  if (spec.store.kind === 'etcd' && spec.store.dsnFile) {
    context.addIssue({ code: 'custom', path: ['store', 'dsnFile'], message: 'only kine takes a dsnFile' });
  }
});
