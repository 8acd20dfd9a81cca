import * as z from 'zod';
import { backupPolicy } from './backup.ts';
import { absolutePath, dnsLabel, duration, port, quote, serverName, version } from './fields.ts';
import { flagAgainstTerminating, frontKinds, terminates } from './front.ts';
import { quota } from './size.ts';
import { maintenanceWindows } from './window.ts';

/** The parts of a cluster. They start in this order, whatever order a file lists them in. */
export const parts = [
  'store',
  'vault',
  'front',
  'server',
  'controllerManager',
  'scheduler',
  'cloudControllerManager',
  'externalSecretsWebhook',
  'externalSecrets',
] as const;
export type Part = (typeof parts)[number];

const usualStack: Part[] = ['store', 'front', 'server', 'controllerManager', 'scheduler'];

export const linkName = z.enum(['apiserver', 'openbao']);
export type LinkName = z.infer<typeof linkName>;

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

const cidr = z.cidrv4({ error: ({ input }) => `expected a range such as 10.43.0.0/16, got ${quote(input)}` });

const store = z.strictObject({
  kind: z.enum(['kine', 'etcd']),
  dsnFile: absolutePath.optional(),
  maxConnections: z.int().min(2).max(1000).optional(),
  /** An etcd that Baton does not run. */
  external: z
    .strictObject({
      endpoint: z.string().regex(/^https?:\/\/\d{1,3}(\.\d{1,3}){3}:[1-9]\d{0,4}$/, {
        error: ({ input }) => `expected https://ADDRESS:PORT, got ${quote(input)}`,
      }),
      caFile: absolutePath.optional(),
      certFile: absolutePath.optional(),
      keyFile: absolutePath.optional(),
    })
    .optional(),
});

const k3s = z.strictObject({
  tokenFile: absolutePath.optional(),
  serviceCidr: cidr.optional(),
  clusterCidr: cidr.optional(),
  disable: z.array(dnsLabel).max(50).optional(),
});

const mostLabels = 1000;
const labels = z
  .record(z.string().max(253), z.string().max(253))
  .refine((all) => Object.keys(all).length <= mostLabels, { error: `a cluster may have ${mostLabels}` });

const fields = z.strictObject({
  name: dnsLabel,
  distribution: z.enum(['kubernetes', 'k3s', 'custom']),
  /** The name of a distribution in the host's config. */
  custom: dnsLabel.optional(),
  k3s: k3s.optional(),
  version,
  store,
  host: dnsLabel.optional(),
  labels: labels.optional(),
  port: port.optional(),
  bindAddress: z.ipv4().optional(),
  advertiseAddress: advertisable.optional(),
  front: z.enum(frontKinds).optional(),
  idle: z.strictObject({ bound: duration.optional(), selector: z.string().max(1024).optional() }).optional(),
  windows: maintenanceWindows.optional(),
  reversible: z.boolean().optional(),
  backup: backupPolicy.optional(),
  /** How large Baton's etcd may grow. */
  storeQuota: quota.optional(),
  stack: z.array(z.enum(parts)).optional(),
  links: z.array(linkName).optional(),
  /** The name of a cloud controller manager in the host's config. */
  cloudProvider: dnsLabel.optional(),
  sans: z.array(serverName).max(100).optional(),
  featureGates: z.record(z.string().regex(/^[A-Za-z0-9]{1,100}$/), z.boolean()).optional(),
  audit: z.strictObject({ policyFile: absolutePath, logDir: absolutePath.optional() }).optional(),
  encryption: z.strictObject({ configFile: absolutePath }).optional(),
  args: z
    .strictObject({ apiserver: flags, controllerManager: flags, scheduler: flags, k3s: flags })
    .optional(),
});

export type ClusterSpec = z.infer<typeof fields>;

/** The fields that no slot depends on. They change without a roll, and a rollback or a restore leaves them. */
export const policy = z.object(
  fields.pick({ labels: true, idle: true, windows: true, reversible: true, backup: true, storeQuota: true })
    .shape,
);
export type Policy = z.infer<typeof policy>;

export function policyOf({ labels, idle, windows, reversible, backup, storeQuota }: Policy): Policy {
  return { labels, idle, windows, reversible, backup, storeQuota };
}

export function stackOf(spec: ClusterSpec): Part[] {
  return parts.filter((part) => (spec.stack ?? usualStack).includes(part));
}

