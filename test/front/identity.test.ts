// @module-tag real
// @module-tag ci

// Each case goes to the server directly and through the front, in both protocols, and the answers are compared.

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { serverPort } from '../../shared/host/record.ts';
import { sleep } from '../../shared/system/time.ts';
import { writeFile } from '../support/basics.ts';
import { authorityAt, certify } from '../support/certificates.ts';
import { smallStack } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';

const cluster = 'prod';
const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const review = JSON.stringify({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' });
let baton;
let token;
let ports;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  const policyFile = writeFile(
    baton.layout.path('files', 'audit.yaml'),
    '{"apiVersion":"audit.k8s.io/v1","kind":"Policy","rules":[{"level":"Metadata"}]}',
  );
  await baton.apply({ name: cluster, stack: smallStack, audit: { policyFile } });
  const post = (where, body) => baton.kube(cluster, where, { method: 'POST', body });
  await post('/api/v1/namespaces/default/serviceaccounts', { metadata: { name: 'robot' } });
  ({ token } = (await post('/api/v1/namespaces/default/serviceaccounts/robot/token', { spec: {} })).status);
  await post('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
    metadata: { name: 'anonymous-may-ask' },
    roleRef: { kind: 'ClusterRole', name: 'system:basic-user' },
    subjects: [{ kind: 'Group', name: 'system:unauthenticated' }],
  });
  ports = { direct: serverPort(baton.record(cluster)), front: baton.record(cluster).front.port };
});
afterAll(() => baton?.destroy());

const tlsOf = (pem) => ({ ca: baton.endpoint(cluster).ca, cert: pem, key: pem });
const outcomeOf = (status, body) => ({
  status,
  user: status === 201 ? JSON.parse(body).status.userInfo : undefined,
});

async function overHttp1(port, { pem, headers, ...options }) {
  const asked = request({
    host: '127.0.0.1',
    port,
    path,
    method: 'POST',
    agent: false,
    ...tlsOf(pem),
    ...options,
    headers: { 'content-type': 'application/json', ...headers },
  });
  const [response] = await once(asked.end(review), 'response');
  return outcomeOf(response.statusCode, await text(response));
}

async function onSession(session, headers) {
  const stream = session.request({
    ':method': 'POST',
    ':path': path,
    'content-type': 'application/json',
    ...headers,
  });
  const [response] = await once(stream.end(review), 'response');
  return outcomeOf(response[':status'], await text(stream));
}

function overHttp2(port, { pem, headers }) {
  const session = connect(`https://127.0.0.1:${port}`, tlsOf(pem)).on('error', () => {});
  return onSession(session, headers).finally(() => session.destroy());
}

const authority = (name) => authorityAt(baton.layout.pki(cluster, name));
const signed = (subject, options) => certify(authority('client-ca'), subject, options);
const named = (name, ...groups) => [
  ...groups.map((group) => ({ O: [{ utf8String: group }] })),
  { CN: [{ utf8String: name }] },
];
const alice = named('alice', 'ops', 'dev');
const expired = () => signed(alice, { from: -7.2e6, until: -3.6e6 });
const admin = () => baton.endpoint(cluster).identity;
const bearer = () => ({ authorization: `Bearer ${token}` });
const claims = {
  'x-remote-user': 'root',
  'X-Remote-Group': 'system:masters',
  'x-remote-uid': '0',
  'x-remote-extra-scope': 'all',
};
const { 'x-remote-uid': _uid, ...claimsButUid } = claims;
const uid = (value) => ({ '1.3.6.1.4.1.57683.2': [value] });
const proxy = (name) => certify(authority('request-header-ca'), named(name));
const [robot, anonymous] = ['system:serviceaccount:default:robot', 'system:anonymous'];

