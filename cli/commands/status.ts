import { Argument, Option } from 'commander';
import {
  describeQuorum,
  hostsOf,
  isDegraded,
  replicaCells,
  replicaColumns,
} from '../../shared/client/replicas.ts';
import {
  describeLeftover,
  describeRotation,
  describeStanding,
  describeWanted,
  nounFor,
} from '../../shared/client/standing.ts';
import { withClient } from '../../shared/client/with-client.ts';
import type { HostStatus } from '../../shared/contract/api.ts';
import { standingOf } from '../../shared/contract/conditions.ts';
import type { ClusterStatus } from '../../shared/contract/status.ts';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { firstNames } from '../../shared/contract/words.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { clusterName } from '../terminal/arguments.ts';
import { haltsAmong } from '../terminal/channel.ts';
import { nodesTable } from '../terminal/nodes.ts';
import { type JsonOption, print, table } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';
import { describeHosts, type Silent } from './hosts.ts';

const problemsOf = ({ unresponsive = [], message }: ClusterStatus): string[] =>
  unresponsive.filter((each) => !message.includes(each));

const mebibytes = (bytes: number): number => Math.ceil(bytes / 2 ** 20);

function readiness(status: ClusterStatus): string {
  const { message } = status;
  const word = {
    ready: isDegraded(status) ? `yes, ${message}` : 'yes',
    switching: 'switching',
    unknown: `unknown: ${message}`,
    notReady: `no: ${message}`,
  };
  return [word[standingOf(status)], ...problemsOf(status)].join('; ');
}

function describeStored(hosts: HostStatus[]): string[] {
  const lines = hosts.flatMap(
    ({ name, stored }) =>
      stored?.map((each) => `${each.cluster}: ${describeLeftover(each)}`) ??
      `What else host ${name} stores is unknown, since its host-authority did not say.`,
  );
  return lines.length > 0 ? [['STILL STORED', ...lines].join('\n')] : [];
}

function describeSilence(silent: Silent): string[] {
  const isAllOf = (host: string): boolean =>
    silent.filter((each) => each.host === host).length === serviceNames.length - 1;
  const lines = silent.map(({ name, host }) =>
    isAllOf(host) ? `no service on host ${host} answers` : `${name} on host ${host} does not answer`,
  );
  return [...new Set(lines)];
}

function describeCluster(status: ClusterStatus, silent: Silent): string {
  const { roll, queued = [], rewriting, replicas, quorum } = status;
  const isUnknown = standingOf(status) === 'unknown';
  const facts = [
    ...problemsOf(status).map((each) => ['problem', each]),
    ...describeSilence(silent).map((each) => ['problem', each]),
    [replicas ? 'as seen on host' : 'host', status.host],
    ...(quorum ? [['quorum', describeQuorum(quorum)]] : []),
    ['version', status.emulates ? `${status.version}, emulating ${status.emulates}` : status.version],
    ...(status.channel ? [['channel', status.channel]] : []),
    ...haltsAmong([status]).map((each) => ['problem', each]),
    ...(status.wanted ? [['spec', describeWanted(status)]] : []),
    ...(status.previousVersion ? [['previous', status.previousVersion]] : []),
    ['certificates expire', status.certificates?.expireAt],
    ['CAs expire', status.certificates?.authoritiesExpireAt],
    ...(status.certificates?.warning ? [['warning', status.certificates.warning]] : []),
    ...(status.rotations ?? []).map((each) => ['open rotation', describeRotation(status.name, each)]),
    ['last backup', status.backups?.lastAt],
    ...(status.backups?.problem ? [['backup problem', status.backups.problem]] : []),
    ['store', status.storeName],
    ...(status.formerStores ?? []).map((each) => [
      'former store',
      `${each}, until \`baton finalize ${status.name}\``,
    ]),
    ...(status.store
      ? [['etcd', `${mebibytes(status.store.usedBytes)} of ${mebibytes(status.store.quotaBytes)} MiB`]]
      : []),
    ...(rewriting ? [['to be rewritten', firstNames(rewriting.left, 3)]] : []),
    ...(rewriting?.problem ? [['rewriting problem', rewriting.problem]] : []),
    ...(status.addonProblems ?? []).map((each) => ['add-on problem', each]),
    ['active slot', status.activeSlot],
    [
      'front',
      status.port && `port ${status.port} -> ${status.frontBackend ?? (isUnknown ? 'unknown' : 'nothing')}`,
    ],
    ['advertised', status.advertised],
    ...(status.formerFronts ?? []).map(({ port, bindAddress, advertiseAddress }) => [
      'former front',
      `${bindAddress}:${port}, advertised as ${advertiseAddress}, until \`baton finalize ${status.name}\``,
    ]),
    ...(status.links ?? []).map((link) => [`link ${link.name}`, link.ticket]),
    ...(roll
      ? [[nounFor(roll.phase), `${roll.id}, ${roll.phase}${roll.reason ? `: ${roll.reason}` : ''}`]]
      : []),
    ...(queued.length > 0 ? [['queued', queued.join(', ')]] : []),
  ];
  return [
    describeStanding(status),
    ...(replicas
      ? [table([replicaColumns.map((name) => name.toUpperCase()), ...replicas.map(replicaCells)])]
      : []),
    table(isUnknown ? facts.map(([label, value]) => [label, value ?? 'unknown']) : facts),
    ...(status.nodes?.length ? [nodesTable(status.nodes)] : []),
    table([
      ['CONDITION', 'STATUS', 'REASON', 'SINCE'],
      ...status.conditions.map((each) => [each.type, each.status, each.reason, each.lastTransitionTime]),
    ]),
    table([
      ['MEMBER', 'SLOT', 'PID'],
      ...status.members.map((each) => [
        each.link ? `${each.name} (${each.link})` : each.name,
        each.slot,
        each.pid,
      ]),
    ]),
  ].join('\n\n');
}

