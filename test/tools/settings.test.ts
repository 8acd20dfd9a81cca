import { join, resolve } from 'node:path';
import { afterEach, expect, it, vi } from 'vitest';
import { toolNamed, toolSettings } from '../../shared/tools/index.ts';
import { saying, tempDir, writeProgram } from './support.ts';

afterEach(() => vi.restoreAllMocks());

it("keeps root's cache outside its home, and another user's inside", () => {
  const uid = vi.spyOn(process, 'geteuid').mockReturnValue(0);
  expect(toolSettings({ HOME: '/root', XDG_CACHE_HOME: '/xdg' }).cacheDir).toBe('/var/cache/baton');
  uid.mockReturnValue(1000);
  expect(toolSettings({ HOME: '/home/ada', XDG_CACHE_HOME: '/xdg' }).cacheDir).toBe('/xdg/baton');
  expect(toolSettings({ HOME: '/home/ada', XDG_CACHE_HOME: 'xdg' }).cacheDir).toBe('/home/ada/.cache/baton');
});

it('makes paths absolute, and drops empty ones', () => {
  expect(toolSettings({ BATON_CACHE_DIR: 'cache', BATON_TOOLS_PATH: ':/opt/kube::bin' })).toMatchObject({
    cacheDir: resolve('cache'),
    ownDirs: ['/opt/kube', resolve('bin')],
  });
});

it('takes packages where there is micromamba, unless a source or a mirror is named', () => {
  const PATH = tempDir();
  expect(toolSettings({ PATH }).source).toBe('releases');
  const MAMBA_EXE = writeProgram(join(PATH, 'micromamba'), saying('2.9.0'));
  expect(toolSettings({ PATH, BATON_TOOLS_SOURCE: '' }).source).toBe('packages');
  expect(toolSettings({ MAMBA_EXE }).source).toBe('packages');
  expect(toolSettings({ PATH, BATON_TOOLS_SOURCE: 'releases' }).source).toBe('releases');
  expect(toolSettings({ PATH, BATON_TOOLS_MIRROR: 'http://127.0.0.1:1/m/' })).toMatchObject({
    source: 'releases',
    mirror: 'http://127.0.0.1:1/m',
  });
});

it('refuses an unknown source', () => {
  expect(() => toolSettings({ BATON_TOOLS_SOURCE: 'apt' })).toThrow(
    expect.objectContaining({
      code: 'BadConfig',
      message: 'BATON_TOOLS_SOURCE must be "releases" or "packages", got "apt"',
    }),
  );
});

it.each(['/srv/mirror', 'ftp://ada:secret@localhost', 'http://ada:secret@', 'http://localhost/?key=secret'])(
  'refuses the mirror %s without repeating it',
  (BATON_TOOLS_MIRROR) => {
    expect(() => toolSettings({ BATON_TOOLS_MIRROR })).toThrow(
      expect.objectContaining({
        code: 'BadConfig',
        message: 'BATON_TOOLS_MIRROR must be an http:// or https:// URL with no query or fragment',
      }),
    );
  },
);

it.each([
  ['kube-apiserver', 'kubernetes'],
  ['nats', 'nats-server'],
  ['PostgreSQL', 'postgres'],
  ['etcdctl', 'etcd'],
  ['kine', 'kine'],
  ['kubelet', 'kubernetes-node'],
  ['kubectl', undefined],
  ['constructor', undefined],
])('takes %s to mean %s', (word, name) => {
  expect(toolNamed(word)).toBe(name);
});
