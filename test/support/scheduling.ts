import { expect } from 'vitest';
import { stringify } from 'yaml';
import { writeFile } from './basics.ts';
import { eventually, mergePatch } from './cluster.ts';

/** Writes a scheduler's `--config` with one profile, and returns its path. */
export function writeSchedulerConfig(path, schedulerName, more = {}) {
  const head = { apiVersion: 'kubescheduler.config.k8s.io/v1', kind: 'KubeSchedulerConfiguration' };
  return writeFile(path, stringify({ ...head, profiles: [{ schedulerName }], ...more }));
}

/** A pod for the profile `schedulerName` must be bound to a new node. `kube` makes a request. No kubelet runs. */
export async function expectScheduledBy(kube, schedulerName) {
  const post = (path, body) => kube(path, { method: 'POST', body });
  const status = { allocatable: { pods: '10' }, conditions: [{ type: 'Ready', status: 'True' }] };
  const { name } = (await post('/api/v1/nodes', { metadata: { generateName: 'node-' }, status })).metadata;
  await kube(`/api/v1/nodes/${name}`, mergePatch({ metadata: { labels: { name } } }));
  const pods = '/api/v1/namespaces/default/pods';
  const spec = {
    schedulerName,
    nodeSelector: { name },
    tolerations: [{ operator: 'Exists' }],
    containers: [{ name: 'job', image: 'none' }],
  };
  await eventually(() => post(pods, { metadata: { name }, spec }));
  await expect.poll(async () => (await kube(`${pods}/${name}`)).spec.nodeName).toBe(name);
  for (const path of [pods, '/api/v1/nodes'])
    await kube(`${path}/${name}?gracePeriodSeconds=0`, { method: 'DELETE' });
}
