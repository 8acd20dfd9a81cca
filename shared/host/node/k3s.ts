import { existsSync } from 'node:fs';
import { agentTokenFile, passwordIn } from '../../control-plane/distributions/k3s/token.ts';
import { Api, using } from '../../kube/api.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { readIfPresent } from '../../system/files.ts';
import { accessFiles, frontEndpoint } from '../access.ts';
import type { Layout } from '../layout.ts';
import { type ClusterRecord, entranceOf, slotOf } from '../record.ts';
import type { Bundle } from './bundle.ts';
import type { Node } from './input.ts';
import { bootstrapToken, secureToken } from './k3s-token.ts';

const tokenFile = 'k3s.token';

function readKey(path: string): string {
  const text = readIfPresent(path);
  if (!text?.trim()) throw new BatonError('DamagedState', `${path} is missing or empty: restore it`);
  return text;
}

/** Without an agent token, the agents' password is the servers' own. A node must not get that password, so it gets a bootstrap token instead. */
async function credentialsFor(layout: Layout, record: ClusterRecord): Promise<string> {
  const path = layout.pki(record.name, agentTokenFile);
  if (existsSync(path)) return `node:${passwordIn(readKey(path).trim())}`;
  try {
    return await using(new Api(frontEndpoint(layout, record)), bootstrapToken);
  } catch (error) {
    throw new BatonError(
      'NotRunning',
      `${record.name} has no agent token, so it must be serving to give a bootstrap token: ${messageOf(error)}`,
      { cause: error },
    );
  }
}

/** An agent fetches its own certificates with the token. */
export async function k3sBundle(layout: Layout, record: ClusterRecord, node: Node): Promise<Bundle> {
  const ca = readKey(layout.pki(record.name, accessFiles.ca));
  return {
    files: { [tokenFile]: `${secureToken(ca, await credentialsFor(layout, record))}\n` },
    command: [
      ...['k3s', 'agent', '--server', `https://${entranceOf(record, slotOf(record).spec)}`],
      ...['--token-file', tokenFile, '--node-name', node.name],
      ...(node.ip ? ['--node-ip', node.ip] : []),
      // When a tunnel ends, the agent's load balancer closes all connections to that address, also those to the new slot.
      '--disable-apiserver-lb',
    ],
    warnings: [],
  };
}
