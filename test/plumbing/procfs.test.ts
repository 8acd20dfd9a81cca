import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { identify, isAlive, listensOn } from '../../shared/system/procfs.ts';
import { listen, startProcess, tempDir } from '../support/basics.ts';

test('a port counts for the process that listens on it, and for no other', async () => {
  const port = await listen(createServer());
  const other = await startProcess('sleep', ['600']);
  expect(listensOn(process.pid, port)).toBe(true);
  expect(listensOn(other.pid, port)).toBe(false);
});

test('connections on a port do not count as listening on it', async () => {
  const server = createServer();
  const port = await listen(server);
  const client = connect(port, '127.0.0.1');
  onTestFinished(() => void client.destroy());
  await once(server, 'connection');
  server.close();
  expect(listensOn(process.pid, port)).toBe(false);
});

test('a process is known until it exits, also with spaces and parentheses in its name', async () => {
  const program = join(tempDir(), 'a) Z (b');
  symlinkSync('/bin/sh', program);
  const child = await startProcess(program, ['-c', 'read line']);
  const id = identify(child.pid);
  expect(id.startTicks).toBeGreaterThanOrEqual(identify(process.pid).startTicks);
  expect(isAlive(id)).toBe(true);
  child.stdin.end();
  await once(child, 'exit');
  expect(isAlive(id)).toBe(false);
});
