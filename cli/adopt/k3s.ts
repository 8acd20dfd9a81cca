import { createHash } from 'node:crypto';
import { passwordIn, readToken } from '../../services/slot-placer/distributions/k3s/token.ts';
import { serviceAddress, serviceRange } from '../../services/slot-placer/distributions/kubernetes/flags.ts';
import { readDsn } from '../../services/slot-placer/stores/dsn.ts';
import { queryDsn } from '../../services/slot-placer/stores/query.ts';
import type { ClusterSpec } from '../../shared/contract/cluster.ts';
import { BatonError, messageOf } from '../../shared/errors.ts';
import { redact } from '../../shared/redact.ts';
import { type AdoptionPlan, cannotAdopt } from './plan.ts';

async function storedValue(dsn: string, key: string): Promise<Buffer | undefined> {
  const rows = await queryDsn<{ value: Buffer; deleted: number }>(
    dsn,
    'SELECT value, deleted FROM kine WHERE name = $1 ORDER BY id DESC LIMIT 1',
    [key],
  ).catch((error) =>
    Promise.reject(
      cannotAdopt(`the database holds no k3s cluster that can be read: ${redact(messageOf(error))}`),
    ),
  );
  return rows.find(({ deleted }) => !deleted)?.value;
}

/** An agentless k3s keeps all that matters in its database, and its token opens that. */
export async function planK3s(file: ClusterSpec): Promise<AdoptionPlan> {
  const { dsnFile } = file.store;
  const tokenFile = file.k3s?.tokenFile;
  if (!dsnFile || !tokenFile)
    throw new BatonError('BadSpec', 'to adopt k3s, the file must name store.dsnFile and k3s.tokenFile');
  const dsn = readDsn(dsnFile);
  const hash = createHash('sha256')
    .update(passwordIn(readToken(tokenFile)))
    .digest('hex');
  if (!(await storedValue(dsn, `/bootstrap/${hash.slice(0, 12)}`)))
    throw cannotAdopt(`the token in ${tokenFile} is not that of the cluster in this database`);
  const service = (await storedValue(dsn, '/registry/services/specs/default/kubernetes'))?.toString('latin1');
  const address = new RegExp(`(?<![\\d.])${serviceAddress(file).replaceAll('.', '\\.')}(?!\\d)`);
  if (service && !service.startsWith('k8s:enc:') && !address.test(service)) {
    throw cannotAdopt(`the cluster's service range is not ${serviceRange(file)}: set k3s.serviceCidr`);
  }
  return {
    spec: { ...file, port: file.port ?? 6443 },
    processes: [],
    keys: {},
    copies: {},
    notes: [
      'k3s does not store its version, cluster CIDR or other flags: the file must match those that it runs with',
      'Postgres stays yours to run',
    ],
  };
}
