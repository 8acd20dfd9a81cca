import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { download } from '../../shared/tools/download.ts';
import { ensureTool, listTools } from '../../shared/tools/index.ts';
import {
  arch,
  contentsOf,
  type Mirror,
  publishKine,
  refusal,
  saying,
  sha256,
  startMirror,
  tarball,
  tempDir,
  testSettings,
} from './support.ts';

function publishTarball(
  mirror: Mirror,
  release: string,
  directory: string,
  files: Record<string, string>,
): void {
  const archive = tarball(
    Object.fromEntries(Object.entries(files).map(([f, s]) => [`${directory}/${f}`, s])),
  );
  const sums = `${sha256('other')}  ${directory}.tar.gz.sbom\n${sha256(archive)}  ${directory}.tar.gz\n`;
  mirror.files.set(`${release}/${directory}.tar.gz`, archive).set(`${release}/SHA256SUMS`, sums);
}

const etcdRelease = '/github.com/etcd-io/etcd/releases/download/v3.6.18';
const etcd = saying('etcd Version: 3.6.18');

it("installs Kubernetes' three programs, each by its own checksum", async () => {
  const mirror = await startMirror();
  const names = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
  const script = (name: string): string => `${saying('Kubernetes v1.33.4')}# ${name}\n`;
  for (const name of names) {
    const path = `/base/dl.k8s.io/release/v1.33.4/bin/linux/${arch}/${name}`;
    mirror.files.set(path, script(name)).set(`${path}.sha256`, sha256(script(name)));
  }
  const lines: string[] = [];
  const tool = await ensureTool(
    { name: 'kubernetes', version: '1.33.4' },
    testSettings({ mirror: `${mirror.url}/base` }),
    { onProgress: (line) => lines.push(line) },
  );
  expect(tool).toMatchObject({ version: 'v1.33.4', origin: 'releases' });
  expect(Object.values(tool.programs).map((path) => readFileSync(path, 'utf8'))).toEqual(names.map(script));
  expect(lines.filter((line) => line.startsWith('kubernetes v1.33.4: downloading '))).toHaveLength(3);
});

it("installs a node's programs from the same release", async () => {
  const mirror = await startMirror();
  const script = (name: string): string => `${saying('Kubernetes v1.33.4')}# ${name}\n`;
  for (const name of ['kubelet', 'kube-proxy']) {
    const path = `/dl.k8s.io/release/v1.33.4/bin/linux/${arch}/${name}`;
    mirror.files.set(path, script(name)).set(`${path}.sha256`, sha256(script(name)));
  }
  const want = { name: 'kubernetes-node', version: '1.33.4' } as const;
  const { programs } = await ensureTool(want, testSettings({ mirror: mirror.url }));
  for (const name of ['kubelet', 'kube-proxy'])
    expect(readFileSync(programs[name], 'utf8')).toBe(script(name));
});

it('takes only the programs from a tarball', async () => {
  const mirror = await startMirror();
  publishTarball(mirror, etcdRelease, `etcd-v3.6.18-linux-${arch}`, {
    etcd,
    etcdctl: 'exit 1',
    README: 'hi',
  });
  const natsRelease = '/github.com/nats-io/nats-server/releases/download/v2.15.3';
  publishTarball(mirror, natsRelease, `nats-server-v2.15.3-linux-${arch}`, {
    'nats-server': saying('nats-server: v2.15.3'),
  });
  const settings = testSettings({ mirror: mirror.url });
  const tools = [
    await ensureTool({ name: 'etcd' }, settings),
    await ensureTool({ name: 'nats-server' }, settings),
  ];
  expect(contentsOf(join(settings.cacheDir, 'etcd/v3.6.18/bin'))).toEqual(['etcd', 'etcdctl']);
  expect(await listTools(settings)).toEqual(tools);
  expect(await ensureTool({ name: 'etcd' }, { ...settings, source: 'packages' })).toEqual(tools[0]);
});

it('refuses a tarball that lacks a program', async () => {
  const mirror = await startMirror();
  publishTarball(mirror, etcdRelease, `etcd-v3.6.18-linux-${arch}`, { etcd });
  const settings = testSettings({ mirror: mirror.url });
  expect((await refusal(ensureTool({ name: 'etcd' }, settings))).message).toMatch(
    /tar exited with .*etcdctl/,
  );
  expect(contentsOf(settings.cacheDir)).toEqual(['etcd']);
});

it.each([
  ['v2.5.5', `bao_2.5.5_Linux_${arch === 'amd64' ? 'x86_64' : arch}.tar.gz`, 'checksums-linux.txt'],
  ['v2.6.0', `openbao_2.6.0_linux_${arch}.tar.gz`, 'checksums.txt'],
])('finds OpenBao %s as %s', async (version, file, checksums) => {
  const mirror = await startMirror();
  const release = `/github.com/openbao/openbao/releases/download/${version}`;
  const archive = tarball({ bao: saying(`OpenBao ${version}`) });
  mirror.files
    .set(`${release}/${file}`, archive)
    .set(`${release}/${checksums}`, `${sha256(archive)}  ${file}\n`);
  expect(await ensureTool({ name: 'openbao', version }, testSettings({ mirror: mirror.url }))).toMatchObject({
    version,
  });
});

