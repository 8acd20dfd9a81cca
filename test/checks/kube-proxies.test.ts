import { expect, test } from 'vitest';
import { imageTagOf } from '../../services/tenant-watcher/nodes/kube-proxies.ts';

const podOf = (image, phase = 'Running') => ({
  spec: {
    containers: [
      { name: 'logger', image: 'logger:v9.9.9' },
      { name: 'kube-proxy', image },
    ],
  },
  status: { phase },
});

test.each([
  ['kube-proxy:v1.36.8', 'v1.36.8'],
  ['localhost:5000/kube-proxy:v1.36.8-build.1@sha256:0a1b', 'v1.36.8-build.1'],
  ['localhost:5000/kube-proxy', ''],
  ['kube-proxy@sha256:0a1b', ''],
])('the tag of %s is "%s"', (image, tag) => {
  expect(imageTagOf(podOf(image))).toBe(tag);
});

test('a pod that has ended does not count', () => {
  expect(imageTagOf(podOf('kube-proxy:v1.20.0', 'Failed'))).toBeUndefined();
});
