import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { supportOf } from '../../shared/contract/support.ts';
import { warningOf } from '../../shared/contract/version-list.ts';
import { hostConfig } from '../../shared/host/config.ts';
import { Layout } from '../../shared/host/layout.ts';
import { listVersions, resolveVersion } from '../../shared/host/versions.ts';
import { refusal, saying, startMirror, tempDir, testSettings, writeProgram } from '../tools/support.ts';
import { markStable } from './support.ts';

const hour = 3.6e6;
const newestOf = ({ minors }) => minors.map(({ newest }) => newest);

async function hostWithMirror(...stable) {
  const mirror = await startMirror();
  markStable(mirror, ...stable);
  const tools = testSettings({ mirror: mirror.url.replace('//', '//user:hunter2@'), ownDirs: [tempDir()] });
  const host = { layout: new Layout(tempDir()), config: hostConfig.parse({ host: 'north' }), tools };
  const own = (version) => {
    for (const program of ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'])
      writeProgram(join(tools.ownDirs[0], version, program), saying(`Kubernetes ${version}`));
  };
  return { mirror, host, own, list: (maxAgeMs) => listVersions(host, 'kubernetes', maxAgeMs) };
}

describe('the list', () => {
  it('has the newest patch of each minor, also of one that is newer than Baton, and no prerelease', async () => {
    const { mirror, list } = await hostWithMirror('v1.30.14', 'v1.36.10', 'v1.38.1', 'v1.37.0-rc.1');
    mirror.files.set('/dl.k8s.io/release/stable.txt', 'v1.38.1');
    expect(await list(0)).toMatchObject({
      host: 'north',
      source: 'mirror',
      old: false,
      problem: undefined,
      minors: [
        { minor: '1.38', newest: 'v1.38.1' },
        { minor: '1.36', newest: 'v1.36.10', supportedUntil: '2027-06-28' },
        { minor: '1.30', newest: 'v1.30.14', supported: false },
      ],
    });
  });

  it('is fetched only when it is older than its asker accepts, and once for those who ask together', async () => {
    const { mirror, list } = await hostWithMirror('v1.36.8');
    expect(await list(undefined)).toMatchObject({ fetchedAt: undefined, minors: [] });
    expect(mirror.requests).toEqual([]);
    await Promise.all([list(hour), list(hour)]);
    expect(mirror.requests.filter(({ url }) => url.endsWith('stable.txt'))).toHaveLength(1);
    markStable(mirror, 'v1.36.9');
    expect(newestOf(await list(hour))).toEqual(['v1.36.8']);
    expect(newestOf(await list(0))).toEqual(['v1.36.9']);
  });

  it.each([
    ['fails', (response) => response.writeHead(503).end(), 'the server answered 503'],
    ['answers with a page', '<html>Please log in</html>', 'stable-1.36.txt does not hold a version'],
    ['has lost its markers', undefined, 'has no file such as stable-1.37.txt'],
  ])('is kept and shown as old if the mirror %s', async (_, reply, why) => {
    const { mirror, list } = await hostWithMirror('v1.36.8');
    const { fetchedAt } = await list(0);
    mirror.files.set('/dl.k8s.io/release/stable-1.36.txt', reply);
    const old = await list(0);
    expect([old.old, old.fetchedAt, newestOf(old)]).toEqual([true, fetchedAt, ['v1.36.8']]);
    expect(warningOf(old)).toMatch(new RegExp(`is old, from ${fetchedAt}: .*${why}`));
    expect(JSON.stringify(old)).not.toContain('hunter2');
    expect(await list(undefined)).toEqual(old);
    markStable(mirror, 'v1.36.9');
    expect(await list(0)).toMatchObject({ old: false, problem: undefined });
  });

  it('is not taken from another mirror, nor from a damaged file', async () => {
    const { host, list } = await hostWithMirror('v1.36.8');
    await list(0);
    const moved = await listVersions({ ...host, tools: testSettings() }, 'kubernetes', hour);
    expect([moved.minors, warningOf(moved)]).toEqual([
      [],
      expect.stringContaining('has no list of versions'),
    ]);
    writeFileSync(host.layout.path('versions', 'kubernetes.json'), '{');
    expect(newestOf(await list(hour))).toEqual(['v1.36.8']);
  });

  it("counts the host's own programs only for a minor that the mirror lacks", async () => {
    const { own, list } = await hostWithMirror('v1.36.8');
    for (const version of ['v1.36.9', 'v1.35.2', 'v1.35.10', 'v1.35.11-rc.0']) own(version);
    expect((await list(0)).minors).toMatchObject([
      { newest: 'v1.36.8', atHand: ['v1.36.9'] },
      { newest: 'v1.35.10', atHand: ['v1.35.10', 'v1.35.2'] },
    ]);
  });

  it('makes no state directory on a machine that has none', async () => {
    const { host } = await hostWithMirror('v1.36.8');
    const layout = new Layout(join(tempDir(), 'state'));
    const list = await listVersions({ ...host, layout, config: hostConfig.parse({}) }, 'kubernetes', 0);
    expect([newestOf(list), existsSync(layout.root)]).toEqual([['v1.36.8'], false]);
  });

  it("of k3s has the minors of its makers' channels", async () => {
    const { mirror, host } = await hostWithMirror();
    const data = [
      { id: 'latest', latest: 'v1.37.1+k3s1' },
      { id: 'v1.36-testing', latest: 'v1.36.9-rc1+k3s1' },
      { id: 'v1.36', latest: 'v1.36.8+k3s2' },
      { id: 'v1.38' },
    ];
    mirror.files.set('/update.k3s.io/v1-release/channels', JSON.stringify({ data }));
    expect(newestOf(await listVersions(host, 'k3s', 0))).toEqual(['v1.36.8+k3s2']);
  });

  it("of the source packages has conda-forge's versions and the Go module's, and says if one is missing", async () => {
    const { host } = await hostWithMirror();
    const bin = tempDir();
    vi.stubEnv('PATH', `${bin}:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    writeProgram(
      join(bin, 'micromamba'),
      saying('{"result":{"pkgs":[{"version":"1.33.4"},{"version":"1.34.3"}]}}'),
    );
    writeProgram(join(bin, 'go'), saying('k8s.io/kubernetes v1.34.9 v1.34.10 v1.35.0-rc.1'));
    const list = () =>
      listVersions({ ...host, tools: { ...host.tools, source: 'packages' } }, 'kubernetes', 0);
    expect(newestOf(await list())).toEqual(['v1.34.10', 'v1.33.4']);
    writeProgram(join(bin, 'go'), '#!/bin/sh\necho no proxy >&2; exit 1');
    const partial = await list();
    expect([newestOf(partial), warningOf(partial)]).toEqual([
      ['v1.34.3', 'v1.33.4'],
      expect.stringMatching(/is incomplete: .*no proxy/),
    ]);
  });
});

describe('a minor', () => {
  const running = (version, distribution = 'kubernetes') => ({ distribution, version });

  it.each([
    ['v1.35.2', 'v1.36.8'],
    ['v1.36.2', 'v1.36.8'],
    ['v1.36.11', 'v1.36.11'],
  ])('takes a cluster on %s to %s', async (version, expected) => {
    const { host } = await hostWithMirror('v1.36.8', 'v1.37.3');
    expect(await resolveVersion(host, running(version), '1.36', () => {})).toBe(expected);
  });

  it('is looked up in an old list with a warning, and a whole version is not looked up', async () => {
    const { mirror, host, list } = await hostWithMirror('v1.36.8');
    const note = vi.fn();
    expect(await resolveVersion(host, running('v1.36.2'), 'v1.36.3', note)).toBe('v1.36.3');
    expect(mirror.requests).toEqual([]);
    await list(0);
    mirror.files.clear();
    expect(await resolveVersion(host, running('v1.36.2'), '1.36', note)).toBe('v1.36.8');
    expect(note.mock.calls).toEqual([[expect.stringMatching(/^warning: .* is old/)]]);
  });

  it.each([
    [running('v1.36.2'), 'ProgramUnavailable', 'knows no release of kubernetes 1.37'],
    [running('v1.36.2', 'custom'), 'BadRequest', 'name a whole version in place of 1.37'],
  ])('is refused for %j', async (spec, code, why) => {
    const { host } = await hostWithMirror('v1.36.8');
    expect(await refusal(resolveVersion(host, spec, '1.37', () => {}))).toMatchObject({
      code,
      message: expect.stringContaining(why),
    });
  });
});

it.each([
  ['v1.36.1', '2027-06-28T23:59:00Z', { supported: true, supportedUntil: '2027-06-28' }],
  ['v1.36.1+k3s1', '2027-06-29T00:00:00Z', { supported: false, supportedUntil: '2027-06-28' }],
  ['v1.29.0', '2027-01-01', { supported: false }],
  ['v1.99.0', '2027-01-01', {}],
])('the support of %s at %s is %j', (version, at, expected) => {
  expect(supportOf(version, Date.parse(at))).toEqual(expected);
});