describe('a release that cannot be downloaded', () => {
  const tagsPath = '/api.github.com/repos/kubernetes/kubernetes/git/matching-refs/tags/v';
  const tags = ['v1.36.7', 'v1.36.8', 'v1.36.10', 'v1.37.0-rc.1', 'v1.37.0', 'v1.37.1', 'v1.37.2', 'v0.2'];
  const list = JSON.stringify(tags.map((tag) => ({ ref: `refs/tags/${tag}` })));
  async function complaint(version, files) {
    const mirror = await startMirror();
    for (const [path, reply] of Object.entries(files)) mirror.files.set(path, reply);
    return (await refusal(ensureTool({ name: 'kubernetes', version }, testSettings({ mirror: mirror.url }))))
      .message;
  }

  it('gets the nearest versions, if it does not exist', async () => {
    expect(await complaint('v1.36.99', { [tagsPath]: list })).toBe(
      "kubernetes v1.36.99 does not exist among its makers' releases. The nearest versions are v1.36.8, v1.36.10, v1.37.0 and v1.37.1",
    );
  });

  it('is not said not to exist if only the mirror lacks it, or has no list, or fails', async () => {
    const sum = `/dl.k8s.io/release/v1.36.99/bin/linux/${arch}/kube-apiserver.sha256`;
    const broken = { [tagsPath]: list, [sum]: (response) => response.writeHead(503).end() };
    expect(await complaint('v1.36.8', { [tagsPath]: list })).toMatch(/^cannot get .*answered 404/);
    expect(await complaint('v1.36.99', {})).toMatch(/^cannot get .*answered 404\. Check the version/);
    expect(await complaint('v1.36.99', broken)).toMatch(/^cannot get .*answered 503\. Try again/);
  });
});

describe('keeps nothing, and succeeds later, after', () => {
  type Spoil = (mirror: Mirror, published: ReturnType<typeof publishKine>) => unknown;
  const cases: [string, RegExp, Spoil][] = [
    ['altered bytes', /fails its checksum/, (m, { asset, program }) => m.files.set(asset, `${program}#`)],
    [
      'a short file',
      /fails its checksum/,
      (m, { asset, program }) => m.files.set(asset, program.slice(0, -1)),
    ],
    [
      'a connection that breaks',
      /download of \S+kine-\w+ (broke off|failed)/,
      (m, { asset, program }) =>
        m.files.set(asset, (response) => {
          response.writeHead(200, { 'content-length': program.length });
          response.write(program.slice(0, 20), () => response.destroy());
        }),
    ],
    [
      'no checksum file',
      /\.txt failed: the server answered 404/,
      (m, { checksums }) => m.files.delete(checksums),
    ],
    [
      "only another file's checksum",
      /has no checksum for kine-/,
      (m, { checksums, program }) => m.files.set(checksums, `${sha256(program)}  kine-${arch}-nocgo\n`),
    ],
    ['no asset', /kine-\w+ failed: the server answered 404/, (m, { asset }) => m.files.delete(asset)],
    [
      'a program of another version',
      /says that it is v0\.16\.4/,
      (m) => publishKine(m, 'v0.17.6', 'v0.16.4'),
    ],
  ];

  it.each(cases)('%s', async (_, cause, spoil) => {
    const mirror = await startMirror();
    spoil(mirror, publishKine(mirror));
    const settings = testSettings({ mirror: mirror.url });
    const error = await refusal(ensureTool({ name: 'kine' }, settings));
    expect(error.code).toBe('ProgramUnavailable');
    expect(error.message).toMatch(/^cannot get kine v0\.17\.6 from releases: /);
    expect(error.message).toMatch(cause);
    expect(contentsOf(settings.cacheDir)).toEqual(['kine']);

    publishKine(mirror);
    expect((await ensureTool({ name: 'kine' }, settings)).version).toBe('v0.17.6');
  });
});

it('never runs a download that fails its checksum', async () => {
  const mirror = await startMirror();
  const marks = tempDir();
  const { asset, program } = publishKine(mirror);
  mirror.files.set(asset, `${program}touch ${marks}/ran\n`);
  await refusal(ensureTool({ name: 'kine' }, testSettings({ mirror: mirror.url })));
  expect(contentsOf(marks)).toEqual([]);
});

it("sends a mirror's credentials to it alone, and prints them nowhere", async () => {
  const [mirror, storage] = [await startMirror(), await startMirror()];
  const { asset } = publishKine(mirror);
  mirror.files.set(asset, (response) => response.writeHead(302, { location: `${storage.url}/blob` }).end());
  const settings = testSettings({ mirror: mirror.url.replace('//', '//ada:sec%40ret@') });
  const lines: string[] = [];
  const error = await refusal(
    ensureTool({ name: 'kine' }, settings, { onProgress: (line) => lines.push(line) }),
  );
  expect(mirror.requests[0]?.headers.authorization).toBe(`Basic ${btoa('ada:sec@ret')}`);
  expect(storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  for (const text of [error.message, lines.join()]) {
    expect(text).toContain(mirror.url);
    expect(text).not.toMatch(/ada:|sec(@|%40)ret/);
  }
});

it('stops a download when the signal aborts, and keeps nothing', async () => {
  const mirror = await startMirror();
  const controller = new AbortController();
  const reason = new Error('interrupted');
  mirror.files.set(publishKine(mirror).asset, (response) =>
    response.write('#!', () => controller.abort(reason)),
  );
  const settings = testSettings({ mirror: mirror.url });
  expect(await refusal(ensureTool({ name: 'kine' }, settings, { signal: controller.signal }))).toBe(reason);
  expect(contentsOf(settings.cacheDir)).toEqual(['kine']);
});

it('gives up on a server that stalls, or that sends too much', async () => {
  const mirror = await startMirror();
  mirror.files.set('/stalls', (response) => response.write('x')).set('/large', Buffer.alloc(200_000));
  const path = join(tempDir(), 'file');
  await expect(download(`${mirror.url}/stalls`, path, { maxBytes: 1e5, stallMs: 200 })).rejects.toThrow(
    'nothing came for 0.2 s',
  );
  await expect(download(`${mirror.url}/large`, path, { maxBytes: 1e5 })).rejects.toThrow(
    'larger than 0.1 MB',
  );
});
