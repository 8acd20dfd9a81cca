// Clients on the hub, which run while a test does its work.
import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { expectNoHarm, notes } from '../support/cluster.ts';
import { kubectlFor } from '../support/host/kubectl.ts';
import { addressOf } from './rig.ts';

/** For each front. Three control planes leave little of a small machine. */
const mix = { streams: 1, eager: 0, paced: 1, fresh: 0, uploading: 1, dozing: 0 };

const configMapsIn = (namespace) => `/api/v1/namespaces/${namespace}/configmaps`;

async function newNamespace(rig, host) {
  const name = `writes-${randomBytes(4).toString('hex')}`;
  await rig.ask(host, '/api/v1/namespaces', { method: 'POST', body: { metadata: { name } } });
  return name;
}

/** Does `work` while the agent's clients run, and returns its result and theirs. */
async function during(rig, started, work) {
  const clients = await Promise.all(started);
  const finish = () => Promise.all(clients.map((client) => rig.agent.call('finish', client)));
  try {
    return [await work(), await finish()];
  } catch (error) {
    await finish();
    throw error;
  }
}

/** Does `work` under a load on each host's front, which must see no failed request and lose no write. */
export async function loaded(rig, hosts, work) {
  const started = hosts.map((host) => rig.agent.call('startLoad', rig.endpoint(host), mix));
  const [result, counts] = await during(rig, started, work);
  for (const each of counts) expectNoHarm(each);
  return result;
}

/**
 * Does `work` while a writer writes through each host's front, and checks that every front then has every write
 * that was acknowledged. Returns each host's writes, with `startedAt`, `endedAt` and perhaps an `error`.
 */
export async function recorded(rig, hosts, work, namespace = undefined) {
  const collection = configMapsIn(namespace ?? (await newNamespace(rig, hosts[0])));
  const started = hosts.map((host) => rig.agent.call('startWriter', rig.endpoint(host), collection, host));
  const [, writes] = await during(rig, started, work);
  const acknowledged = writes.flat().filter(({ error }) => !error);
  expect(acknowledged).not.toEqual([]);
  for (const host of hosts) {
    const { items } = await rig.ask(host, collection, { timeoutMs: 30_000 });
    const stored = new Set(items.map(({ metadata }) => metadata.name));
    expect(
      acknowledged.filter(({ name }) => !stored.has(name)),
      `the writes that ${host} lacks`,
    ).toEqual([]);
  }
  return Object.fromEntries(hosts.map((host, at) => [host, writes[at]]));
}

/** Does `work` under one `kubectl get -w` on a host's front, which must stay alive and print each change once. */
export async function watched(rig, host, work) {
  const [kubectl, namespace] = await Promise.all([
    kubectlFor(rig.desk, rig.cluster),
    newNamespace(rig, host),
  ]);
  await rig.ask(host, configMapsIn(namespace), { method: 'POST', body: { metadata: { name: 'first' } } });
  const server = `--server=https://${addressOf(host)}:${rig.spec.port}`;
  const watch = kubectl.start(['get', 'configmaps', '-w', '-o', 'name', '-n', namespace, server]);
  try {
    await expect.poll(() => watch.output).toContain('configmap/first');
    let result;
    const keepResult = async () => {
      result = await work();
    };
    const { [host]: writes } = await recorded(rig, [host], keepResult, namespace);
    expect(writes.filter(({ error }) => error)).toEqual([]);
    const printed = () => watch.output.split('\n').filter((line) => line.startsWith(`configmap/${host}-`));
    await expect
      .poll(() => printed().sort(), { timeout: 10_000 })
      .toEqual(writes.map(({ name }) => `configmap/${name}`).sort());
    expect(watch.child.exitCode, watch.output.slice(-500)).toBeNull();
    return result;
  } finally {
    if (watch.child.exitCode === null) await watch.stop();
  }
}

/** Both `loaded` and `watched`, with kubectl on the first host's front. */
export const unnoticed = (rig, hosts, work) => watched(rig, hosts[0], () => loaded(rig, hosts, work));

export const addNote = (rig, host, name) =>
  rig.ask(host, notes, { method: 'POST', body: { metadata: { name, labels: { note: 'yes' } } } });

export const notesAt = async (rig, host) =>
  (await rig.ask(host, `${notes}?labelSelector=note`)).items.map(({ metadata }) => metadata.name);
