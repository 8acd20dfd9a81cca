import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { readInstall, readRelease } from '../../shared/host/install.ts';
import { Layout } from '../../shared/host/layout.ts';
import { writeStored } from '../../shared/system/stored.ts';
import { tempDir, thrownBy } from '../support/basics.ts';
import { batonPath } from '../support/installation.ts';

function installed(links = {}) {
  const layout = new Layout(tempDir());
  const steps = { release: 'Done', links: 'Running', services: 'Pending' };
  writeStored(layout.installRecord('ops'), {
    account: 'ops',
    runner: 'process',
    environment: {},
    installedVersion: '1',
    steps,
  });
  for (const [link, version] of Object.entries(links)) {
    mkdirSync(layout.install('ops', 'releases', version), { recursive: true });
    symlinkSync(join('releases', version), layout.install('ops', link));
  }
  return layout;
}

test('with no account named, the installed one is read, with its steps by name', () => {
  expect(readInstall(installed())).toEqual({
    account: 'ops',
    found: true,
    installedVersion: '1',
    steps: [
      { name: 'links', phase: 'Running' },
      { name: 'release', phase: 'Done' },
      { name: 'services', phase: 'Pending' },
    ],
  });
});

test('a missing record is not found, and is no error', () => {
  expect(readInstall(installed(), 'other')).toEqual({ account: 'other', found: false, steps: [] });
  expect(readRelease(new Layout(tempDir()))).toEqual({});
});

test('the previous release is given only if it differs', () => {
  expect(readRelease(installed({ current: '2', previous: '1' }))).toEqual({ current: '2', previous: '1' });
  expect(readRelease(installed({ current: '2', previous: '2' }))).toEqual({ current: '2' });
});

test.each(['', '.', '..', '../ops', 'a/b', 'a\\b'])('%j is a bad account', (account) => {
  for (const read of [readInstall, readRelease])
    expect(thrownBy(() => read(installed(), account)).code).toBe('BadAccount');
});

test('no state directory and no reader are errors of their own', async () => {
  const root = join(tempDir(), 'state');
  expect(thrownBy(() => readRelease(new Layout(root))).code).toBe('NoStateDir');
  mkdirSync(root, { mode: 0 });
  // Root reads anything, unless it has lost the capabilities for that.
  const powerless =
    process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search'] : [];
  const [program, ...args] = [...powerless, process.execPath, batonPath, 'host', 'status', '--json'];
  const { stdout } = await execa(program, args, { env: { BATON_STATE_DIR: root }, reject: false });
  expect(JSON.parse(stdout).errorCode).toBe('NoReader');
});
