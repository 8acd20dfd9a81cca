// Who leads the controllers, as each process says of itself, and whether they do their work.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, vi } from 'vitest';
import { frontEndpoint } from '../../shared/host/access.ts';
import { startAgent } from './agent.ts';

const portOf = { 'kube-controller-manager': 'controllerManager', 'kube-scheduler': 'scheduler' };
const sampleEveryMs = 500;

/** Asks a host's controllers whether they lead, and extends the term of each that does. */
async function sample(rig, host, agent, terms) {
  const record = rig.recordOf(host);
  const controllers = record?.members.filter(({ name }) => name in portOf) ?? [];
  for (const { name: lease, slot, instance } of controllers) {
    const endpoint = {
      ...frontEndpoint(rig.machines[host].baton.layout, record),
      host: '127.0.0.1',
      port: record.slots[slot].ports[portOf[lease]],
    };
    const askedAt = Date.now();
    // A process that is dead, frozen or still starting does not answer, and does no work either.
    const lines = await agent
      .call('lines', endpoint, '/metrics', { timeoutMs: 2000 }, 'leader_election_master_status')
      .catch(() => []);
    if (!lines.includes(`leader_election_master_status{name="${lease}"} 1`)) continue;
    // A controller exits when it stops leading, so it has led from its first such answer to its last.
    const key = `${host} ${lease} ${instance.pid}`;
    terms.set(key, { lease, host, from: terms.get(key)?.from ?? Date.now(), to: askedAt });
  }
}

const overlap = (one, other) =>
  one !== other && one.lease === other.lease && one.from <= other.from && other.from < one.to;

/**
 * Does `work` while it samples the hosts' controllers. No two may lead at once, and in the end the Lease must name
 * the one that says it leads. Returns each leader's term.
 */
export async function withOneLeader(rig, hosts, work) {
  const terms = new Map();
  const agents = await Promise.all(
    hosts.map((host) => startAgent((...command) => rig.machines[host].inNetwork(...command))),
  );
  let isOver = false;
  const sampling = hosts.map(async (host, at) => {
    for (; !isOver; await sleep(sampleEveryMs)) await sample(rig, host, agents[at], terms);
  });
  async function leadersAgreeWithLeases() {
    const since = Date.now();
    for (const lease of Object.keys(portOf))
      await vi.waitFor(
        async () => {
          const path = `/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/${lease}`;
          const [holder] = (await rig.ask(hosts[0], path)).spec.holderIdentity.split('_');
          const present = [...terms.values()].filter((term) => term.lease === lease && term.to >= since);
          expect(present).toMatchObject([{ host: holder }]);
        },
        { timeout: 60_000, interval: sampleEveryMs },
      );
  }
  try {
    await leadersAgreeWithLeases();
    await work();
    await leadersAgreeWithLeases();
  } finally {
    isOver = true;
    await Promise.allSettled(sampling);
    await Promise.all(agents.map((agent) => agent.stop()));
  }
  await Promise.all(sampling);
  const all = [...terms.values()];
  const clashes = all.flatMap((one) =>
    all.filter((other) => overlap(one, other)).map((other) => [one, other]),
  );
  expect(clashes, 'the terms of two leaders at once').toEqual([]);
  return all;
}

/** Returns when a new ReplicaSet has got its pod, and the scheduler has said that no node fits the pod. */
export async function controllersWork(rig, host, schedulerName = undefined) {
  const name = `probe-${randomBytes(4).toString('hex')}`;
  const labels = { probe: name };
  const template = {
    metadata: { labels },
    spec: { schedulerName, containers: [{ name: 'job', image: 'none' }] },
  };
  const body = { metadata: { name }, spec: { selector: { matchLabels: labels }, template } };
  const patience = { timeout: 60_000, interval: 250 };
  // A write may fail while etcd elects a leader, and may have been stored all the same.
  await vi.waitFor(async () => {
    const options = { method: 'POST', body, timeoutMs: 2000 };
    const { status } = await rig.fetch(host, '/apis/apps/v1/namespaces/default/replicasets', options);
    expect([201, 409]).toContain(status);
  }, patience);
  await vi.waitFor(async () => {
    const { items } = await rig.ask(host, `/api/v1/namespaces/default/pods?labelSelector=probe=${name}`);
    expect(items).toMatchObject([
      { status: { conditions: [{ type: 'PodScheduled', reason: 'Unschedulable' }] } },
    ]);
  }, patience);
}
