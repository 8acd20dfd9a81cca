import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, vi } from 'vitest';
import { Load, standardMix } from '../../shared/kube/load/load.ts';
import { http1 } from '../../shared/kube/load/transports.ts';
import { readIfPresent } from '../../shared/system/files.ts';
import { allPids, argumentsOf, programOf } from '../../shared/system/procfs.ts';

export const lightMix = { ...standardMix, streams: 2, eager: 1, paced: 1 };

/** As `expect.poll`, which cannot be used in a hook. */
export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

export function expectNoHarm(counts) {
  expect(counts).toMatchObject({ errors: [], failures: 0, lostWrites: 0, missedEvents: 0 });
  expect(counts.events).toBeGreaterThan(0);
}

/** Does `work` under clients that never retry, none of which may notice. */
export const unnoticed = (baton, cluster, work, mix = lightMix) =>
  unnoticedBy(baton.endpoint(cluster), work, mix);

/** The same, for clients with an address or a credential of their own. */
export async function unnoticedBy(endpoint, work, mix = standardMix) {
  const load = await Load.start(endpoint, mix);
  try {
    const result = await work();
    expectNoHarm(await load.finish());
    return result;
  } finally {
    load.abandon();
  }
}

/** The processes that have a path under `dir` among their arguments, whatever the record says. */
export function processesUsing(dir) {
  const uses = (pid) => argumentsOf(pid).some((argument) => argument.includes(dir));
  // Postgres forks for each connection, and the child has the server's arguments until it has renamed itself.
  const isFork = (pid) => {
    const parent = Number(/^PPid:\s*(\d+)/m.exec(readIfPresent(`/proc/${pid}/status`) ?? '')?.[1]);
    return programOf(parent)?.endsWith('/postgres');
  };
  return allPids()
    .filter((pid) => uses(pid) && !isFork(pid) && uses(pid))
    .sort((a, b) => a - b);
}

export const pidsOf = (baton, cluster) =>
  baton
    .record(cluster)
    .members.map(({ instance }) => instance.pid)
    .sort((a, b) => a - b);

/** One slot serves, through the front, and no other process of the cluster runs. */
export async function expectOnlySlot(baton, cluster, slot) {
  const record = baton.record(cluster);
  expect(record).toMatchObject({ activeSlot: slot });
  expect(record.roll).toBeUndefined();
  expect(record.members.filter((member) => member.slot && member.slot !== slot)).toEqual([]);
  expect(processesUsing(baton.layout.cluster(cluster, '/'))).toEqual(pidsOf(baton, cluster));
  expect((await baton.relay.send('status', { route: cluster })).backend).toBe(
    `127.0.0.1:${record.slots[slot].ports.server}`,
  );
  expect((await baton.kube(cluster, '/version')).gitVersion).toBe(record.slots[slot].spec.version);
}

/** Runs something that must leave the serving slot's processes as they are. */
export async function untouched(baton, cluster, work) {
  const [slot, pids] = [baton.record(cluster).activeSlot, pidsOf(baton, cluster)];
  const result = await work();
  expect(pidsOf(baton, cluster)).toEqual(pids);
  await expectOnlySlot(baton, cluster, slot);
  return result;
}

/** Starts a roll. `reached` waits for an event whose `phase: reason` matches. */
export function startRoll(baton, cluster, fields) {
  const events = [];
  const report = baton.roll(cluster, fields, ({ phase, reason }) =>
    events.push(reason ? `${phase}: ${reason}` : phase),
  );
  return {
    events,
    report,
    reached: (pattern) =>
      expect.poll(() => events.join('\n'), { interval: 10 }).toMatch(new RegExp(pattern, 'm')),
  };
}

/** The reports of a cluster's rolls, without that of its creation. */
export async function allReports(baton, cluster, id) {
  const reports = [];
  for await (const report of baton.client.reports(cluster, id, { range: 'past' })) reports.push(report);
  return reports.filter(({ action }) => action !== 'create');
}