export function linksOf(spec: ClusterSpec): LinkName[] {
  return linkName.options.filter((name) => spec.links?.includes(name));
}

/** Fields that cannot go together: whether they do, the field at fault, and why. */
function conflictsIn(spec: ClusterSpec): [unknown, string, string][] {
  const { store, distribution } = spec;
  const stack = stackOf(spec);
  const has = (part: Part): boolean => stack.includes(part);
  const sets = (pattern: RegExp): boolean =>
    Object.values(spec.args ?? {}).some((each) => each?.some((flag) => pattern.test(flag)));
  const upstreamOnly = (['args', 'featureGates', 'audit', 'encryption'] as const).find(
    (field) => spec[field],
  );
  return [
    [stack.length === 0, 'stack', 'the stack is empty'],
    [!has('server'), 'stack', 'the stack has no server'],
    [!has('front'), 'stack', 'a server needs a front'],
    [!has('store'), 'stack', 'a server needs a store'],
    [has('vault') && store.kind === 'etcd', 'stack', 'a vault needs a Postgres database'],
    [
      has('externalSecretsWebhook') && !has('externalSecrets'),
      'stack',
      'externalSecretsWebhook needs externalSecrets',
    ],
    [
      spec.cloudProvider && !has('cloudControllerManager'),
      'cloudProvider',
      'the stack has no cloudControllerManager',
    ],
    [
      spec.links?.includes('openbao') && !has('vault'),
      'links',
      'the openbao link needs a vault in the stack',
    ],
    [
      spec.storeQuota && (store.kind !== 'etcd' || store.external),
      'storeQuota',
      "only Baton's own etcd takes one",
    ],
    [
      spec.backup?.unencrypted && spec.backup.encryptTo,
      'backup.unencrypted',
      'encryptTo is set too: use one of them',
    ],
    [store.dsnFile && store.kind !== 'kine', 'store.dsnFile', 'only kine takes a dsnFile'],
    [store.maxConnections && store.kind !== 'kine', 'store.maxConnections', 'only kine takes maxConnections'],
    [
      store.external && store.kind !== 'etcd',
      'store.external',
      'only etcd can be external; for your own Postgres, use dsnFile',
    ],
    [
      distribution === 'custom' && !spec.custom,
      'distribution',
      "custom must name a distribution in the host's config.yaml",
    ],
    [
      distribution === 'custom' && spec.reversible,
      'reversible',
      'Baton cannot make a custom server emulate a minor',
    ],
    [
      terminates(spec) && distribution === 'k3s',
      'front',
      "terminate is not for k3s: a server reaches kubelets only through its agents' tunnels, and those would stay on the old slot",
    ],
    [
      terminates(spec) && distribution === 'custom',
      'front',
      'terminate is not for a custom server, whose authentication Baton does not know',
    ],
    [
      terminates(spec) && flagAgainstTerminating(spec),
      'front',
      `terminate cannot honour ${flagAgainstTerminating(spec)} in args.apiserver`,
    ],
    [distribution !== 'custom' && spec.custom, 'custom', 'it needs distribution custom'],
    [
      distribution === 'custom' && upstreamOnly,
      `${upstreamOnly}`,
      "a custom distribution's flags come from the host's config.yaml",
    ],
    [distribution !== 'k3s' && spec.k3s, 'k3s', 'it needs distribution k3s'],
    [distribution !== 'k3s' && spec.args?.k3s, 'args.k3s', 'it needs distribution k3s'],
    [
      distribution === 'k3s' && !spec.version.includes('+k3s'),
      'version',
      `expected a k3s release such as ${spec.version}+k3s1`,
    ],
    [distribution === 'k3s' && !has('controllerManager'), 'stack', 'k3s always runs its controllerManager'],
    [
      spec.featureGates && sets(/^--feature-gates\b/),
      'featureGates',
      'args also has --feature-gates: use one of them',
    ],
    [
      spec.audit && sets(/^--audit-(policy-file|log-path)\b/),
      'audit',
      'args also names an audit policy or log: use one of them',
    ],
    [
      spec.encryption && sets(/^--encryption-provider-config\b/),
      'encryption',
      'args also has --encryption-provider-config: use one of them',
    ],
  ];
}

/** The cluster file. */
export const clusterSpec = fields.superRefine((spec, context) => {
  const [, path, message] = conflictsIn(spec).find(([found]) => found) ?? [];
  if (path) context.addIssue({ code: 'custom', path: path.split('.'), message });
});
