import * as z from 'zod';
import { backupPolicy } from './backup.ts';
import { store } from './cluster-store.ts';
import { absolutePath, dnsLabel, duration, minor, port, quote, serverName, text, version } from './fields.ts';
import { frontKinds } from './front.ts';
import { auditPolicy, authenticationConfig, schedulerConfig } from './inline-configs.ts';
import { network } from './network.ts';
import { resources } from './resources.ts';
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

export const advertisable = z.ipv4().refine((address) => !/^(0|127|169\.254|22[4-9]|23\d)\./.test(address), {
  error: ({ input }) => `Kubernetes takes no loopback, link-local or multicast endpoint, got ${quote(input)}`,
});

const sharedAddress = text('a DNS name in lower case or an IPv4 address, and perhaps a port', (value) => {
  const [, name, number = '1'] = /^([^:*]+)(?::([1-9]\d*))?$/.exec(value) ?? [];
  return serverName.safeParse(name).success && port.safeParse(Number(number)).success;
});

const cidr = z.cidrv4({ error: ({ input }) => `expected a range such as 10.43.0.0/16, got ${quote(input)}` });

const k3s = z.strictObject({
  tokenFile: absolutePath
    .optional()
    .describe(
      "A file on the host with the servers' token, which is read once. Without it, Baton makes a random token in `pki/k3s.token`. The file may be anywhere outside `clusters/`, and its content appears in no message.",
    ),
  serviceCidr: cidr
    .optional()
    .meta({ description: "The range of the Services' addresses. Fixed for life.", default: '10.43.0.0/16' }),
  clusterCidr: cidr
    .optional()
    .meta({ description: "The range of the pods' addresses. Fixed for life.", default: '10.42.0.0/16' }),
  disable: z
    .array(dnsLabel)
    .max(50)
    .optional()
    .describe(
      'The packaged add-ons to leave out. If you list an add-on later, its objects stay until you delete them.',
    ),
});

const mostLabels = 1000;
const labels = z
  .record(z.string().max(253), z.string().max(253))
  .refine((all) => Object.keys(all).length <= mostLabels, { error: `a cluster may have ${mostLabels}` });

