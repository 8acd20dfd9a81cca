// A control plane with several servers is adopted host by host. The first host makes the cluster, and each further
// one becomes a replica of it.
import { hostname } from 'node:os';
import type { ClusterSpec } from '../../contract/cluster.ts';
import { stackOf } from '../../contract/cluster.ts';
import { tieToOneHost } from '../../contract/several-hosts.ts';
import { messageOf } from '../../system/errors.ts';
import { oldServersFile } from '../adoption.ts';
import { type AdoptionPlan, cannotAdopt } from './plan.ts';
import { clusterUidAt, type Survey } from './survey.ts';

/** Adds what the other servers call for to the plan for this host's. */
export function amongSeveral(plan: AdoptionPlan, { uid, hostnames, endpoints }: Survey): AdoptionPlan {
  const { advertiseAddress, port } = plan.spec;
  const tie = tieToOneHost(plan.spec);
  if (tie) throw cannotAdopt(`the cluster has several servers, and ${tie.join(': ')}`);
  if (!endpoints.includes(`${advertiseAddress}:${port}`))
    throw cannotAdopt(
      `the cluster has servers on ${hostnames.join(', ')}, and its endpoint (${endpoints.join(', ')}) lacks this one: all must run with --endpoint-reconciler-type=lease, on the same port`,
    );
  // Baton frees a lease whose holder has this host's name, since it knows that holder to be dead.
  if (hostnames.length < endpoints.length)
    throw cannotAdopt(
      `the cluster has ${endpoints.length} servers, and their leases name only these hosts: ${hostnames.join(', ') || 'none'}. Each server needs a hostname of its own, and the feature APIServerIdentity`,
    );
  const others = endpoints.filter((each) => each !== `${advertiseAddress}:${port}`);
  return {
    ...plan,
    several: { uid, others },
    secrets: { [oldServersFile]: `${others.join('\n')}\n` },
  };
}

/** What this host's old control plane has and the cluster's file lacks. */
function lostSettings(own: ClusterSpec, cluster: ClusterSpec, hostname: string): string[] {
  const flags = (['apiserver', 'controllerManager', 'scheduler'] as const).flatMap((program) =>
    (own.args?.[program] ?? []).filter((flag) => !cluster.args?.[program]?.includes(flag)),
  );
  const named = [...(cluster.sans ?? []), own.advertiseAddress, hostname.toLowerCase()];
  const names = (own.sans ?? []).filter((name) => !named.includes(name));
  return [
    ...(flags.length > 0
      ? [`the replica runs with the cluster's flags, which lack these: ${flags.join(' ')}`]
      : []),
    ...(names.length > 0 ? [`its certificate lacks ${names.join(', ')}, until you add that to sans`] : []),
  ];
}

/** The cluster that an earlier adoption has made. */
export interface Adopted {
  spec: ClusterSpec;
  /** One of its hosts, and the address and port of the front there. */
  host: string;
  advertised?: string;
}

/** Turns the plan for this host's server into one that adds `host` to the cluster. Its keys come from the cluster. */
export async function asReplica(plan: AdoptionPlan, adopted: Adopted, host: string): Promise<AdoptionPlan> {
  const { spec: own, several } = plan;
  const { spec: cluster, advertised = '' } = adopted;
  const [address = '', port] = advertised.split(':');
  const uid = await clusterUidAt({ host: address, port: Number(port) }, plan.keys).catch((error) => {
    throw cannotAdopt(
      `there already is a cluster named ${cluster.name}, and its server at ${advertised} cannot be read with this control plane's CA: ${messageOf(error)}`,
    );
  });
  if (uid !== several?.uid) throw cannotAdopt(`there already is another cluster named ${cluster.name}`);
  if (own.version !== cluster.version || own.port !== Number(port))
    throw cannotAdopt(
      `this server runs ${own.version} on port ${own.port}, and a replica of ${cluster.name} runs ${cluster.version} on port ${port}: change it to that, or stop it and add ${host} to \`hosts\``,
    );
  const missing = stackOf(own).find((part) => !stackOf(cluster).includes(part));
  if (missing) throw cannotAdopt(`this host runs a ${missing}, which the stack of ${cluster.name} lacks`);
  const hosts = [...(cluster.hosts ?? [adopted.host]).filter((each) => each !== host), host];
  return {
    ...plan,
    spec: { ...cluster, host: undefined, hosts, advertiseAddress: undefined },
    address: own.advertiseAddress,
    several: { uid, others: several.others.filter((each) => each !== advertised) },
    keys: {},
    secrets: {},
    notes: [...plan.notes, ...lostSettings(own, cluster, hostname())],
  };
}

/** What is left to do once this host has been adopted. */
export function nextSteps({ spec: { name }, several }: AdoptionPlan): string[] {
  if (!several) return [];
  if (several.others.length === 0) return [`No old server of ${name} is left.`];
  return [
    `Old servers of ${name} still run at ${several.others.join(', ')}. Until they are gone, they write the kubernetes endpoint, and ${name} takes no roll.`,
    'On each of those hosts in turn:',
    "  1. Run Baton, connected to this host's NATS",
    `  2. With an admin's login, run \`baton adopt ${name}\`, which makes the host a replica. Or stop its control plane for good`,
  ];
}
