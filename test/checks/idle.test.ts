import { expect, test } from 'vitest';
import { isWorking } from '../../services/tenant-watcher/idle.ts';

const pod = { metadata: { namespace: 'jobs' }, spec: { nodeName: 'node-1' }, status: { phase: 'Running' } };
const ownedBy = (kind) => ({ metadata: { namespace: 'jobs', ownerReferences: [{ kind }] } });

test('a running pod on a node is working, with or without an owner', () => {
  expect(isWorking(pod)).toBe(true);
  expect(isWorking({ ...pod, ...ownedBy('Job') })).toBe(true);
});

test.each([
  ['is pending', { status: { phase: 'Pending' } }],
  ['has finished', { status: { phase: 'Succeeded' } }],
  ['has no status yet', { status: undefined }],
  ['is on no node', { spec: {} }],
  ['is in kube-system', { metadata: { namespace: 'kube-system' } }],
  ["is a DaemonSet's", ownedBy('DaemonSet')],
])('a pod that %s is not working', (_, fields) => {
  expect(isWorking({ ...pod, ...fields })).toBe(false);
});
