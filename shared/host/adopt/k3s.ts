import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { ClusterSpec } from '../../contract/cluster.ts';
import { split, valueIn } from '../../contract/flags.ts';
import { serviceAddress, serviceRange } from '../../contract/network-rules.ts';
import { parseVersion, tagOf } from '../../contract/version.ts';
import { agentTokenFile, passwordIn, readToken } from '../../control-plane/distributions/k3s/token.ts';
import { usualVolumeDir, volumeFlag } from '../../control-plane/distributions/k3s/volumes.ts';
import { readDsn } from '../../control-plane/stores/dsn.ts';
import { Api, type Endpoint, using } from '../../kube/api.ts';
import { BatonError } from '../../system/errors.ts';
import { readIfPresent } from '../../system/files.ts';
import { frontAddress } from '../record.ts';
import { agentPasswordIn, type Bootstrap, readBootstrap, storedValue } from './k3s-store.ts';
import { type AdoptionPlan, cannotAdopt } from './plan.ts';

/** What the running k3s says, if its admin's certificate is beside its token or in the usual place. */
async function runningVersion(tokenFile: string, host: string, port: number): Promise<string | undefined> {
  for (const dir of [dirname(tokenFile), '/var/lib/rancher/k3s/server']) {
    try {
      const read = (file: string): string => readFileSync(join(dir, 'tls', file), 'utf8');
      const api = new Api({
        host,
        port,
        ca: read('server-ca.crt'),
        identity: read('client-admin.crt') + read('client-admin.key'),
      });
      return tagOf(
        parseVersion((await using(api, () => api.json<{ gitVersion: string }>('/version'))).gitVersion),
      );
    } catch {
      // The plan says that the version was not checked.
    }
  }
  return undefined;
}

/** The store has the password of the cluster's first start. k3s writes a later one only beside its token. */
async function agentPassword(tokenFile: string, stored: Bootstrap, running: Endpoint): Promise<string> {
  const beside = join(dirname(tokenFile), 'agent-token');
  const password = passwordIn(readIfPresent(beside)?.trim() || (agentPasswordIn(stored) ?? ''));
  const headers = { authorization: `Basic ${Buffer.from(`node:${password}`).toString('base64')}` };
  const answer = await using(new Api(running), (api) => api.fetch('/v1-k3s/readyz', { headers })).catch(
    () => undefined,
  );
  if (!password || answer?.status === 401)
    throw cannotAdopt(`the agents' token was not found: put the one that k3s runs with in ${beside}`);
  return password;
}

/** Each server rewrites the provisioner's path, so without this flag new volumes would go to another disk. */
async function volumeFlags(dsn: string, file: ClusterSpec): Promise<string[]> {
  if (valueIn(file.args?.k3s, volumeFlag) || file.k3s?.disable?.includes('local-storage')) return [];
  const config = await storedValue(dsn, '/registry/configmaps/kube-system/local-path-config');
  const dir = /"paths":\["([^"]+)"\]/.exec(config ?? '')?.[1];
  return dir && dir !== usualVolumeDir ? [`--${volumeFlag}=${dir}`] : [];
}

function checkEncryption({ EncryptionConfig = '' }: Bootstrap, { args, encryption }: ClusterSpec): void {
  const hasFlag = args?.k3s?.some((flag) => split(flag).name === 'secrets-encryption');
  if (!/"secret"/.test(EncryptionConfig) || hasFlag || encryption) return;
  if (valueIn(args?.apiserver, 'encryption-provider-config')) return;
  throw cannotAdopt(
    'k3s has keys for its Secrets, which a server could not read without them: add --secrets-encryption to args.k3s',
  );
}

/** An agentless k3s keeps all that matters in its database, and its token opens that. */
export async function planK3s(file: ClusterSpec): Promise<AdoptionPlan> {
  const { dsnFile } = file.store;
  const tokenFile = file.k3s?.tokenFile;
  if (!dsnFile || !tokenFile)
    throw new BatonError('BadSpec', 'to adopt k3s, the file must name store.dsnFile and k3s.tokenFile');
  const dsn = readDsn(dsnFile);
  const password = passwordIn(readToken(tokenFile));
  const stored = await readBootstrap(dsn, password);
  if (!stored) throw cannotAdopt(`the token in ${tokenFile} is not that of the cluster in this database`);
  checkEncryption(stored, file);
  const service = await storedValue(dsn, '/registry/services/specs/default/kubernetes');
  const address = new RegExp(`(?<![\\d.])${serviceAddress(file).replaceAll('.', '\\.')}(?!\\d)`);
  if (service && !service.startsWith('k8s:enc:') && !address.test(service)) {
    throw cannotAdopt(`the cluster's service range is not ${serviceRange(file)}: set k3s.serviceCidr`);
  }
  const { port = 6443, bindAddress = '0.0.0.0' } = file;
  const { host } = frontAddress({ front: { bindAddress, port } });
  const running = await runningVersion(tokenFile, host, port);
  if (running && running !== file.version)
    throw cannotAdopt(`k3s runs ${running}, not ${file.version}: adopt that version, and roll afterwards`);
  const forAgents = await agentPassword(tokenFile, stored, { host, port, ca: stored.ServerCA });
  const added = await volumeFlags(dsn, file);
  const args = { ...file.args, k3s: [...(file.args?.k3s ?? []), ...added] };
  return {
    spec: { ...file, port, ...(added.length > 0 && { args }) },
    processes: [],
    keys: {},
    secrets: forAgents === password ? {} : { [agentTokenFile]: forAgents },
    copies: {},
    notes: [
      ...(running
        ? []
        : [
            `the running k3s could not be asked for its version. It must be ${file.version}: no skew is checked, and no backup taken`,
          ]),
      ...added.map((flag) => `args.k3s gains ${flag}, where volumes are made now: add it to your file`),
      'k3s does not store its cluster CIDR or other flags: the file must match those that it runs with',
      'Postgres stays yours to run',
    ],
  };
}