/** Leaves a request half sent, which keeps a stopping server alive until the returned function ends it. */
export async function beginUpload(baton, cluster) {
  const transport = http1(baton.endpoint(cluster), { keepAlive: false });
  const body = new PassThrough();
  const answer = transport.send({ method: 'POST', path: '/api/v1/namespaces/default/configmaps', body });
  body.write('{"metadata":');
  await baton.kube(cluster, '/version');
  return async () => {
    body.end('{"generateName":"upload-"}}');
    const response = await answer;
    await text(response.body);
    return response.status;
  };
}

export const mergePatch = (body) => ({
  method: 'PATCH',
  headers: { 'content-type': 'application/merge-patch+json' },
  body,
});

/** A Node object as a kubelet would report it. No kubelet runs. Returns the function that removes it. */
export async function addNode(baton, cluster, name, kubeletVersion) {
  const status = { nodeInfo: { kubeletVersion }, conditions: [{ type: 'Ready', status: 'True' }] };
  await baton.kube(cluster, '/api/v1/nodes', { method: 'POST', body: { metadata: { name }, status } });
  return () => baton.kube(cluster, `/api/v1/nodes/${name}`, { method: 'DELETE' });
}

export function patchStatus(baton, cluster, path, status) {
  return baton.kube(cluster, `${path}/status`, mergePatch({ status }));
}

export async function addRunningPod(baton, cluster, name, nodeName, labels = {}) {
  const pods = '/api/v1/namespaces/default/pods';
  const spec = { nodeName, containers: [{ name: 'job', image: 'none' }] };
  await baton.kube(cluster, pods, { method: 'POST', body: { metadata: { name, labels }, spec } });
  await patchStatus(baton, cluster, `${pods}/${name}`, { phase: 'Running' });
  return () => baton.kube(cluster, `${pods}/${name}?gracePeriodSeconds=0`, { method: 'DELETE' });
}

/** Defines a custom resource with one object, and returns its collection's path. */
export async function addCustomResource(baton, cluster, plural, versions = ['v1']) {
  const kind = `K${plural}`;
  const schema = { openAPIV3Schema: { type: 'object' } };
  const spec = {
    group: 'example.test',
    scope: 'Cluster',
    names: { plural, kind },
    versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
  };
  await baton.kube(cluster, '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    method: 'POST',
    body: { metadata: { name: `${plural}.example.test` }, spec },
  });
  const path = `/apis/example.test/v1/${plural}`;
  const body = { apiVersion: 'example.test/v1', kind, metadata: { name: 'one' } };
  await eventually(() => baton.kube(cluster, path, { method: 'POST', body }));
  await eventually(() => baton.kube(cluster, `${path}?resourceVersion=0`));
  return path;
}

/** A cluster with no controllers starts in a few seconds. */
export const smallStack = ['store', 'front', 'server'];

export const notes = '/api/v1/namespaces/default/configmaps';

export async function addNotes(baton, cluster, ...names) {
  for (const name of names)
    await baton.kube(cluster, notes, {
      method: 'POST',
      body: { metadata: { name, labels: { note: 'yes' } } },
    });
}

export async function notesIn(baton, cluster) {
  return (await baton.kube(cluster, `${notes}?labelSelector=note`)).items.map(
    ({ metadata }) => metadata.name,
  );
}

/** A fail-closed webhook that nothing serves. Returns the function that removes it. */
export async function addDeadWebhook(baton, cluster, group, resource, url = 'https://127.0.0.1:1/') {
  const path = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
  const name = `guard-${resource}`;
  const webhook = {
    name: 'deny.example.test',
    failurePolicy: 'Fail',
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    clientConfig: { url },
    rules: [{ operations: ['*'], apiGroups: [group], apiVersions: ['*'], resources: [resource] }],
  };
  await baton.kube(cluster, path, {
    method: 'POST',
    body: { metadata: { name }, webhooks: [webhook] },
  });
  return () => baton.kube(cluster, `${path}/${name}`, { method: 'DELETE' });
}
