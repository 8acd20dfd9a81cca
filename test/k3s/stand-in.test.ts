// @module-tag real
// @module-tag offline

import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { ensureCa, issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { Api, using } from '../../shared/kube/api.ts';
import { acceptsConnections, findFreePort } from '../../shared/system/ports.ts';
import { installStandIn } from '../support/k3s/install.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';

const versions = { old: 'v1.33.4+k3s1', new: 'v1.34.3+k3s1' };
const root = mkdtempSync(join(tmpdir(), 'baton-k3s-'));
const at = (...names) => join(root, ...names);
const read = (...names) => readFileSync(at(...names), 'utf8');
const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
const configMaps = '/api/v1/namespaces/default/configmaps';
const basic = (credentials) => ({ headers: { authorization: `Basic ${btoa(credentials)}` } });
const running = [];
const k3s = {};

function put(path, content) {
  mkdirSync(dirname(at(path)), { recursive: true });
  writeFileSync(at(path), content);
}

function start(program, args, env = {}) {
  const child = execa(program, args, {
    env: { PATH: process.env.PATH, ...env },
    extendEnv: false,
    reject: false,
  });
  running.push(child);
  return child;
}

async function stopAll() {
  for (const child of running.splice(0).reverse()) {
    child.kill('SIGKILL');
    await child;
  }
}

async function server(name, storePort, { version = 'old', token = 'secret', flags = [] } = {}) {
  const [port, apiPort] = [await findFreePort(), await findFreePort()];
  if (token) put(`${name}.token`, `${token}\n`);
  const isolate = `mount -t tmpfs none /etc && hostname ${name} && exec "$@"`;
  const args = [
    ...['--user', '--map-current-user', '--keep-caps', '--uts', '--mount', 'sh', '-c', isolate, 'sh'],
    ...[
      k3s[version],
      'server',
      '--disable-agent',
      '--data-dir',
      at(name),
      '--token-file',
      at(`${name}.token`),
    ],
    ...['--bind-address=127.0.0.1', `--https-listen-port=${port}`, `--apiserver-port=${apiPort}`],
    ...['--node-ip=192.0.2.10', '--kube-apiserver-arg=endpoint-reconciler-type=none'],
    ...['controller-manager', 'scheduler', 'cloud-controller-manager'].map(
      (each) => `--kube-${each}-arg=secure-port=0`,
    ),
    ...[`--datastore-endpoint=https://127.0.0.1:${storePort}`, `--datastore-cafile=${at('ca.crt')}`],
    ...[`--datastore-certfile=${at('store.pem')}`, `--datastore-keyfile=${at('store.pem')}`, ...flags],
  ];
  const child = start('unshare', args, { HOME: at(`${name}-home`) });
  const tls = (file) => read(name, 'server/tls', file);
  const admin = () => tls('client-admin.crt') + tls('client-admin.key');
  const api = (identity) => new Api({ host: '127.0.0.1', port, ca: tls('server-ca.crt'), identity });
  const ask = async (path, options, identity) => using(api(identity), (each) => each.fetch(path, options));
  const kube = (path, options) => using(api(admin()), (each) => each.json(path, options));
  const check = async () => expect((await ask('/v1-k3s/readyz', basic('node:secret'))).status).toBe(200);
  const ready = () => vi.waitFor(check, { timeout: 60_000, interval: 100 });
  return { child, port, apiPort, tls, admin, api, ask, kube, ready };
}

async function refusal(...args) {
  const { exitCode, stderr } = await (await server(...args)).child;
  expect(exitCode).toBe(1);
  return /^time="\S+" level=fatal msg="(.*)"$/m.exec(stderr)?.[1];
}

beforeAll(async () => {
  for (const [age, version] of Object.entries(versions)) k3s[age] = await installStandIn(at(age), version);
  await ensureCa(at('ca'), 'store');
  await issueTo(at('store.pem'), at('ca'), { commonName: 'store', hosts: ['127.0.0.1'], mutual: true });
});

afterAll(async () => {
  await stopAll();
  rmSync(root, { recursive: true });
});

test('prints its version as k3s does', async () => {
  const { stdout } = await start(k3s.old, ['--version']);
  expect(stdout).toMatch(/^k3s version v1\.33\.4\+k3s1 \([0-9a-f]{8}\)\ngo version go/);
});

test.each([
  ['--no-such=1', 'flag provided but not defined: -no-such'],
  ['--service-cidr=10.0.0.0/33', 'invalid service-cidr 10.0.0.0/33: invalid CIDR address: 10.0.0.0/33'],
  ['--egress-selector-mode=all', 'invalid egress-selector-mode all'],
])('refuses %s', async (flag, message) => {
  expect(await refusal('refused', await findFreePort(), { flags: [flag] })).toBe(message);
});

test('waits for a missing token file', async () => {
  const { child } = await server('waiting', await findFreePort(), { token: '' });
  expect(String(await once(child.stderr, 'data'))).toContain(
    `Waiting for ${at('waiting.token')} to be available`,
  );
  await stopAll();
});

describe('on etcd', () => {
  let store, blue, green;
  const holder = async (via, name) => (await via.kube(`${leases}/${name}`)).spec.holderIdentity;

  beforeAll(async () => {
    store = await findFreePort();
    const [clients, peers] = [`https://127.0.0.1:${store}`, `http://127.0.0.1:${await findFreePort()}`];
    start((await programsOf('etcd')).etcd, [
      ...[
        `--data-dir=${at('etcd')}`,
        `--listen-client-urls=${clients}`,
        `--advertise-client-urls=${clients}`,
      ],
      ...[
        `--listen-peer-urls=${peers}`,
        `--initial-advertise-peer-urls=${peers}`,
        `--initial-cluster=default=${peers}`,
      ],
      ...[
        `--cert-file=${at('store.pem')}`,
        `--key-file=${at('store.pem')}`,
        `--trusted-ca-file=${at('ca.crt')}`,
      ],
      '--client-cert-auth',
    ]);
    for (const name of ['own', 'skipped'])
      put(
        `blue/server/manifests/mine/${name}.yaml`,
        `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}}`,
      );
    put('blue/server/manifests/skipped.yaml.skip', '');
    blue = await server('blue', store);
    await blue.ready();
  });
  afterAll(stopAll);

  test('guards its endpoints as k3s does', async () => {
    const status = async (...request) => (await blue.ask(...request)).status;
    expect(await blue.ask('/ping')).toEqual({ status: 200, body: 'pong' });
    expect(await status('/readyz')).toBe(401);
    expect(await status('/v1-k3s/readyz', basic('node:wrong'))).toBe(401);
    expect(await status('/v1-k3s/readyz', {}, blue.admin())).toBe(403);
    expect(await status('/version', {}, read('store.pem'))).toBe(401);
    expect((await blue.kube('/version')).gitVersion).toBe(versions.old);
    const review = await blue.kube('/apis/authentication.k8s.io/v1/selfsubjectreviews', {
      method: 'POST',
      body: {},
    });
    expect(review.status.userInfo.username).toBe('system:admin');
  });

  test('applies manifests, and takes its leases', async () => {
    await expect.poll(() => blue.kube(`${configMaps}/own`)).toBeTruthy();
    await blue.kube('/apis/apps/v1/namespaces/kube-system/deployments/coredns');
    await expect(blue.kube(`${configMaps}/skipped`)).rejects.toThrow('404');
    await expect.poll(() => holder(blue, 'k3s')).toBe('blue');
    for (const name of ['k3s-cloud-controller-manager', 'kube-controller-manager'])
      await expect.poll(() => holder(blue, name)).toMatch(/^blue_/);
    await expect(holder(blue, 'kube-scheduler')).rejects.toThrow('404');
  });

  test('fails no request of many at once, on either protocol', async () => {
    const [ca, identity] = [blue.tls('server-ca.crt'), blue.admin()];
    const session = connect(`https://127.0.0.1:${blue.port}`, { ca, cert: identity, key: identity });
    const api = blue.api(identity);
    const overHttp2 = async (path, { method = 'GET', body } = {}) => {
      const headers = { ':path': path, ':method': method, 'content-type': 'application/json' };
      const stream = session.request(headers, { endStream: !body });
      if (body) stream.end(JSON.stringify(body));
      const [{ ':status': status }] = await once(stream, 'response');
      return { status, body: await text(stream) };
    };
    const client = async (_, number) => {
      const send = number % 2 ? overHttp2 : (...request) => api.fetch(...request);
      const body = { metadata: { name: `load-${number}` }, data: { filler: 'x'.repeat(50_000) } };
      expect((await send(configMaps, { method: 'POST', body })).status).toBe(201);
      for (let round = 0; round < 8; round++) {
        expect((await send(`${configMaps}/load-${number}`)).body).toContain(body.data.filler);
        // A watch that its client abandons must not disturb its neighbours.
        if (round === 4) (await api.open(`${configMaps}?watch=1&labelSelector=none`)).destroy();
      }
      const unmet = { method: 'DELETE', body: { preconditions: { uid: 'other' } } };
      expect((await overHttp2(`${configMaps}/load-${number}`, unmet)).status).toBe(409);
    };
    await Promise.all(Array.from({ length: 40 }, client));
    session.close();
    api.close();
  });

  test('refuses another token, and files newer than the datastore', async () => {
    expect(await refusal('stranger', store, { token: 'other' })).toMatch(/encrypted with different token$/);
    for (const file of ['cred/passwd', 'tls/etcd/peer-ca.crt']) put(`stale/server/${file}`, 'changed');
    utimesSync(at('stale/server/cred/passwd'), 0, 0);
    utimesSync(at('stale/server/tls/etcd/peer-ca.crt'), new Date(), new Date(Date.now() + 5000));
    expect(await refusal('stale', store)).toMatch(/^\S+peer-ca\.crt newer than datastore/);
  });

  test('reports a bad flag of the apiserver, with exit code 0 in a new release', async () => {
    const { child } = await server('bad', store, {
      version: 'new',
      flags: ['--kube-apiserver-arg=no-such=1'],
    });
    expect(await child).toMatchObject({
      exitCode: 0,
      stderr: expect.stringMatching(/Shutdown request received: .*apiserver exited: unknown flag: --no-such/),
    });
  });

  test('gives a fresh data directory the same CAs', async () => {
    const token = read('blue/server/node-token').trim();
    green = await server('green', store, { version: 'new', token, flags: ['--disable-cloud-controller'] });
    await green.ready();
    for (const file of ['server-ca.key', 'client-ca.crt', 'request-header-ca.crt', 'service.key'])
      expect(green.tls(file)).toBe(blue.tls(file));
    expect(new X509Certificate(green.tls('server-ca.crt')).subject).toMatch(/^CN=k3s-server-ca@\d+$/);
    expect((await green.ask('/readyz', {}, blue.admin())).status).toBe(200);
    await expect.poll(() => holder(green, 'kube-scheduler')).toMatch(/^green_/);
  });

  test('cuts its watches at SIGTERM, and releases no lease', async () => {
    const watch = await blue.api(blue.admin()).open(`${configMaps}?watch=1&labelSelector=late`);
    await blue.kube(configMaps, {
      method: 'POST',
      body: { metadata: { name: 'late', labels: { late: '' } } },
    });
    expect(String(await once(watch, 'data'))).toContain('"ADDED"');
    const cut = once(watch, 'error');
    const signalled = Date.now();
    blue.child.kill('SIGTERM');
    expect((await blue.child).exitCode).toBe(0);
    expect(Date.now() - signalled).toBeLessThan(1000);
    await cut;
    expect(await acceptsConnections(blue.apiPort)).toBe(false);
    for (const name of ['k3s', 'k3s-cloud-controller-manager', 'kube-controller-manager'])
      expect(await holder(green, name)).toMatch(/^blue/);
  });

  test('takes a lease that has been cleared', async () => {
    const headers = { 'content-type': 'application/merge-patch+json' };
    await green.kube(`${leases}/k3s`, { method: 'PATCH', headers, body: { spec: { holderIdentity: '' } } });
    await expect.poll(() => holder(green, 'k3s'), { timeout: 8000 }).toBe('green');
  });

  test('takes its children with it when killed', async () => {
    const { pid } = green.child;
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ');
    expect(children).toHaveLength(3);
    green.child.kill('SIGKILL');
    const states = async () => (await execa({ reject: false })`ps -o stat= -p ${children.join()}`).stdout;
    await expect.poll(states, { timeout: 5000 }).not.toMatch(/^[^Z]/m);
  });
});

test('shares its CAs through kine too', async ({ onTestFinished }) => {
  const postgres = await startPostgres(await programsOf('postgres'), 'password');
  onTestFinished(() => stopAll().then(postgres.stop));
  const store = await findFreePort();
  const args = [
    ...[
      `--listen-address=127.0.0.1:${store}`,
      '--metrics-bind-address=0',
      `--trusted-ca-file=${at('ca.crt')}`,
    ],
    ...[`--server-cert-file=${at('store.pem')}`, `--server-key-file=${at('store.pem')}`],
  ];
  start((await programsOf('kine')).kine, args, { KINE_ENDPOINT: postgres.dsn('postgres') });
  const first = await server('first', store);
  await first.ready();
  const second = await server('second', store);
  await expect.poll(() => second.ask('/cacerts')).toEqual({ status: 200, body: first.tls('server-ca.crt') });
  expect(await refusal('third', store, { token: 'other' })).toMatch(/encrypted with different token$/);
});
