import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Ledger } from '../../shared/control-plane/ledger.ts';
import { writeStored } from '../../shared/system/stored.ts';
import { listen, refusal, tempDir } from '../support/basics.ts';

const loopback = '127.0.0.1';
const newPath = () => join(tempDir(), 'ports.json');
const ledgerAt = (path, state = 'usable') => new Ledger(path, 20_000, async () => state);

test('a purpose gets the same port on every call, also at once, in use, or after a restart', async () => {
  const path = newPath();
  const ledger = ledgerAt(path);
  const [port, twin] = await Promise.all([
    ledger.reserve('prod', 'a/server'),
    ledger.reserve('prod', 'a/server'),
  ]);
  expect(twin).toBe(port);
  expect(await ledger.lease('prod', 'a/server')).toEqual({ port });
  await listen(createServer(), port);
  expect(await ledgerAt(path).reserve('prod', 'a/server')).toBe(port);
});

test('ports lie outside the ephemeral range, and none that is held is given again', async () => {
  // Half of all ports are held, so that a ledger that did not look would soon repeat one.
  const holds = Array.from({ length: 32_767 }, (_, half) => ({
    cluster: 'x',
    purpose: '',
    port: 2 * half + 1,
  }));
  const path = newPath();
  writeStored(path, { holds });
  const ledger = ledgerAt(path);
  const ports = await Promise.all(
    ['prod', 'test'].flatMap((cluster) =>
      ['a', 'b', 'c', 'd'].map((purpose) => ledger.reserve(cluster, purpose)),
    ),
  );
  const [low, high] = readFileSync('/proc/sys/net/ipv4/ip_local_port_range', 'utf8').split(/\s+/).map(Number);
  expect(new Set(ports).size).toBe(8);
  expect(ports.filter((port) => port % 2 === 1 || port < 1024 || (port >= low && port <= high))).toEqual([]);
});

test('a lease replaces a port that something else took, and says which it was', async () => {
  const ledger = ledgerAt(newPath());
  const taken = await listen(createServer(), await ledger.reserve('prod', 'b/server'));
  const { port, was } = await ledger.lease('prod', 'b/server');
  expect(was).toBe(taken);
  expect(port).not.toBe(taken);
  expect(await ledger.reserve('prod', 'b/server')).toBe(port);
});

test("one cluster's port is refused to another's front until it is released", async () => {
  const ledger = ledgerAt(newPath());
  const port = await ledger.reserveFront('prod', loopback, undefined);
  const bystander = await ledger.reserve('other', 'a/server');
  expect(await refusal(ledger.reserveFront('test', loopback, port))).toMatchObject({
    code: 'PortTaken',
    message: `port ${port} is held by cluster prod`,
  });
  await ledger.release('prod');
  expect(await ledger.reserveFront('test', loopback, port)).toBe(port);
  expect(await ledger.reserve('other', 'a/server')).toBe(bystander);
});

test('a front port that a file names is refused, not replaced, when it is in use', async () => {
  const port = await listen(createServer());
  expect(await refusal(ledgerAt(newPath()).reserveFront('prod', loopback, port))).toMatchObject({
    code: 'PortTaken',
    message: expect.stringContaining(`cannot listen on ${loopback}:${port}`),
  });
});

test.each(['missing', 'being deleted', 'failed', 'stopped'])(
  'a front that is %s is named as such',
  async (state) => {
    expect(await refusal(ledgerAt(newPath(), state).reserve('prod', 'a/server'))).toMatchObject({
      code: 'FrontUnavailable',
      message: `no port can be held: the front of prod is ${state}`,
    });
  },
);

test('a reservation gives up at its bound when the front does not answer', async () => {
  const ledger = new Ledger(newPath(), 20, () => new Promise(() => {}));
  expect(await refusal(ledger.reserve('prod', 'a/server'))).toMatchObject({
    code: 'Timeout',
    message: 'no port was held within 20ms (limited by bounds.portHold)',
  });
});
