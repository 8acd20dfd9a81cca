import { type ClusterSpec, clusterFields, inlineConfigsOf, type Part, stackOf } from './cluster.ts';
import { endpointsOf, oneEndpointOnly, postgresVersion } from './cluster-store.ts';
import { quote } from './fields.ts';
import { split, valueIn } from './flags.ts';
import { flagAgainstTerminating, frontFor, terminates } from './front.ts';
import { mostInlineBytes } from './inline-configs.ts';
import { networkConflictsIn } from './network-rules.ts';
import { hostConflictsIn } from './several-hosts.ts';
import { minorOf, minorsBetween } from './version.ts';

/** Fields that cannot go together: whether they do, the field at fault, and why. */
type Conflict = [found: unknown, field: string, why: string];

function endpointConflictsIn(spec: ClusterSpec): Conflict[] {
  const { external } = spec.store;
  const urls = endpointsOf(spec.store);
  const twice = urls.find((url, at) => urls.indexOf(url) !== at);
  const field = 'store.external.endpoints';
  return [
    [external && urls.length === 0, 'store.external', 'it needs endpoint or endpoints'],
    [external?.endpoint && external.endpoints, field, 'endpoint is set too: use one of them'],
    [twice, field, `${twice} is named twice`],
    [
      new Set(urls.map((url) => url.split(':')[0])).size > 1,
      field,
      'use https for all of them, or http for all',
    ],
    [urls.length > 1 && frontFor(spec) !== 'terminate', field, oneEndpointOnly],
  ];
}

function resourceConflictsIn(spec: ClusterSpec): Conflict[] {
  const { resources = {}, store, distribution } = spec;
  const controllers = (['controllerManager', 'scheduler'] as const).flatMap((part): Conflict[] => [
    [
      resources[part] && distribution !== 'kubernetes',
      `resources.${part}`,
      `a ${distribution} server is one process: limit it with resources.server`,
    ],
    [resources[part] && !stackOf(spec).includes(part), `resources.${part}`, `the stack has no ${part}`],
  ]);
  return [
    ...controllers,
    [resources.kine && store.kind !== 'kine', 'resources.kine', 'the store is not kine'],
    [
      resources.store && (store.dsnFile || store.external),
      'resources.store',
      'Baton does not run this store, so its limits are yours to set',
    ],
  ];
}

function inlineConflictsIn(spec: ClusterSpec): Conflict[] {
  const { audit, authentication, scheduler, args, version } = spec;
  const flags = (args?.apiserver ?? []).map((flag) => split(flag).name);
  const rival = flags.find((name) => /^(authentication-config$|oidc-)/.test(name));
  const sizes = [...inlineConfigsOf(spec)]
    .map(([field, config]) => ({ field, bytes: Buffer.byteLength(JSON.stringify(config) ?? '') }))
    .sort((a, b) => b.bytes - a.bytes);
  const total = sizes.reduce((sum, { bytes }) => sum + bytes, 0);
  return [
    [audit && !audit.policy && !audit.policyFile, 'audit', 'it needs policy or policyFile'],
    [audit?.policy && audit.policyFile, 'audit.policy', 'policyFile is set too: use one of them'],
    [authentication && rival, 'authentication', `args also has --${rival}: use one of them`],
    [
      authentication?.config.anonymous && flags.includes('anonymous-auth'),
      'authentication.config.anonymous',
      'args also has --anonymous-auth: use one of them',
    ],
    [
      authentication?.config.apiVersion?.endsWith('/v1') && minorsBetween('v1.34.0', version) < 0,
      'authentication.config.apiVersion',
      `${version} does not know v1: leave this field out`,
    ],
    [scheduler && valueIn(args?.scheduler, 'config'), 'scheduler', 'args also has --config: use one of them'],
    [scheduler && !stackOf(spec).includes('scheduler'), 'scheduler', 'the stack has no scheduler'],
    [
      total > mostInlineBytes,
      `${sizes[0]?.field}`,
      `the configs in a cluster file may have ${mostInlineBytes} bytes together, and these have ${total}: put this one in a file on the host`,
    ],
  ];
}

function conflictsIn(spec: ClusterSpec): Conflict[] {
  const { store, distribution } = spec;
  const stack = stackOf(spec);
  const has = (part: Part): boolean => stack.includes(part);
  const sets = (pattern: RegExp): boolean =>
    Object.values(spec.args ?? {}).some((each) => each?.some((flag) => pattern.test(flag)));
  const upstreamOnly = (
    ['args', 'featureGates', 'audit', 'authentication', 'scheduler', 'encryption'] as const
  ).find((field) => spec[field]);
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
    [store.kineVersion && store.kind !== 'kine', 'store.kineVersion', 'only kine takes a kineVersion'],
    [
      store.version && (store.dsnFile || store.external),
      'store.version',
      'Baton does not run this store, so its version is yours to change',
    ],
    [
      store.version && store.kind === 'etcd' && !store.version.startsWith('v'),
      'store.version',
      `expected a release of etcd such as v3.6.18, got ${quote(store.version)}`,
    ],
    [
      store.version && store.kind === 'kine' && !postgresVersion.test(store.version),
      'store.version',
      `expected a version of Postgres such as 18 or 18.1, got ${quote(store.version)}. kine's own version is store.kineVersion`,
    ],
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
    [distribution === 'custom' && spec.channel, 'channel', "Baton has no list of a custom server's versions"],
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
    ...endpointConflictsIn(spec),
    ...inlineConflictsIn(spec),
    ...resourceConflictsIn(spec),
    ...hostConflictsIn(spec),
    ...networkConflictsIn(spec),
  ];
}

/** The cluster file. */
export const clusterSpec = clusterFields.superRefine((spec, context) => {
  const [, path, message] = conflictsIn(spec).find(([found]) => found) ?? [];
  if (path) context.addIssue({ code: 'custom', path: path.split('.'), message });
});

/** A file as a user gives it. A stored spec may have another minor than its channel, after a roll or a rollback. */
export const clusterFile = clusterSpec.superRefine(({ channel, version }, context) => {
  if (!channel || channel === minorOf(version)) return;
  const message = `${channel} is not the minor of ${version}, and a channel never changes the minor: write "${minorOf(version)}" here, or a version of ${channel}`;
  context.addIssue({ code: 'custom', path: ['channel'], message });
});
