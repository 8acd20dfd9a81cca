// Konnectivity's server. It has no slot, and nothing that a roll changes is on its command line: it reads its
// certificates again when they change, and the relay stands between it and the front's addresses.

import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { caNames } from '../../../host/keys.ts';
import { memberOf } from '../../../host/record.ts';
import { serverNames } from '../../../host/server-names.ts';
import { portableYaml } from '../../../kube/yaml.ts';
import { digestOf } from '../../../system/digest.ts';
import { messageOf } from '../../../system/errors.ts';
import { makePrivateDir, readIfPresent, replaceFile } from '../../../system/files.ts';
import { page } from '../../../system/page.ts';
import { loopback } from '../../../system/ports.ts';
import { commandLine } from '../../distributions/command-line.ts';
import type { Host } from '../../host.ts';
import type { Member } from '../../members/member.ts';
import { toolPrograms } from '../../members/programs.ts';
import type { Slot } from '../../members/slot.ts';
import { issueTo } from '../../pki/certificates.ts';
import { tunnelNames } from './names.ts';
import { closeTunnelRoutes, leaseFrontRoute, openTunnelRoutes } from './routes.ts';

const name = tunnelNames.member;

/** A socket's path may have only 107 bytes, so the cluster's name is not in it. */
const socketOf = ({ host, record }: Slot): string =>
  host.layout.path('tunnels', digestOf(record.name).slice(-16));

/** Writes the file that sends an apiserver's calls to nodes and pods through the tunnels, and returns its path. */
export function egressFile(slot: Slot): string {
  const connection = { proxyProtocol: 'GRPC', transport: { uds: { udsName: socketOf(slot) } } };
  const config = {
    apiVersion: 'apiserver.k8s.io/v1beta1',
    kind: 'EgressSelectorConfiguration',
    egressSelections: [{ name: 'cluster', connection }],
  };
  replaceFile(slot.file('egress.json'), JSON.stringify(config));
  return slot.file('egress.json');
}

const renewAfterMs = 180 * 24 * 3.6e6;

/** Issues the certificates anew if their CA or their names have changed, or if they are getting old. */
async function renewCertificates(slot: Slot): Promise<void> {
  const file = (base: string): string => slot.sharedFile(name, base);
  const [hosts, trust] = [serverNames(slot.record, slot.name), slot.trust(caNames.server)];
  const basis = JSON.stringify([hosts, slot.issuer(caNames.server), trust]);
  const isSame = readIfPresent(file('basis.json')) === basis;
  if (isSame && Date.now() - statSync(file('basis.json')).mtimeMs < renewAfterMs) return;
  await issueTo(file('serving.pem'), slot.issuer(caNames.server), { commonName: name, hosts });
  await issueTo(file('client.pem'), slot.issuer(caNames.client), { commonName: tunnelNames.server });
  replaceFile(file('ca.crt'), trust);
  replaceFile(file('basis.json'), basis);
}

/** With it, the server has the front check each agent's token. */
function kubeconfigFile(slot: Slot): string {
  const cluster = {
    server: `https://${loopback}:${slot.port('tunnelApi')}`,
    'certificate-authority': 'ca.crt',
  };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name, user: { 'client-certificate': 'client.pem', 'client-key': 'client.pem' } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  replaceFile(slot.sharedFile(name, 'kubeconfig'), portableYaml(config));
  return slot.sharedFile(name, 'kubeconfig');
}

export const tunnelServer: Member = {
  name,
  role: 'tunnel',
  shared: true,
  listens: true,
  ports: ['tunnel', 'tunnelAdmin', 'tunnelHealth'],
  findPrograms: (host: Host, _, context, earlier) =>
    toolPrograms(host, 'konnectivity', context, { version: earlier[name]?.version }),
  async prepare(slot) {
    await renewCertificates(slot);
    await leaseFrontRoute(slot);
    // The server must start even if the relay is not up yet. Upkeep then opens the routes.
    await openTunnelRoutes(slot).catch((error) =>
      slot.host.log.warn({ cluster: slot.record.name }, `the tunnels have no route yet: ${messageOf(error)}`),
    );
    makePrivateDir(dirname(socketOf(slot)));
    const serving = slot.sharedFile(name, 'serving.pem');
    const args = commandLine({
      'uds-name': socketOf(slot),
      'server-port': 0,
      'agent-bind-address': loopback,
      'agent-port': slot.port('tunnel'),
      'admin-bind-address': loopback,
      'admin-port': slot.port('tunnelAdmin'),
      'health-bind-address': loopback,
      'health-port': slot.port('tunnelHealth'),
      'cluster-cert': serving,
      'cluster-key': serving,
      'enable-tls-certificate-reload': true,
      kubeconfig: kubeconfigFile(slot),
      // After a restart, every agent's token is checked at once.
      'kubeconfig-qps': 100,
      'kubeconfig-burst': 200,
      'agent-namespace': 'kube-system',
      'agent-service-account': tunnelNames.agent,
      'authentication-audience': tunnelNames.server,
      // A kubelet is reached through its own node's agent, and a pod through any agent.
      'proxy-strategies': 'destHost,default',
      // By default, the agent of a node that has died would be given calls for an hour.
      'keepalive-time': '10s',
      'keepalive-timeout': '10s',
      // By default it logs each call.
      v: 1,
    });
    return { program: slot.program(name).path, args };
  },
  gate: {
    probe: ({ slot, signal }) => page(slot.port('tunnelHealth'), '/healthz', signal).then(() => undefined),
  },
};

/** Fits the certificates and the routes to the slot that serves. */
export async function tendTunnel(slot: Slot): Promise<void> {
  if (!memberOf(slot.record, name, undefined)) return closeTunnelRoutes(slot);
  // A roll that adds the tunnel has set it up for the other slot.
  if (!slot.spec.network?.tunnel) return;
  await renewCertificates(slot);
  await openTunnelRoutes(slot);
}