/** The case, the user or status that it should get, its certificate, and its headers. */
const cases = [
  ['a certificate', 'alice', () => signed(alice)],
  ["a node's", 'system:node:worker', () => signed(named('system:node:worker', 'system:nodes'))],
  ['names beyond ASCII, with commas', 'zoë, 李', () => signed(named('zoë, 李', 'a, b', 'grüne'))],
  ['two common names', 'second', () => signed([...named('first'), ...named('second')])],
  ['no common name', 401, () => signed([{ O: ['system:masters'] }])],
  ['no common name, and a token', robot, () => signed([{ O: ['system:masters'] }]), bearer],
  ['no stated usage', 'alice', () => signed(alice, { usage: null })],
  ['an intermediate CA', 'alice', async () => certify(await signed(named('between'), { ca: true }), alice)],
  [
    'an expired intermediate',
    401,
    async () => certify(await signed(named('between'), { ca: true, until: -1000 }), alice),
  ],
  ['a signer that is no CA', 401, async () => certify(await signed(named('bob')), alice)],
  ['an expired certificate', 401, expired],
  ['one that is not yet valid', 401, () => signed(alice, { from: 1.8e6 })],
  ["a server's", 401, () => signed(alice, { usage: 'serverAuth' })],
  ['a self-signed one', 401, () => certify(undefined, alice)],
  ['one from another CA of the cluster', 401, () => certify(authority('server-ca'), alice)],
  [
    'one from a CA of the same name',
    401,
    async () => certify(await certify(undefined, 'CN=prod client-ca', { ca: true }), alice),
  ],
  ['an expired one, and a token', robot, expired, bearer],
  ['an expired one, and a password', 401, expired, () => ({ authorization: 'Basic YTpi' })],
  ['a certificate, and a token', 'alice', () => signed(alice), bearer],
  ['a certificate, and a bad token', 'alice', () => signed(alice), () => ({ authorization: 'Bearer bad' })],
  ['a token', robot, undefined, bearer],
  ['a bad token', 401, undefined, () => ({ authorization: 'Bearer bad' })],
  ['nothing', anonymous],
  ['identity headers alone', anonymous, undefined, () => claims],
  ['identity headers, and a token', robot, undefined, () => ({ ...claims, ...bearer() })],
  ['identity headers, and a certificate', 'alice', () => signed(alice), () => claims],
  [
    'impersonation',
    'carol',
    admin,
    () => ({
      'impersonate-user': 'carol',
      'impersonate-uid': '7',
      'impersonate-group': ['one', 'two, three'],
      'impersonate-extra-scope': ['x', 'y'],
    }),
  ],
  ['a UID', 'alice', () => signed([uid('7'), ...alice])],
  ['two UIDs', 401, () => signed([uid('7'), uid('8'), ...alice])],
  ['another authenticating proxy', 'root', () => proxy('front-proxy-client'), () => claimsButUid],
  ['a proxy that names nobody', 401, () => proxy('front-proxy-client')],
  ['a proxy that names nobody, and a token', robot, () => proxy('front-proxy-client'), bearer],
  ['a proxy that is not allowed', 401, () => proxy('alice'), () => claims],
  [
    "a user with a proxy's name",
    'front-proxy-client',
    () => signed(named('front-proxy-client')),
    () => claims,
  ],
  ['impersonation without the right', 403, () => signed(alice), () => ({ 'impersonate-user': 'carol' })],
];

describe.each([
  ['HTTP/1.1', overHttp1],
  ['HTTP/2', overHttp2],
])('over %s', (_, ask) => {
  it.each(cases)('%s is %s, as it is directly', async (_, expected, pem, headers) => {
    const client = { pem: await pem?.(), headers: headers?.() };
    const direct = await ask(ports.direct, client);
    expect(direct.user?.username ?? direct.status).toBe(expected);
    expect(await ask(ports.front, client)).toEqual(direct);
  });

  it.each([
    ['a name with outer spaces', () => signed(named('alice', ' system:masters'))],
    ['a line break in a name', () => signed(named('alice\r\nx-remote-group: system:masters'))],
    [
      "an intermediate CA with the name of the proxies' CA, and no key id",
      async () =>
        certify(await signed('CN=prod request-header-ca', { ca: true }), named('front-proxy-client')),
    ],
  ])('%s cannot be carried, and is refused', async (_, pem) => {
    const client = { pem: await pem(), headers: claims };
    expect((await ask(ports.direct, client)).status).toBe(201);
    expect((await ask(ports.front, client)).status).toBe(401);
  });
});

it.each([
  ['a certificate', () => signed(alice)],
  ['none', () => undefined],
])('a client that offers to resume a session with %s is who it was', async (_, pem) => {
  const client = { pem: await pem() };
  const twice = async (port) => {
    const agent = new Agent({ maxCachedSessions: 1 });
    return [await overHttp1(port, { ...client, agent }), await overHttp1(port, { ...client, agent })];
  };
  expect(await twice(ports.front)).toEqual(await twice(ports.direct));
});

it('a certificate that expires on an open connection is refused from then on', async () => {
  const pem = await signed(alice, { until: 5000 });
  const sessions = Object.values(ports).map((port) => connect(`https://127.0.0.1:${port}`, tlsOf(pem)));
  onTestFinished(() => sessions.forEach((each) => void each.destroy()));
  const statuses = () => Promise.all(sessions.map(async (each) => (await onSession(each)).status));
  expect(await statuses()).toEqual([201, 201]);
  await sleep(6000);
  expect(await statuses()).toEqual([401, 401]);
});

it("the audit log has the client's address, and not one that it claims", async () => {
  const headers = { 'user-agent': 'audited', 'x-forwarded-for': '192.0.2.66', 'x-real-ip': '192.0.2.66' };
  await overHttp1(ports.front, { pem: admin(), headers, localAddress: '127.0.0.7' });
  const logged = () =>
    readFileSync(baton.layout.cluster(cluster, 'audit', 'prod-a.log'), 'utf8')
      .split('\n')
      .find((line) => line.includes('"audited"'));
  await expect.poll(logged).toBeDefined();
  expect(JSON.parse(logged()).sourceIPs).toEqual(['127.0.0.7', '127.0.0.1']);
});

