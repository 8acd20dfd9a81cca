// A host checks a file against the clusters that it has. This checks the files against each other.
import { endpointsOf } from '../../../shared/contract/cluster-store.ts';
import { networkOf } from '../../../shared/contract/network-rules.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import type { Applied } from './one.ts';
import { type ClusterFile, placeOf } from './read.ts';

/** A file, with what its dry run has found. */
interface Tried {
  file: ClusterFile;
  result?: Applied;
}

/** Something that only one cluster on a host can have, and the field that asks for it. */
type Claim = [field: string, what: string];

function claimsOf({ file: { spec }, result }: Tried): Claim[] {
  const network = networkOf(spec);
  const ports = {
    port: spec.port ?? result?.foreseen?.port,
    'network.tunnelPort': network?.tunnel ? network.tunnelPort : undefined,
    'store.peerPort': spec.store.peerPort,
  };
  return [
    ...Object.entries(ports).flatMap(([field, port]): Claim[] => (port ? [[field, `port ${port}`]] : [])),
    ...(spec.store.dsnFile ? [['store.dsnFile', `the database in ${spec.store.dsnFile}`] as Claim] : []),
    ...endpointsOf(spec.store).map((url): Claim => ['store.external', `the etcd at ${url}`]),
  ];
}

/** For each cluster that claims what an earlier one has claimed on the same host: why it is refused. */
export function clashesAmong(all: Tried[]): Map<string, Failure> {
  const owners = new Map<string, { owner: Tried; field: string }>();
  const clashes = new Map<string, Failure>();
  // What serves already has its ports, so the fault is with the file that changes.
  const serves = ({ result }: Tried): number => Number(result?.action === 'none');
  for (const each of all.toSorted((a, b) => serves(b) - serves(a))) {
    for (const host of each.result?.foreseen?.hosts ?? []) {
      for (const [field, what] of claimsOf(each)) {
        const first = owners.get(`${host} ${what}`);
        if (!first) owners.set(`${host} ${what}`, { owner: each, field });
        else if (first.owner !== each && !serves(each))
          clashes.set(each.file.spec.name, {
            code: what.startsWith('port') ? 'PortTaken' : 'WrongStore',
            message: `${field}: ${first.owner.file.spec.name} also uses ${what} on host ${host} (${placeOf(first.owner.file, first.field)}): give each cluster its own`,
          });
      }
    }
  }
  return clashes;
}
