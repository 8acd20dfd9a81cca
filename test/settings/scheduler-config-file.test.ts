import { expect, test } from 'vitest';
import { parse } from 'yaml';
import {
  checkSchedulerConfig,
  connectScheduler,
} from '../../shared/control-plane/distributions/scheduler-config.ts';
import { thrownBy } from '../support/basics.ts';

const head = 'apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n';
const kubeconfig = `/var/lib/${'a long name '.repeat(10)}/scheduler.kubeconfig`;
const connected = (file) => connectScheduler(checkSchedulerConfig('file', Buffer.from(file)), kubeconfig);
/** As Kubernetes reads it. */
const read = (file) => parse(connected(file), { version: '1.1' });

test.each([
  ['only a profile', `${head}profiles:\n- schedulerName: mine\n`],
  ['empty headings', `${head}clientConnection:\nleaderElection:\nprofiles: [{schedulerName: mine}]`],
  ['JSON', JSON.stringify({ ...parse(head), profiles: [{ schedulerName: 'mine' }] })],
  ['UTF-16', Buffer.from(`\ufeff${head}profiles:\r\n- schedulerName: mine\r\n`, 'utf16le')],
])("a file with %s gets the slot's connection, and no profiling", (_, file) => {
  expect(read(file)).toMatchObject({
    clientConnection: { kubeconfig },
    enableProfiling: false,
    profiles: [{ schedulerName: 'mine' }],
  });
  expect(connected(file)).toContain(kubeconfig);
});

test('another kubeconfig is replaced, and every other value keeps its meaning', () => {
  const file = `${head}clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf, qps: 7}
enableProfiling: yes
leaderElection: {leaderElect: yes, resourceName: kube-scheduler, leaseDuration: 30s}
profiles: [{schedulerName: "no"}]`;
  expect(read(file)).toEqual({
    ...parse(file, { version: '1.1' }),
    clientConnection: { kubeconfig, qps: 7 },
  });
});

test.each([
  ['leaderElect', 'false', 'true'],
  ['leaderElect', 'no', 'true'],
  ['resourceName', 'mine', 'kube-scheduler'],
  ['resourceNamespace', 'default', 'kube-system'],
  ['resourceLock', 'endpoints', 'leases'],
])('leaderElection.%s: %s is refused by name and line', (field, value, wanted) => {
  const { code, message } = thrownBy(() => connected(`${head}leaderElection:\n  ${field}: ${value}\n`));
  expect(code).toBe('BadSpec');
  expect(message).toMatch(
    new RegExp(`^file: line 4: leaderElection.${field}: must be ${wanted} or left out`),
  );
});

test.each([
  ['', 'kind'],
  ['kind: Policy', 'KubeSchedulerConfiguration'],
  [`${head}clientConnection: 3`, 'clientConnection'],
  [`${head}profiles: [`, 'line 3'],
])('%j is refused', (file, words) => {
  expect(thrownBy(() => connected(file))).toEqual({
    code: 'BadSpec',
    message: expect.stringContaining(words),
  });
});
