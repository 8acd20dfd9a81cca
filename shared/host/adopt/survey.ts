import { copyFileSync, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { issue } from '../../control-plane/pki/certificates.ts';
import { Api, using } from '../../kube/api.ts';
import { readEndpoints, readLease } from '../../kube/objects.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { caNames } from '../keys.ts';
import { discard } from '../removal.ts';
import { cannotAdopt } from './plan.ts';

const liveLeaseMs = 30_000;

async function adminIdentity(keys: Record<string, string>): Promise<string> {
  const dir = mkdtempSync(join(tmpdir(), 'baton-adopt-'));
  try {
    for (const end of ['crt', 'key'])
      copyFileSync(keys[`${caNames.client}.${end}`] ?? '', join(dir, `ca.${end}`));
    return (await issue(join(dir, 'ca'), { commonName: 'baton-admin', group: 'system:masters' })).pem;
  } finally {
    discard(dir);
  }
}

/** Asks the running server, with a certificate such as Baton will use: its address, and which controllers have a live leader. */
export async function survey(
  address: { host: string; port: number },
  keys: Record<string, string>,
): Promise<{ advertised: string | undefined; led: string[] }> {
  const ca = readFileSync(keys[`${caNames.server}.crt`] ?? '', 'utf8');
  const api = new Api({ ...address, ca, identity: await adminIdentity(keys), servername: 'kubernetes' });
  return using(api, async () => {
    const [endpoint, second] = await readEndpoints(api);
    if (second)
      throw cannotAdopt(`the cluster has several servers (${endpoint}, ${second}), and Baton runs one`);
    const led: string[] = [];
    for (const name of ['kube-controller-manager', 'kube-scheduler']) {
      const { holderIdentity, renewTime = '' } = (await readLease(api, name))?.spec ?? {};
      if (holderIdentity && Date.now() - Date.parse(renewTime) < liveLeaseMs) led.push(name);
    }
    return { advertised: endpoint?.replace(/:\d+$/, ''), led };
  }).catch((error) => {
    throw error instanceof BatonError
      ? error
      : cannotAdopt(`the kube-apiserver cannot be read: ${messageOf(error)}`);
  });
}
