import { symlinkSync } from 'node:fs';
import { relative } from 'node:path';
import { expect, test } from 'vitest';
import { allowedFile, allowedProgram } from '../../shared/control-plane/allowed.ts';
import { thrownBy, writeFile } from '../support/basics.ts';
import { hostWithDirs } from '../support/placer.ts';

function hostWithLinks() {
  const { host, at } = hostWithDirs();
  for (const dir of ['bin', 'cache/v1', 'outside', 'bin-old', 'etc']) writeFile(at(`${dir}/kine`));
  symlinkSync(at('cache/v1/kine'), at('bin/current'));
  symlinkSync(at('outside/kine'), at('bin/escape'));
  symlinkSync(at('outside'), at('bin/elsewhere'));
  symlinkSync(at('outside/missing'), at('bin/dangling'));
  return { host, at };
}

test.each([
  ['bin/kine', 'bin/kine'],
  ['cache/v1/kine', 'cache/v1/kine'],
  ['bin/current', 'cache/v1/kine'],
  ['outside/../bin/kine', 'bin/kine'],
])('the program %s is allowed, and is run as %s', (given, real) => {
  const { host, at } = hostWithLinks();
  expect(allowedProgram(host, at(given))).toBe(at(real));
});

test.each([
  ['in another directory', 'outside/kine'],
  ['in a directory whose name only begins the same', 'bin-old/kine'],
  ['in a directory that is allowed for files only', 'etc/kine'],
  ['reached by going up', 'bin/../outside/kine'],
  ['reached by going up from a missing directory', 'bin/missing/../../outside/kine'],
  ['reached by going up from a link', 'bin/elsewhere/../bin-old/kine'],
  ['behind a link', 'bin/escape'],
  ['behind a linked directory', 'bin/elsewhere/kine'],
  ['not yet made, behind a linked directory', 'bin/elsewhere/new/kine'],
  ['behind a link that leads nowhere yet', 'bin/dangling'],
  ['behind such a link and two slashes', 'bin/dangling//kine'],
  ['with a name of no end', `bin/${'a/'.repeat(100_000)}kine`],
])('a program %s is refused', (_, path) => {
  const { host, at } = hostWithLinks();
  expect(thrownBy(() => allowedProgram(host, at(path))).code).toBe('NotAllowed');
});

test('a relative path is refused, wherever it leads', () => {
  const { host, at } = hostWithLinks();
  expect(thrownBy(() => allowedProgram(host, relative('.', at('bin/kine')))).code).toBe('NotAllowed');
});

test('an allowed directory may itself be a link', () => {
  const { host, at } = hostWithLinks();
  host.tools.ownDirs = [at('bin/elsewhere')];
  expect(allowedProgram(host, at('outside/kine'))).toBe(at('outside/kine'));
});

test('a file need not exist yet, but must be in a directory for files', () => {
  const { host, at } = hostWithDirs();
  for (const path of [at('etc/logs/audit.log'), at('state/files/audit.log')])
    expect(allowedFile(host, '--audit-log-path', path)).toBe(path);
  const { message } = thrownBy(() => allowedFile(host, '--audit-log-path', at('state/records/prod.json')));
  expect(message).toMatch(/^--audit-log-path: .*prod\.json is outside .*add its directory to fileDirs/);
});
