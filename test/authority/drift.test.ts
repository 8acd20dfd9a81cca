import { once } from 'node:events';
import { copyFileSync, readFileSync, realpathSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { driftOf } from '../../services/host-authority/drift.ts';
import { digestOf } from '../../shared/system/digest.ts';
import { identify } from '../../shared/system/procfs.ts';
import { startProcess, tempDir, writeFile } from '../support/basics.ts';

/** A copy of the shell, waiting for input, and the record that describes it. */
async function runningMember() {
  const program = join(realpathSync(tempDir()), 'sh');
  copyFileSync('/bin/sh', program);
  const args = ['-c', 'echo; read line', 'two words', ''];
  const child = await startProcess(program, args);
  await once(child.stdout, 'data');
  const digest = digestOf(readFileSync(program));
  return {
    child,
    member: { name: 'kine', instance: identify(child.pid), program, digest, args, ready: true },
  };
}

test('a process that matches its unit has not drifted', async () => {
  expect(await driftOf((await runningMember()).member)).toBeUndefined();
});

test.each([
  ['another program', { program: '/opt/kine' }, /^kine runs .*\/sh, not \/opt\/kine$/],
  ['another digest', { digest: digestOf('other') }, /no longer has the recorded digest/],
  [
    'its arguments split otherwise',
    { args: ['-c', 'echo; read line', 'two', 'words', ''] },
    /other arguments/,
  ],
  ['a gate that it has not passed', { ready: false }, /kine has not passed its gate/],
])('a process has drifted from a unit with %s', async (_, recorded, words) => {
  expect(await driftOf({ ...(await runningMember()).member, ...recorded })).toMatch(words);
});

test('a process whose program was replaced under it has drifted', async () => {
  const { member } = await runningMember();
  renameSync(writeFile(`${member.program}.new`, 'a later release'), member.program);
  expect(await driftOf(member)).toBe(`${member.program} has been replaced or removed since kine started`);
});

test('a process that has died has drifted', async () => {
  const { child, member } = await runningMember();
  child.stdin.end();
  await once(child, 'exit');
  expect(await driftOf(member)).toBe('kine is not running');
});