/** What this host alone knows, which needs no NATS. */
async function showLocally(name: string | undefined, options: JsonOption): Promise<void> {
  if (name === undefined) throw new BatonError('BadRequest', 'name the cluster: baton status NAME --local');
  // It needs the schemas of a host's record and commands, which take time to build.
  const { observeLocally } = await import('../terminal/local-status.ts');
  const status = await observeLocally(name);
  print(options, status, () => describeCluster(status, []));
}

async function run(name: string | undefined, options: JsonOption & { local?: boolean }): Promise<void> {
  if (options.local) return showLocally(name, options);
  if (name !== undefined) {
    const cluster = clusterName(name);
    return withClient(async (client) => {
      const status = await client.ask('status', { cluster, nodes: true });
      const silent = await client.silentServices(hostsOf(status));
      print(options, { ...status, silent }, () => describeCluster(status, silent));
    });
  }
  const { clusters, services, hosts, silent } = await withClient(async (client) => {
    const [clusters, survey] = await Promise.all([client.statuses(), client.survey()]);
    return {
      clusters,
      ...survey,
      silent: await client.silentServices(
        survey.hosts.map((each) => each.name),
        survey.services,
      ),
    };
  });
  const stored = hosts.flatMap((each) => each.stored ?? []);
  const rows = clusters.map((each) => [
    each.name,
    hostsOf(each).join(','),
    each.version,
    each.activeSlot,
    each.port,
    readiness(each),
    each.wanted && `${each.wanted.generation}${each.wanted.served ? '' : ' (not serving)'}`,
    each.roll?.phase,
  ]);
  print(options, { clusters, stored, services, silent, hosts }, () =>
    [
      rows.length > 0
        ? table([['CLUSTER', 'HOST', 'VERSION', 'SLOT', 'PORT', 'READY', 'GENERATION', 'OPERATION'], ...rows])
        : `No clusters${stored.length > 0 ? ' in service' : ''}: \`baton apply -f FILE\` creates one.`,
      ...haltsAmong(clusters),
      ...describeStored(hosts),
      describeHosts(hosts, silent),
      table([['SERVICE', 'HOST', 'PID'], ...services.map((each) => [each.name, each.host, each.pid])]),
    ].join('\n\n'),
  );
}

export const verb: Verb = {
  summary: 'show one cluster, or all clusters and services',
  description:
    'Shows whether a cluster is Ready, its version, whether its wanted spec serves, its replicas, conditions and members, the versions on its nodes, and the operation under way. Without a name, it lists all clusters, hosts and services.',
  arguments: [new Argument('[name]', "A cluster's name. Without it, all clusters are shown.")],
  flags: [new Option('--local', 'Show only what this host knows of the cluster. This needs no NATS.'), json],
  examples: ['', 'prod --json', 'prod --local'],
  run,
};
