import { existsSync } from 'node:fs';
import * as z from 'zod';
import { advertisable } from '../contract/cluster.ts';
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

type Readers = 'scheduler' | 'host' | 'scheduler, host';

/** A duration in the file, and milliseconds once parsed. The reference makes a column of "Read by". */
function bound(
  fallback: string,
  readers: Readers,
  meaning: string,
): z.ZodPipe<z.ZodDefault<z.ZodString>, z.ZodTransform<number, string>> {
  return duration.default(fallback).transform(durationMs).describe(`${meaning} Read by: ${readers}.`);
}

const bounds = z.strictObject({
  wait: bound(
    '10m',
    'scheduler, host',
    "How long a roll waits for the old slot to answer, for its host to speak the scheduler's protocol, or for the host to confirm the roll's end. A host also waits this long in an adoption for the old server to give up its port.",
  ),
  idle: bound(
    '30m',
    'scheduler',
    'How long a roll waits for working pods, unless its request or the cluster file says otherwise.',
  ),
  watch: bound(
    '60s',
    'scheduler',
    'How long a roll follows leases and nodes after the switch, unless its request says otherwise.',
  ),
  hostSilence: bound(
    '30s',
    'scheduler, host',
    "How long a host's service may be silent during a command. On a host, only `baton backup --local` reads it.",
  ),
  switch: bound(
    '10s',
    'scheduler, host',
    "How long the front has to confirm a switch. A k3s roll also waits this long for the agents' tunnels.",
  ),
  takeover: bound(
    '4s',
    'scheduler',
    'How long a scheduler may be silent before another scheduler takes over its operations.',
  ),
  pause: bound('30m', 'scheduler', 'How long a pause may last, unless the request has a `pauseBound`.'),
  renewalCheck: bound('1h', 'scheduler', 'The time between checks for certificates that will soon expire.'),
  channelCheck: bound(
    '6h',
    'scheduler',
    "How long a channel uses a host's list of versions before the host fetches it again. The clusters are looked at this often too, and at least every minute.",
  ),
  channelSoak: bound(
    '10m',
    'scheduler',
    "How long a channel's canary soaks before any other cluster takes the patch. The others soak for as long, or for a minute if that is less.",
  ),
  fetch: bound('2h', 'scheduler', 'How long fetching or building programs may take.'),
  backup: bound('1h', 'scheduler, host', 'How long a backup may take. A restore may take twice as long.'),
  gate: bound(
    '60s',
    'scheduler, host',
    'How long a member has to become ready, and a new slot has to pass its proof.',
  ),
  portHold: bound('15s', 'host', 'How long reserving a port may take.'),
  storeHold: bound(
    '8s',
    'host',
    "How long a change of store may hold the server's calls before it gives up. Controllers lose their leases after 10 s.",
  ),
  park: bound(
    '1200ms',
    'host',
    'How long a pass-through front may hold its clients in a handover. A longer time protects slower HTTP/1.1 clients, and pauses every client for longer.',
  ),
  stop: bound(
    '60s',
    'host',
    'How long an old server has to finish its requests, or a store to stop, before it is killed.',
  ),
  stopUnanswering: bound(
    '5s',
    'host',
    'How long a controller, or a server that does not answer, has to stop before it is killed.',
  ),
  drain: bound(
    '5s',
    'host',
    'How long connections to a stopped server stay open before the front closes them.',
  ),
  streams: bound(
    '1m',
    'host',
    'How long a terminating front keeps the old slot for its streams and watches. Keep it well under `wait`.',
  ),
  canary: bound('30s', 'scheduler', 'How long a canary lasts, unless the request has a `canaryFor`.'),
  finishAlone: bound(
    '30s',
    'host',
    'How long a host waits for a silent scheduler before it finishes a committed roll by itself.',
  ),
  undoAlone: bound(
    '2m',
    'host',
    'How long a host waits for a silent scheduler before it undoes a roll that is not committed.',
  ),
  leaseStale: bound(
    '40s',
    'host',
    'How long a controller lease may go unrenewed before the cluster has the condition `LeaseStale`.',
  ),
  addonResync: bound(
    '1m',
    'host',
    "The time after which a cluster's add-ons and manifests are applied again, although nothing is known to have changed.",
  ),
  endpointResync: bound(
    '10s',
    'host',
    'The time between checks that the `kubernetes` EndpointSlice holds the front.',
  ),
  watchLag: bound(
    '10s',
    'host',
    "How far the old slot's watches may fall behind in a pause before the roll is aborted.",
  ),
  ownerResync: bound('30s', 'host', 'The time between checks that no other host has recovered a cluster.'),
});