it("one client's bad tokens fail no request of another", async () => {
  const statusesOf = async (headers) => {
    const session = connect(`https://127.0.0.1:${ports.front}`, tlsOf());
    onTestFinished(() => session.destroy());
    const seen = new Set();
    await Promise.all(
      Array.from({ length: 4 }, async () => {
        for (let turn = 0; turn < 100; turn++) seen.add((await onSession(session, headers)).status);
      }),
    );
    return [...seen];
  };
  expect(
    await Promise.all([statusesOf({ authorization: 'Bearer bad' }), statusesOf(bearer()), statusesOf({})]),
  ).toEqual([[401], [201], [201]]);
});

it("another proxy cannot pass on a UID in the header that is Baton's own addition", async () => {
  const { user } = await overHttp2(ports.front, { pem: await proxy('front-proxy-client'), headers: claims });
  expect(user.username).toBe('root');
  expect(user).not.toHaveProperty('uid');
});

describe("with the user's own request headers and TLS settings", () => {
  const sso = { 'x-sso-user': 'dana', 'x-sso-group': 'ops', 'x-sso-extra-team': 'blue', 'x-remote-uid': '9' };

  beforeAll(async () => {
    const served = async (name, ...hosts) => {
      const file = await issueTo(baton.layout.path('files', name), baton.layout.pki(cluster, 'server-ca'), {
        commonName: name,
        hosts,
      });
      return `--tls-sni-cert-key=${file},${file}`;
    };
    const apiserver = [
      '--requestheader-allowed-names=sso',
      '--requestheader-username-headers=X-Sso-User',
      '--requestheader-group-headers=X-Sso-Group',
      '--requestheader-uid-headers=X-Remote-Uid',
      '--requestheader-extra-headers-prefix=X-Sso-Extra-',
      '--tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305',
      await served('first', 'api.example.test', '*.apps.example.test'),
      await served('second', 'api.example.test'),
      `${await served('third', 'unlisted.example.test')}:listed.example.test`,
    ];
    await baton.apply({ name: cluster, stack: smallStack, args: { apiserver } });
    ports.direct = serverPort(baton.record(cluster));
  });

  it.each([
    ['a certificate', 'alice', () => signed([uid('7'), ...alice]), sso],
    ['a token', robot, () => undefined, sso, bearer],
    ['nothing', anonymous, () => undefined, sso],
    ['the proxy', 'dana', () => proxy('sso'), sso],
    ['the proxy, in headers that the server does not read', 401, () => proxy('sso'), claims],
  ])('%s with identity headers is %s, as it is directly', async (_, expected, pem, headers, more) => {
    const client = { pem: await pem(), headers: { ...headers, ...more?.() } };
    const direct = await overHttp2(ports.direct, client);
    expect(direct.user?.username ?? direct.status).toBe(expected);
    expect(await overHttp2(ports.front, client)).toEqual(direct);
  });

  async function handshake(port, options) {
    const socket = connectTls({ host: '127.0.0.1', port, ...tlsOf(), checkServerIdentity() {}, ...options });
    onTestFinished(() => socket.destroy());
    return once(socket, 'secureConnect').then(
      () => socket.getPeerCertificate().subject.CN,
      () => 'refused',
    );
  }
  const tls12 = (ciphers) => ({ maxVersion: 'TLSv1.2', ciphers });
  const expectBoth = async (options, expected) =>
    expect([await handshake(ports.direct, options), await handshake(ports.front, options)]).toEqual([
      expected,
      expected,
    ]);

  it.each([
    [{}, 'kube-apiserver'],
    [{ servername: 'kubernetes.default' }, 'kube-apiserver'],
    [{ servername: 'API.example.test' }, 'first'],
    [{ servername: 'x.apps.example.test' }, 'first'],
    [{ servername: 'x.y.apps.example.test' }, 'kube-apiserver'],
    [{ servername: 'listed.example.test' }, 'third'],
    [{ servername: 'unlisted.example.test' }, 'third'],
    [tls12('ECDHE-ECDSA-CHACHA20-POLY1305'), 'kube-apiserver'],
    [tls12('ECDHE-ECDSA-AES256-GCM-SHA384'), 'refused'],
    [{ servername: 'api.example.test', ...tls12('ECDHE-ECDSA-AES256-GCM-SHA384') }, 'refused'],
  ])('a handshake with %j gives %s, as it is directly', expectBoth);

  it('a client with a certificate is known under a name with a certificate of its own, as it is directly', async () => {
    const client = { pem: await signed(alice), servername: 'api.example.test' };
    expect((await overHttp1(ports.front, client)).user.username).toBe('alice');
  });

  it('TLS 1.2 is refused after a roll to --tls-min-version=VersionTLS13, as it is directly', async () => {
    await baton.apply({
      name: cluster,
      stack: smallStack,
      args: { apiserver: ['--tls-min-version=VersionTLS13'] },
    });
    ports.direct = serverPort(baton.record(cluster));
    await expectBoth(tls12(), 'refused');
    await expectBoth({}, 'kube-apiserver');
  });
});
