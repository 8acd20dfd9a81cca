// @module-tag real
// @module-tag offline
// @module-tag slow-build

// The life of the tunnel server on its host. workloads.test.ts has real nodes at the other end.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:tls';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { awaitExit } from '../../shared/system/signals.ts';
import { Installation } from '../support/installation.ts';

const file = { name: 'prod', network: { tunnel: true } };
const agents = '/apis/apps/v1/namespaces/kube-system/daemonsets?labelSelector=k8s-app=konnectivity-agent';
let baton;

const server = () => baton.member('prod', 'konnectivity-server');
const agentCount = async () => (await baton.kube('prod', agents)).items.length;

/** Connects as an agent does, and returns who has signed the server's certificate. */
async function issuerAtPort(port = 8132) {
  const ca = readFileSync(baton.layout.pki('prod', 'server-ca.crt'));
  const socket = connect({ host: '127.0.0.1', port, ca, ALPNProtocols: ['h2'] });
  return once(socket, 'secureConnect')
    .then(() => socket.getPeerCertificate().issuer.CN)
    .finally(() => socket.destroy());
}

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s', gate: '40s' } });
  await baton.apply(file);
});
afterAll(() => baton?.destroy());

it('listens for agents, and no other cluster of the host can have its port', async () => {
  expect(await issuerAtPort()).toBe('prod server-ca');
  await expect.poll(agentCount).toBe(1);
  expect(await baton.refusal('apply', '-f', baton.file({ ...file, name: 'other' }))).toContain(
    'network.tunnelPort: port 8132 is held by cluster prod',
  );
});

it('lives through a CA rotation, and takes a certificate from the new CA', async () => {
  const { instance } = server();
  await baton.json('rotate', 'prod', 'ca', '--now');
  await expect.poll(issuerAtPort, { interval: 1000 }).toMatch(/^prod server-ca \d+$/);
  expect(server().instance).toEqual(instance);
});

it('is restarted alone if it dies, and comes back after a boot and a restore', async () => {
  const [{ instance }, apiserver] = [server(), baton.member('prod', 'kube-apiserver')];
  await awaitExit(instance, 0);
  await expect.poll(() => server()?.ready && server().instance.pid !== instance.pid).toBe(true);
  expect(baton.member('prod', 'kube-apiserver')).toEqual(apiserver);

  await baton.json('down');
  await baton.up();
  await expect.poll(async () => (await baton.status('prod')).ready).toBe(true);
  await expect.poll(issuerAtPort).toContain('prod server-ca');

  const { path } = await baton.json('backup', 'prod');
  expect(await baton.json('restore', 'prod', '--from', path, '--yes')).toMatchObject({
    outcome: 'succeeded',
  });
  await expect.poll(issuerAtPort).toContain('prod server-ca');
});

it('goes with its agents and its port when it is turned off', async () => {
  await baton.apply({ ...file, network: {} });
  expect(server()).toBeUndefined();
  await expect.poll(agentCount).toBe(0);
  await expect.poll(() => issuerAtPort().catch(({ code }) => code)).toBe('ECONNREFUSED');
});

it('is not turned on while no Ready node can open a tunnel', async () => {
  const status = { conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date() }] };
  await baton.kube('prod', '/api/v1/nodes', { method: 'POST', body: { metadata: { name: 'mute' }, status } });
  const { activeSlot } = baton.record('prod');
  expect(await baton.refusal('apply', '-f', baton.file(file), '--now')).toContain(
    'none of 1 nodes has opened a tunnel',
  );
  expect(baton.record('prod').activeSlot).toBe(activeSlot);
  expect(server()).toBeUndefined();
  await expect.poll(agentCount).toBe(0);
});
