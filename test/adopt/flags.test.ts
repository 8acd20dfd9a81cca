import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Translation } from '../../shared/host/adopt/flags.ts';
import { flagsIn } from '../../shared/host/adopt/processes.ts';
import { tempDir, thrownBy, writeFile } from '../support/basics.ts';
import { writeSchedulerConfig } from '../support/scheduling.ts';

const processWith = (...args) => ({ name: 'kube-apiserver', flags: flagsIn(args), reach: (path) => path });

test('flags are read in each spelling that Kubernetes takes', () => {
  expect(
    flagsIn(['--a=b=c', '--event_ttl', '1h', '-v', '2', '--on', '--audit-log-path', '-', '--empty=']),
  ).toEqual([
    ['a', 'b=c'],
    ['event-ttl', '1h'],
    ['v', '2'],
    ['on', undefined],
    ['audit-log-path', '-'],
    ['empty', ''],
  ]);
});

test("Baton's own flags are dropped, and files outside the allowed directories are copied under distinct names", () => {
  const [home, allowed, other] = [tempDir(), tempDir(), tempDir()];
  const [kept, one, two] = [
    join(allowed, 'a.csv'),
    join(other, 'x', 'sa.pub'),
    join(other, 'y', 'sa.pub'),
  ].map((path) => writeFile(path));
  const translation = new Translation(home, [allowed]);
  const args = [
    '--secure-port=1',
    `--token-auth-file=${kept}`,
    `--service-account-key-file=${one}`,
    `--service-account-key-file=${two}`,
  ];
  expect(translation.args(processWith(...args))).toEqual([
    `--token-auth-file=${kept}`,
    `--service-account-key-file=${home}/sa.pub`,
    `--service-account-key-file=${home}/2-sa.pub`,
  ]);
  expect(translation.copies).toEqual({ [`${home}/sa.pub`]: one, [`${home}/2-sa.pub`]: two });
});

test("a directory that has no volume plugin, such as an ejected cluster's, is left behind", () => {
  expect(new Translation(tempDir(), []).args(processWith(`--flex-volume-plugin-dir=${tempDir()}`))).toEqual(
    [],
  );
});

test.each([
  ['--etcd-prefix=/other', 'runs with --etcd-prefix, which Baton cannot keep'],
  ['--flex-volume-plugin-dir=/usr', 'add its directory to fileDirs'],
])('%s is refused', (flag, words) => {
  expect(thrownBy(() => new Translation(tempDir(), []).args(processWith(flag)))).toEqual({
    code: 'CannotAdopt',
    message: expect.stringContaining(words),
  });
});

test("a scheduler's --config is copied, unless it names another lease", () => {
  const [home, path] = [tempDir(), join(tempDir(), 'scheduler.yaml')];
  const scheduler = { ...processWith(`--config=${path}`), name: 'kube-scheduler', file: () => path };
  writeSchedulerConfig(path, 'mine');
  expect(new Translation(home, []).args(scheduler)).toEqual([`--config=${home}/scheduler.yaml`]);
  writeSchedulerConfig(path, 'mine', { leaderElection: { resourceName: 'mine' } });
  expect(thrownBy(() => new Translation(home, []).args(scheduler))).toEqual({
    code: 'CannotAdopt',
    message: expect.stringContaining('leaderElection.resourceName: must be kube-scheduler'),
  });
});
