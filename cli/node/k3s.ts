import { BatonError } from '../../shared/errors.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { advertisedOf, type ClusterRecord } from '../../shared/host/record.ts';
import { readIfPresent } from '../../shared/system/files.ts';
import type { Bundle } from './bundle.ts';
import type { Node } from './input.ts';

const tokenFile = 'k3s.token';

/** An agent fetches its own certificates with the token. */
export function k3sBundle(layout: Layout, record: ClusterRecord, node: Node): Bundle {
  const path = layout.pki(record.name, tokenFile);
  const token = readIfPresent(path);
  if (!token?.trim()) throw new BatonError('DamagedState', `${path} is missing or empty: restore it`);
  return {
    files: { [tokenFile]: token },
    command: [
      ...['k3s', 'agent', '--server', `https://${advertisedOf(record)}`],
      ...['--token-file', tokenFile, '--node-name', node.name],
      ...(node.ip ? ['--node-ip', node.ip] : []),
    ],
    warnings: [`${tokenFile} is the servers' own token: whoever holds it controls ${record.name}`],
  };
}
