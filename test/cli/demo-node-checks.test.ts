import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { verb } from '../../cli/commands/demo/demo.ts';
import { callUntil } from '../../cli/commands/demo/node/web.ts';
import { isClean } from '../../cli/commands/demo/result.ts';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

function temporaryDir() {
  const dir = mkdtempSync(join(tmpdir(), 'baton-demo-test-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

/** The error of `baton demo --node` for that user, with only these programs on PATH. It must have fetched nothing. */
async function refusal(uid, programs, env = {}) {
  const [bin, cache] = [temporaryDir(), temporaryDir()];
  for (const program of programs) writeFileSync(join(bin, program), '', { mode: 0o755 });
  vi.spyOn(process, 'geteuid').mockReturnValue(uid);
  for (const [name, value] of Object.entries({ PATH: bin, BATON_CACHE_DIR: cache, ...env }))
    vi.stubEnv(name, value);
  // The command takes over Ctrl-C, which the test runner still needs.
  vi.spyOn(process, 'on').mockReturnValue(process);
  const error = await verb.run({ node: true }).catch((thrown) => thrown);
  expect(readdirSync(cache)).toEqual([]);
  return error;
}

test('a user other than root is told to use sudo', async () => {
  expect(await refusal(1000, [])).toMatchObject({
    code: 'NotAllowed',
    message: '--node needs root, to run a kubelet and containers: use sudo',
  });
});

test('one refusal names each missing program with its package, and none that is there', async () => {
  const present = ['containerd', 'ctr', 'ip', 'mount', 'unshare', 'tar', 'sleep', 'ldd'];
  expect(await refusal(0, present)).toMatchObject({
    code: 'ProgramUnavailable',
    message: expect.stringMatching(/from your distribution: runc \(runc\), nft \(nftables\)(, the CNI .*)?$/),
  });
});

test('programs in a directory that the sandbox hides are refused', async () => {
  expect(await refusal(0, [], { BATON_TOOLS_PATH: '/var/lib/own-tools' })).toMatchObject({
    code: 'NotAllowed',
    message: '--node hides /var/lib from itself, so it cannot use /var/lib/own-tools',
  });
});

test('the client counts an error, a cut connection and a stranger as failures, and retries none', async () => {
  const stop = new AbortController();
  const answers = [
    (response) => response.end('web-a'),
    (response) => response.writeHead(503).end(),
    (response) => response.destroy(),
    (response) => response.end('web-c'),
    (response) => response.end('web-b'),
  ];
  const server = createServer((_, response) => {
    answers.shift()(response);
    if (answers.length === 0) stop.abort();
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
  const calls = await callUntil(stop.signal, ['web-a', 'web-b'], `http://127.0.0.1:${server.address().port}`);
  expect(calls).toMatchObject({
    requests: 5,
    failures: 3,
    errors: ['answered 503', 'socket hang up', '"web-c" is none'].map((each) =>
      expect.stringContaining(each),
    ),
  });
});

test.each([
  [{}, true],
  [{ failures: 1 }, false],
  [{ podRestarts: 1 }, false],
  [{ kubeProxy: { from: 'v1.36.8', to: 'v1.36.8' } }, false],
  [{ kubeProxy: { from: 'v1.36.8' } }, false],
])('after a good roll, traffic with %j is clean: %s', (fields, clean) => {
  const result = {
    report: { outcome: 'succeeded', toVersion: 'v1.37.3' },
    load: { failures: 0, lostWrites: 0, missedEvents: 0 },
    traffic: { failures: 0, podRestarts: 0, kubeProxy: { from: 'v1.36.8', to: 'v1.37.3' }, ...fields },
  };
  expect(isClean(result)).toBe(clean);
});
