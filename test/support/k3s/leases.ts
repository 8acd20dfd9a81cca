import { randomUUID } from 'node:crypto';
import { createServer } from 'node:https';
import { hostname } from 'node:os';
import { sleep } from '../../../shared/system/time.ts';
import { componentFailed } from './components.ts';
import { overlay } from './flags.ts';
import { readPair } from './pki.ts';
import { fatal, log } from './process.ts';

const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
const unitMs = { ms: 1, s: 1000, m: 60_000, h: 3.6e6 };
const msOf = (text) =>
  [...text.matchAll(/([\d.]+)(ms|s|m|h)/g)].reduce((sum, [, count, unit]) => sum + count * unitMs[unit], 0);

/** Kubernetes's election: it returns when a lease that was held is lost, and never releases one. */
async function campaign(api, name, holderIdentity, timings) {
  const [durationMs, deadlineMs, retryMs] = timings.map(msOf);
  let seen = {};
  async function claim() {
    const lease = await api.find(`${leases}/${name}`);
    const { metadata = { name }, spec: old = {} } = lease ?? {};
    // A lease expires by the candidate's clock, counted from when it first saw this version.
    if (seen.version !== metadata.resourceVersion)
      seen = { version: metadata.resourceVersion, at: Date.now() };
    const ours = old.holderIdentity === holderIdentity;
    if (old.holderIdentity && !ours && Date.now() < seen.at + old.leaseDurationSeconds * 1000) return false;
    const now = new Date().toISOString().replace('Z', '000Z');
    const taken = ours ? {} : { acquireTime: now, leaseTransitions: (old.leaseTransitions ?? -1) + 1 };
    const leaseDurationSeconds = Math.floor(durationMs / 1000);
    const body = {
      metadata,
      spec: { ...old, ...taken, holderIdentity, leaseDurationSeconds, renewTime: now },
    };
    return api.json(lease ? `${leases}/${name}` : leases, { method: lease ? 'PUT' : 'POST', body });
  }
  const attempt = () => claim().catch(() => false);

  while (!(await attempt())) await sleep(retryMs * (1 + 1.2 * Math.random()));
  log('info', `successfully acquired lease kube-system/${name}`);
  for (let renewed = Date.now(); Date.now() < renewed + retryMs + deadlineMs; ) {
    await sleep(retryMs);
    if (await attempt()) renewed = Date.now();
  }
}

export async function leadSupervisors(api) {
  const usual = { LEASE_DURATION: '45s', RENEW_DEADLINE: '30s', RETRY_PERIOD: '2s' };
  const timings = Object.entries(usual).map(
    ([name, value]) => process.env[`CATTLE_ELECTION_${name}`] || value,
  );
  await campaign(api, 'k3s', hostname(), timings);
  fatal('leaderelection lost for k3s');
}

/** Its port and its lease, and none of its controllers. */
export async function runCloudController(api, { flags, disabled }) {
  const off = flags.on('disable-cloud-controller');
  if (off && disabled.includes('servicelb')) return;
  const args = overlay(
    { 'secure-port': off ? '0' : '10258' },
    flags.all('kube-cloud-controller-manager-arg'),
  );
  const port = Number(args['secure-port'].at(-1));
  if (port)
    createServer(readPair('tls/serving-kube-apiserver'), (_, response) => response.end('ok'))
      .on('error', ({ message }) => componentFailed('cloud-controller-manager', message))
      .listen(port, '127.0.0.1');
  const usual = { 'lease-duration': '15s', 'renew-deadline': '10s', 'retry-period': '2s' };
  const timings = Object.entries(usual).map(([name, value]) => args[`leader-elect-${name}`]?.at(-1) ?? value);
  await campaign(api, 'k3s-cloud-controller-manager', `${hostname()}_${randomUUID()}`, timings);
  log('error', 'leaderelection lost');
  process.exit(1);
}
