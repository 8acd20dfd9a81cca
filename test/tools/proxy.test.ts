import { execFileSync } from 'node:child_process';
import dns from 'node:dns';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { ensureTool } from '../../shared/tools/index.ts';
import {
  bundleEnsure,
  ensureInProcess,
  publishKine,
  refusal,
  startMirror,
  tempDir,
  testSettings,
} from './support.ts';

const login = 'ada:open%40sesame';
const basic = `Basic ${btoa('ada:open@sesame')}`;

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

/** A proxy that wants a login. It answers for any host with the mirror's files, and tunnels to `tlsPort`. */
async function startProxy(mirror, tlsPort) {
  const asked = [];
  const server = createServer((request, response) => {
    asked.push(new URL(request.url).host);
    if (request.headers['proxy-authorization'] !== basic) return response.writeHead(407).end();
    const reply = mirror.files.get(new URL(request.url).pathname);
    if (typeof reply === 'function') reply(response);
    else response.end(reply);
  }).on('connect', (request, socket) => {
    asked.push(`CONNECT ${request.url}`);
    if (request.headers['proxy-authorization'] !== basic) return socket.end('HTTP/1.1 407 No\r\n\r\n');
    const upstream = connect(tlsPort, '127.0.0.1');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    for (const each of [socket, upstream]) each.on('error', () => each.destroy());
    socket.pipe(upstream).pipe(socket);
  });
  return { address: `127.0.0.1:${await listen(server)}`, asked };
}

async function setUp() {
  const mirror = await startMirror();
  const { asset, program } = publishKine(mirror);
  const named = mirror.url.replace('127.0.0.1', 'mirror.test');
  return { mirror, named, asset, program, proxy: await startProxy(mirror) };
}

const fetchKine = (mirror, onProgress) =>
  ensureTool({ name: 'kine' }, testSettings({ mirror }), { onProgress });

beforeEach(() => {
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy'])
    vi.stubEnv(name, '').stubEnv(name.toUpperCase(), '');
  // Every name leads to loopback, so no test can leave the host.
  const { lookup } = dns;
  vi.spyOn(dns, 'lookup').mockImplementation((_, ...rest) => lookup('127.0.0.1', ...rest));
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

it.each([
  ['HTTP_PROXY', 'http://'],
  ['http_proxy', 'http://'],
  ['HTTP_PROXY', ''],
])('a download goes through %s, with the scheme "%s"', async (name, scheme) => {
  const { mirror, named, proxy } = await setUp();
  vi.stubEnv(name, `${scheme}${login}@${proxy.address}`);
  await fetchKine(named);
  expect([proxy.asked.length, mirror.requests.length]).toEqual([2, 0]);
});

it.each(['HTTPS_PROXY', 'https_proxy'])('an https download is tunnelled through %s', async (name) => {
  const { mirror } = await setUp();
  const [key, cert] = ['key', 'cert'].map((file) => join(tempDir(), file));
  const request =
    'req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mirror.test';
  execFileSync(
    'openssl',
    [...request.split(' '), '-addext', 'subjectAltName=DNS:mirror.test', '-keyout', key, '-out', cert],
    { stdio: 'ignore' },
  );
  const tls = { key: readFileSync(key), cert: readFileSync(cert) };
  const proxy = await startProxy(
    mirror,
    await listen(createTlsServer(tls, ({ url }, response) => response.end(mirror.files.get(url)))),
  );
  const env = {
    PATH: process.env.PATH,
    NODE_EXTRA_CA_CERTS: cert,
    BATON_CACHE_DIR: tempDir(),
    BATON_TOOLS_MIRROR: 'https://mirror.test',
    [name]: `http://${login}@${proxy.address}`,
  };
  expect((await ensureInProcess(await bundleEnsure(), 'kine', { env })).version).toBe('v0.17.6');
  expect(new Set(proxy.asked)).toEqual(new Set(['CONNECT mirror.test:443']));
});

it.each(['NO_PROXY', 'no_proxy'])('a host in %s is reached directly', async (name) => {
  const { named, proxy } = await setUp();
  vi.stubEnv('HTTP_PROXY', `http://${login}@${proxy.address}`).stubEnv(name, 'other.example, .test');
  await fetchKine(named);
  expect(proxy.asked).toEqual([]);
});

it.each(['127.0.0.1', 'localhost'])('%s is never reached through the proxy', async (host) => {
  const { mirror, proxy } = await setUp();
  vi.stubEnv('HTTP_PROXY', `http://${login}@${proxy.address}`);
  await fetchKine(mirror.url.replace('127.0.0.1', host));
  expect(proxy.asked).toEqual([]);
});

it('a redirect from loopback to another host goes through the proxy', async () => {
  const { mirror, named, proxy, asset, program } = await setUp();
  mirror.files
    .set('/blob', program)
    .set(asset, (response) => response.writeHead(302, { location: `${named}/blob` }).end());
  vi.stubEnv('HTTP_PROXY', `http://${login}@${proxy.address}`);
  await fetchKine(mirror.url);
  expect(proxy.asked).toEqual([new URL(named).host]);
});

it.each([
  ['refuses the login', 'https', (address) => `http://ada:wrong-word@${address}`, /407/],
  ['refuses the login', 'http', (address) => `http://ada:wrong-word@${address}`, /407/],
  ['is down', 'https', () => 'http://ada:wrong-word@127.0.0.1:1', /ECONNREFUSED 127\.0\.0\.1:1/],
  ['is no URL', 'https', () => 'http://ada:wrong-word@host:port', /HTTPS_PROXY must be an http:\/\//],
])(
  'a proxy that %s fails an %s download, and its password is not printed',
  async (_, scheme, urlAt, cause) => {
    const { proxy } = await setUp();
    vi.stubEnv(`${scheme.toUpperCase()}_PROXY`, urlAt(proxy.address));
    const lines = [];
    const { message } = await refusal(fetchKine(`${scheme}://mirror.test`, (line) => lines.push(line)));
    expect(message).toMatch(cause);
    expect([message, ...lines].join()).not.toContain('wrong-word');
  },
);