/** The fields of a cluster file, each on its own. `clusterSpec` also checks that they go together. */
export const clusterFields = z.strictObject({
  name: dnsLabel.describe("The cluster's name, which is unique among all hosts."),
  distribution: z
    .enum(['kubernetes', 'k3s', 'custom'])
    .describe(
      "Which server the cluster runs: upstream Kubernetes, k3s (experimental), or a server that the host's config describes. Fixed for life.",
    ),
  custom: dnsLabel
    .optional()
    .describe(
      "Required with `distribution: custom`: the name of an entry under `distributions` in the host's config. Fixed for life.",
    ),
  k3s: k3s.optional().describe('The settings for `distribution: k3s`.'),
  version: version.describe('The version to run. For k3s it is a release such as `v1.37.3+k3s1`.'),
  channel: minor
    .optional()
    .describe(
      "The minor of `version`, such as `1.36`. Baton then takes that minor's new patches by itself, inside the `windows`, and an older patch in `version` keeps the patch that serves. It is not for custom servers.",
    ),
  store: store.describe('Where the cluster keeps its data. Both slots use this one store.'),
  host: dnsLabel
    .optional()
    .describe(
      'The host that runs the cluster. Without it, Baton chooses the host with the fewest clusters among those with 1 GB of memory available. To change it, use `baton move` or `hosts`.',
    ),
  hosts: z
    .array(dnsLabel)
    .min(1)
    .max(7)
    .optional()
    .describe(
      'The hosts that each run a replica of the cluster. A change adds or removes one replica at a time, while the cluster serves. Without it, a cluster stays on the hosts that it has.',
    ),
  address: sharedAddress
    .optional()
    .describe(
      "The name or address at which clients reach all replicas, such as a load balancer's, with a port if that is not the front's. It goes into the server's certificate, and into kubeconfigs.",
    ),
  labels: labels.optional().describe('Your own labels, by which a fleet roll selects clusters.'),
  port: port
    .optional()
    .describe(
      "The front's port, which clients connect to. Without it, Baton chooses a free port. After a change, the former port serves on until a finalize.",
    ),
  bindAddress: z.ipv4().optional().meta({
    description:
      'The address on which the front and the links listen. After a change, the front also listens on the former address until a finalize.',
    default: '0.0.0.0',
  }),
  advertiseAddress: advertisable
    .optional()
    .describe(
      "The address at which nodes and pods reach the front. It cannot be a loopback, link-local or multicast address. Without it, Baton takes the host's first address, or `192.0.2.1` if the host has none, and takes another if the host loses it.",
    ),
  front: z
    .enum(frontKinds)
    .optional()
    .describe(
      'Whether the front ends TLS and routes each request, or only copies encrypted bytes. Without it, a cluster keeps the front that it has, and a new cluster gets `terminate` where that can be used. k3s and custom servers always have `passthrough`.',
    ),
  network: network
    .optional()
    .describe(
      'Gives the cluster what its pods need: ranges, DNS and kube-proxy. `network: {}` takes all the defaults. It is for upstream Kubernetes.',
    ),
  verifyKubelets: z
    .boolean()
    .optional()
    .describe(
      "Whether the server checks kubelets' certificates against the cluster's CA. Without it, the server does so unless the cluster was adopted, or was created by a Baton that lacked this field.",
    ),
  idle: z
    .strictObject({
      bound: duration
        .optional()
        .describe(
          'The longest wait, unless the request has an `idleBound`. Without it, the `idle` bound applies.',
        ),
      selector: z
        .string()
        .max(1024)
        .optional()
        .describe('A Kubernetes label selector. With it, only the pods that match count as working.'),
    })
    .optional()
    .describe(
      "How a roll waits for working pods. A pod is working if it is Running on a node, outside `kube-system`, and not a DaemonSet's.",
    ),
  windows: maintenanceWindows
    .optional()
    .describe(
      'The maintenance windows. A roll waits until one of them is open. Without any, a roll can start at any time.',
    ),
  reversible: z.boolean().optional().meta({
    description:
      'Whether an upgrade to a new minor is reversible, unless its request says otherwise. It is not for custom servers.',
    default: false,
  }),
  backup: backupPolicy.optional().describe('When the cluster is backed up, and where the backups go.'),
  storeQuota: quota
    .optional()
    .meta({ description: "How large Baton's own etcd may grow. A change restarts etcd.", default: '2Gi' }),
  resources: resources
    .optional()
    .describe(
      "Limits on the members' CPU and memory. They need a host with the systemd runner, and count as promised there. A change is a roll.",
    ),
  stack: z.array(z.enum(parts)).optional().meta({
    description:
      'Which parts run. They start in a fixed order, whatever the order here. `store`, `front` and `server` are always needed, `vault` needs kine, and `externalSecretsWebhook` needs `externalSecrets`.',
    default: usualStack,
  }),
  links: z
    .array(linkName)
    .optional()
    .describe(
      'The services that a machine behind NAT can reach through dumbpipe. `openbao` needs `vault` in the stack.',
    ),
  cloudProvider: dnsLabel
    .optional()
    .describe(
      "The name of an entry under `cloudProviders` in the host's config. It is needed only if the host has several.",
    ),
  sans: z
    .array(serverName)
    .max(100)
    .optional()
    .describe("More names and addresses for the server's certificate."),
  featureGates: z
    .record(z.string().regex(/^[A-Za-z0-9]{1,100}$/), z.boolean())
    .optional()
    .describe(
      'The feature gates to turn on or off, for the apiserver, the controller-manager and the scheduler.',
    ),
  audit: z
    .strictObject({
      policy: auditPolicy
        .optional()
        .describe(
          'The audit policy itself. It needs no `apiVersion` or `kind`. Use either this or `policyFile`.',
        ),
      policyFile: absolutePath
        .optional()
        .describe('The audit policy, in a directory that the host allows. Each slot runs on its own copy.'),
      logDir: absolutePath
        .optional()
        .describe(
          'The directory for `NAME-a.log` and `NAME-b.log`. Each is rotated at 100 MB, and ten are kept. Without it, they go to `clusters/NAME/audit/` in the state directory.',
        ),
    })
    .optional()
    .describe("Turns on the apiserver's audit log."),
  authentication: z
    .strictObject({
      config: authenticationConfig.describe('The config itself. It needs no `apiVersion` or `kind`.'),
    })
    .optional()
    .describe(
      'The identity providers whose tokens the apiserver accepts, and what anonymous clients may reach.',
    ),
  scheduler: z
    .strictObject({
      config: schedulerConfig.describe(
        "The config itself. It needs no `apiVersion` or `kind`. An extender's key stays in a file, in a directory that the host allows.",
      ),
    })
    .optional()
    .describe("The scheduler's profiles, plugins and extenders."),
  encryption: z
    .strictObject({
      configFile: absolutePath.describe(
        'An `EncryptionConfiguration`, in a directory that the host allows. Each slot runs on its own copy.',
      ),
    })
    .optional()
    .describe('Turns on encryption at rest.'),
  args: z
    .strictObject({
      apiserver: flags.describe('The extra flags for kube-apiserver.'),
      controllerManager: flags.describe('The extra flags for kube-controller-manager.'),
      scheduler: flags.describe('The extra flags for kube-scheduler.'),
      k3s: flags.describe(
        "The extra flags for k3s itself. It may have `--debug`, `--default-local-storage-path`, `--helm-job-image`, `--service-node-port-range`, `--servicelb-namespace` and `--system-default-registry`. It may also have these, which are fixed for life because both slots must agree on them: `--cluster-dns`, `--cluster-domain`, `--disable-cloud-controller`, `--disable-helm-controller`, `--disable-kube-proxy`, `--disable-network-policy`, `--egress-selector-mode` (Baton's default is `cluster`), `--flannel-backend`, `--flannel-external-ip`, `--flannel-ipv6-masq` and `--secrets-encryption`.",
      ),
    })
    .optional()
    .describe(
      "Extra flags, each as `--flag` or `--flag=value`. An extra flag replaces Baton's own flag of that name. Flags on which the guarantees rest are refused: addresses, certificates, the store, leader election and shutdown. A custom server takes no `args`, `featureGates`, `audit`, `authentication`, `scheduler` or `encryption`.",
    ),
});

