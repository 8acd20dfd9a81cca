import { expect, test } from 'vitest';
import { inspectionOf, planOf, Run } from '../support.ts';

function expectRefused(run, errorCode, words) {
  expect(run.report()).toMatchObject({
    outcome: 'refused',
    errorCode,
    error: expect.stringContaining(words),
  });
  expect(run.verbs).not.toContain('place');
  expect(run.verbs.at(-1)).toBe('abort');
}

test('a roll goes ahead only from the version that its request expects', () => {
  expect(new Run({}, { expectVersion: 'v1.33.4' }).report().outcome).toBe('succeeded');
  const run = new Run({}, { expectVersion: 'v1.33.3' });
  expectRefused(run, 'UnexpectedVersion', 'expects v1.33.3, and the cluster runs v1.33.4');
});

test.each([false, true])('skew in the server or a kubelet refuses a roll (repair: %s)', (repair) => {
  expectRefused(new Run({ plan: planOf('v1.33.4', 'v1.35.0') }, { repair }), 'VersionSkew', 'skips a minor');
  expectRefused(new Run({ inspect: inspectionOf(['v1.29.0']) }, { repair }), 'VersionSkew', 'node-0');
});

test('skew is judged on what the programs say, not on what the request names', () => {
  const run = new Run({ plan: planOf('v1.33.4', 'v1.35.0') }, { version: 'v1.34.3' });
  expectRefused(run, 'VersionSkew', 'v1.35.0');
  expect(run.report().toVersion).toBe('v1.35.0');
});

test.each([
  ['is empty', []],
  ['has another port', ['192.0.2.1:12001']],
  ['has a second address', ['192.0.2.1:6443', '192.0.2.2:6443']],
])('a roll is refused when the kubernetes endpoint %s', (_, endpoints) => {
  const run = new Run({ inspect: inspectionOf([], { endpoints }) });
  expectRefused(run, 'EndpointMismatch', `holds [${endpoints.join(', ')}], not 192.0.2.1:6443`);
});

test('a repair goes ahead whatever the endpoint holds, and waits for no pod', () => {
  const run = new Run({ inspect: inspectionOf(['v1.33.4'], { endpoints: [] }) }, { repair: true });
  expect(run.report().outcome).toBe('succeeded');
  expect(run.verbs).not.toContain('awaitIdle');
});

test('a kube-proxy outside the skew policy refuses a change of minor, unless the roll is forced', () => {
  const answers = (version, plan = planOf('v1.33.4', 'v1.34.3')) => ({
    plan,
    inspect: inspectionOf([], { kubeProxies: [{ pod: 'kube-proxy-x', version }] }),
  });
  expectRefused(
    new Run(answers('v1.30.2')),
    'CheckFailed',
    'kube-proxy-x (v1.30.2) is more than 3 minors behind',
  );
  expectRefused(new Run(answers('v1.35.0')), 'CheckFailed', 'is newer than v1.34.3');
  expect(new Run(answers('v1.30.2'), { force: true }).report().forced).toMatchObject([{ name: 'kubeProxy' }]);
  for (const fine of [
    answers('v1.31.0-eksbuild.2'),
    answers('latest'),
    answers('v1.20.0', planOf('v1.33.4', 'v1.33.5')),
  ])
    expect(new Run(fine).report().outcome).toBe('succeeded');
});
