import { expect, test } from 'vitest';
import { kubeletSkew, serverSkew } from '../../../services/roll-scheduler/operations/checks/skew.ts';
import { changesMinor } from '../../../shared/contract/plan.ts';
import { inspectionOf, planOf } from '../support.ts';

const skewed = (words) => ({ code: 'VersionSkew', message: expect.stringContaining(words) });
const kubelets = (...versions) => inspectionOf(versions).kubelets;

test.each(['v1.33.4', 'v1.33.14', 'v1.33.0', 'v1.34.0-rc.1', 'v1.34.3'])('v1.33.4 may roll to %s', (to) => {
  expect(serverSkew(planOf('v1.33.4', to))).toBeUndefined();
});

test.each([
  ['v1.35.0', 'that skips a minor; roll to 1.34 first'],
  ['v2.33.4', 'that is another major version'],
  ['v1.32.9', 'an older minor may not read'],
])('v1.33.4 may not roll to %s: %s', (to, why) => {
  expect(serverSkew(planOf('v1.33.4', to))).toEqual(skewed(`v1.33.4 cannot roll to ${to}: ${why}`));
});

test('the refusal to go back a minor names the backup', () => {
  const plan = planOf('v1.34.3', 'v1.33.4', { lastBackup: '/state/backups/2030' });
  expect(serverSkew(plan)).toEqual(skewed('the last backup is /state/backups/2030'));
});

test('a program that emulates a minor counts as that minor', () => {
  const emulating = { fromActsAs: 'v1.33.0' };
  expect(serverSkew(planOf('v1.34.3', 'v1.33.4', emulating))).toBeUndefined();
  expect(serverSkew(planOf('v1.34.3', 'v1.35.0', emulating))).toEqual(skewed('v1.34.3 (emulating 1.33)'));
  expect(serverSkew(planOf('v1.33.4', 'v1.35.0', { toActsAs: 'v1.34.0' }))).toBeUndefined();
  expect(kubeletSkew(planOf('v1.33.4', 'v1.34.3', { toActsAs: 'v1.33.0' }), kubelets('v1.34.0'))).toEqual(
    skewed('is newer than v1.34.3 (emulating 1.33)'),
  );
});

test('kubelets may be of the target minor, or up to three behind it', () => {
  const fleet = kubelets('v1.34.9', 'v1.33.4+k3s1', 'v1.32.3-eks-473151a', 'v1.31.0');
  expect(kubeletSkew(planOf('v1.33.4', 'v1.34.3'), fleet)).toBeUndefined();
});

test.each([
  ['v1.30.9', 'is more than 3 minors behind'],
  ['v1.35.0', 'is newer than'],
  ['v2.34.0', 'cannot be compared with'],
  ['unknown', 'cannot be compared with'],
])('a kubelet at %s %s v1.34.3, and its node is named', (version, why) => {
  expect(kubeletSkew(planOf('v1.33.4', 'v1.34.3'), kubelets('v1.33.4', version))).toEqual(
    skewed(`node node-1 (${version}) ${why} v1.34.3`),
  );
});

test('the minor changes when that of the program does, or the one that it emulates', () => {
  expect(changesMinor(planOf('v1.33.4', 'v1.33.5'))).toBe(false);
  expect(changesMinor(planOf('v1.33.4', 'v1.34.3', { toActsAs: 'v1.33.0' }))).toBe(true);
  expect(changesMinor(planOf('v1.34.3', 'v1.34.3', { fromActsAs: 'v1.33.0' }))).toBe(true);
});