export type Bounds = z.output<typeof bounds>;

export const hostConfig = z.strictObject({
  host: dnsLabel
    .optional()
    .describe(
      "The host's name on NATS. Without it, the name is that of the host's login, or else the machine's hostname at the first start.",
    ),
  advertiseAddress: advertisable
    .optional()
    .describe(
      "The address at which other hosts, nodes and pods reach this host. It applies to a new cluster or replica whose file names none. Without it, that is the host's first address.",
    ),
  natsPort: port
    .optional()
    .describe('The port of the NATS that `baton up` runs. Without it, Baton chooses a free port once.'),
  natsReplicas: z
    .int()
    .min(1)
    .max(5)
    .default(1)
    .describe(
      'For a scheduler: the number of replicas of the streams and buckets that it makes. Those that exist keep their settings.',
    ),
  runner: runnerName
    .optional()
    .describe(
      "What starts the members and the relay. Without it, the install's runner applies, or else `process`.",
    ),
  programDirs: z
    .array(absolutePath)
    .default([])
    .describe(
      'The directories whose programs a request may choose, besides the cache. A path is judged by where it leads, after links and `..`.',
    ),
  fileDirs: z
    .array(absolutePath)
    .default([])
    .describe(
      "The directories whose files a cluster's settings may name, besides `files/` in the state directory. A file must be inside one whether `..` is resolved before or after links, and a link that leads nowhere is refused.",
    ),
  postgresUser: z
    .string()
    .regex(/^[a-z_][\w.-]*$/i)
    .optional()
    .describe(
      'Under root: the account that runs Postgres. Without it, that is `postgres`, or else `nobody`.',
    ),
  distributions: z
    .record(dnsLabel, customDistribution)
    .default({})
    .describe(
      'Custom servers, by name. An entry is read when a cluster is created or rolled, so a change needs no restart.',
    ),
  cloudProviders: z
    .record(dnsLabel, cloudProvider)
    .default({})
    .describe(
      'Cloud controller managers, by name. An entry is read at each start of the member, so a change needs no restart of the services.',
    ),
  backupTargets: z
    .record(dnsLabel, backupTarget)
    .default({})
    .describe(
      'Places to which backups are copied, by name. Each has either `dir` or `command`. A change needs no restart.',
    ),
  installations: z
    .record(dnsLabel, foreignInstallation)
    .default({})
    .describe('Control planes that something else runs and that host-authority only observes, by name.'),
  authority: authorityApi
    .optional()
    .describe('A Kubernetes-style API in which host-authority keeps objects that describe this host.'),
  metrics: z
    .strictObject({
      port: port
        .max(65_531)
        .describe(
          'The first of five ports, which go in turn to roll-scheduler, slot-placer, front-agent, tenant-watcher and host-authority.',
        ),
      bindAddress: z
        .ipv4()
        .default('127.0.0.1')
        .describe('The address on which they listen. The pages ask for no login.'),
    })
    .optional()
    .describe('Where the services serve metrics and health checks. Without it, they serve none.'),
  bounds: bounds.prefault({}).describe('How long Baton waits for each thing.'),
});

export type HostConfig = z.output<typeof hostConfig>;

export function readHostConfig(layout: Layout): HostConfig {
  const path = layout.path('config.yaml');
  return existsSync(path) ? readYaml(hostConfig, path, 'BadConfig') : hostConfig.parse({});
}
