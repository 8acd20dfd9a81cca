import { Argument } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import type { HostStatus } from '../../shared/contract/api.ts';
import { dnsLabel } from '../../shared/contract/fields.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import type { ServiceInfo } from '../../shared/contract/status.ts';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { drain } from '../terminal/drain.ts';
import { type JsonOption, print, progress, table } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

async function run(action: string | undefined, name: string | undefined, options: JsonOption): Promise<void> {
  if (action && !name) throw new BatonError('BadRequest', `name the host: baton hosts ${action} HOST`);
  await withClient(async (client) => {
    const host = action && parseInput(dnsLabel, name, 'BadRequest');
    if (host && action === 'forget') {
      const freed = await client.ask('forgetHost', { host });
      progress(
        `Host ${host} is forgotten${freed.length > 0 ? `, and these names are free: ${freed.join(', ')}` : ''}`,
      );
    } else if (host && action === 'drain') {
      if (!(await drain(client, host))) process.exitCode = 1;
    } else if (host) await client.ask('cordon', { host, cordoned: action === 'cordon' });
    const hosts = await client.ask('hosts', {});
    const silent = options.json ? [] : await client.silentServices(hosts.map((each) => each.name));
    print(options, hosts, () =>
      hosts.length > 0 ? describeHosts(hosts, silent) : 'No hosts: `baton up` starts one.',
    );
  });
}

/** The services that do not answer. */
export type Silent = Omit<ServiceInfo, 'pid'>[];

function stateOf({ name, up, unreadable }: HostStatus, silent: Silent): string {
  if (unreadable?.code === 'ProtocolMismatch') return 'another protocol';
  const names = silent.filter(({ host }) => host === name).map((each) => each.name);
  if (names.length === serviceNames.length - 1) return 'no answer';
  if (names.length > 0) return `no answer from ${names.join(', ')}`;
  return up ? 'up' : 'no answer from slot-placer';
}

function releaseOf({ install, release, unreadable }: HostStatus): string | undefined {
  const unfinished = install?.steps.find(({ phase }) => phase === 'Failed' || phase === 'Running');
  return (
    unreadable?.code ??
    (unfinished ? `${release?.current ?? 'none'} (${unfinished.name} ${unfinished.phase})` : release?.current)
  );
}

export function describeHosts(hosts: HostStatus[], silent: Silent): string {
  const rows = hosts.map((host) => [
    host.name,
    `${stateOf(host, silent)}${host.cordoned ? ', cordoned' : ''}`,
    host.availableBytes && `${(host.availableBytes / 2 ** 30).toFixed(1)} GB`,
    releaseOf(host),
    host.clusters
      .map((name) => (host.formerFronts?.includes(name) ? `${name} (former front)` : name))
      .join(', ') || undefined,
  ]);
  const observed = hosts.flatMap((host) =>
    (host.installations ?? []).map((each) => [
      each.name,
      host.name,
      each.activeSlot,
      each.frontBackend,
      each.message,
    ]),
  );
  return [
    table([['HOST', 'STATE', 'FREE', 'RELEASE', 'CLUSTERS'], ...rows]),
    ...hosts.flatMap(({ unreadable }) => (unreadable?.code === 'ProtocolMismatch' ? unreadable.message : [])),
    ...(observed.length > 0 ? [table([['OBSERVED', 'HOST', 'SLOT', 'BACKEND', 'STATE'], ...observed])] : []),
  ].join('\n\n');
}

export const verb: Verb = {
  summary: 'list the hosts, keep new clusters from one, drain it, or forget one that is gone',
  description:
    'Lists the hosts, with their state, free memory, release and clusters. With an action, it first changes one host.',
  arguments: [
    new Argument(
      '[action]',
      'cordon keeps new clusters from the host, and uncordon ends that. drain cordons it, and moves each of its replicas to another host. forget gives up a host that is gone, and frees the names of the clusters that have no other host.',
    ).choices(['cordon', 'uncordon', 'drain', 'forget']),
    new Argument('[host]', 'The host that the action is for.'),
  ],
  flags: [json],
  examples: ['', 'cordon north', 'drain north', 'forget north'],
  run,
};