export type ClusterSpec = z.infer<typeof clusterFields>;

/** The fields that no slot depends on. They change without a roll, and a rollback or a restore leaves them. */
export const policy = z.object(
  clusterFields.pick({
    labels: true,
    channel: true,
    idle: true,
    windows: true,
    reversible: true,
    backup: true,
    storeQuota: true,
  }).shape,
);
export type Policy = z.infer<typeof policy>;

export function policyOf({ labels, channel, idle, windows, reversible, backup, storeQuota }: Policy): Policy {
  return { labels, channel, idle, windows, reversible, backup, storeQuota };
}

/** The configs that stand in the file itself, by their fields. */
export function inlineConfigsOf({
  audit,
  authentication,
  scheduler,
}: ClusterSpec): Map<string, object | undefined> {
  return new Map<string, object | undefined>([
    ['audit.policy', audit?.policy],
    ['authentication.config', authentication?.config],
    ['scheduler.config', scheduler?.config],
  ]);
}

export function stackOf(spec: ClusterSpec): Part[] {
  return parts.filter((part) => (spec.stack ?? usualStack).includes(part));
}

export function linksOf(spec: ClusterSpec): LinkName[] {
  return linkName.options.filter((name) => spec.links?.includes(name));
}

/** The cluster's `address`, with the front's port where it names none. */
export function sharedAddressOf(
  { address }: Pick<ClusterSpec, 'address'>,
  frontPort: number,
): { name: string; port: number } | undefined {
  const [name, named = frontPort] = address?.split(':') ?? [];
  return name ? { name, port: Number(named) } : undefined;
}

export const hasOwnEtcd = ({ store }: Pick<ClusterSpec, 'store'>): boolean =>
  store.kind === 'etcd' && !store.external;
