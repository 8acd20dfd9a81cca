import { hostname } from 'node:os';
import { sharedAddressOf } from '../../contract/cluster.ts';
import { serviceAddress } from '../../contract/network-rules.ts';
import { BatonError } from '../../system/errors.ts';
import { type ClusterRecord, frontsOf, otherReplicas, slotOf } from '../record.ts';
import type { Node } from './input.ts';

const apiName = /^(localhost|127(\.\d+){3}|kubernetes(\.default(\.svc(\..+)?)?)?)$/;

/**
 * The names for a kubelet's serving certificate. The API server's CA signs it, so a node that
 * shares a name with that server can pass for it. Only a node on the cluster's host has cause to.
 */
export function servingNames(record: ClusterRecord, node: Node): { hosts: string[]; warnings: string[] } {
  const hosts = [...new Set([node.name, ...node.addresses])];
  const { spec } = slotOf(record);
  const ofServer = [serviceAddress(spec), sharedAddressOf(spec, 0)?.name];
  const taken = hosts.find((host) => apiName.test(host) || ofServer.includes(host));
  if (taken)
    throw new BatonError(
      'BadRequest',
      `"${taken}" names the API server, and a node with a certificate for it could pass for that server`,
    );
  const own = [
    ...frontsOf(record).flatMap((each) => [each.advertiseAddress, each.bindAddress]),
    ...otherReplicas(record).flatMap((each) => [each.address, each.hostname]),
    hostname().toLowerCase(),
  ];
  const warnings = hosts
    .filter((host) => own.includes(host))
    .map((host) => `${host} also names the API server: keep these files on the cluster's own host`);
  return { hosts, warnings };
}
