import { credentialsOf } from '../../shared/host/credentials.ts';
import { localLayout } from '../../shared/host/layout.ts';
import { clusterName } from '../terminal/arguments.ts';
import { hereOrOverNats } from '../terminal/issuer.ts';
import { type JsonOption, print, table } from '../terminal/output.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

const states = {
  valid: 'valid',
  oldCa: 'valid, from the old CA',
  retired: 'its CA is retired',
  revoked: 'revoked',
};

async function run(name: string, options: JsonOption): Promise<void> {
  const [cluster, layout] = [clusterName(name), localLayout()];
  const all = await hereOrOverNats(
    layout,
    cluster,
    (record) => credentialsOf(layout, record),
    (client) => client.credentials(cluster),
  );
  const rows = all.map((each) => [
    each.id,
    each.user,
    each.groups.join(',') || undefined,
    each.requestedBy,
    each.login,
    each.issuedAt,
    each.expiresAt,
    states[each.state],
  ]);
  print(options, all, () =>
    rows.length > 0
      ? table([['ID', 'USER', 'GROUPS', 'ASKED BY', 'LOGIN', 'ISSUED', 'EXPIRES', 'STATE'], ...rows])
      : `${cluster} has no unexpired credential: \`baton kubeconfig ${cluster}\` issues one.`,
  );
}

export const verb: Verb = {
  summary: 'list the credentials that were issued, oldest first',
  description:
    "Lists the credentials that `baton kubeconfig` and `baton node-config` have issued and that have not expired, oldest first. On the cluster's host, it needs neither NATS nor Baton's services.",
  arguments: [clusterArgument],
  flags: [json],
  examples: ['prod'],
  run,
};
