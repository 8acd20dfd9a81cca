import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { onTestFinished, vi } from 'vitest';

export { refusal, tempDir } from '../tools/support.ts';

/** Property tests make the same cases on every run. */
export const seeded = { seed: 20_260_101, numRuns: 300 };

export const minimalSpec = {
  name: 'prod',
  distribution: 'kubernetes',
  version: 'v1.33.4',
  store: { kind: 'kine' },
};

/** The code and message of what `work` throws. */
export function thrownBy(work) {
  try {
    work();
  } catch ({ code, message }) {
    return { code, message };
  }
  throw new Error('expected it to throw');
}

/** Repeats the assertions until they hold, patiently enough for a machine with no CPU to spare. */
export const eventually = (assertions) => vi.waitFor(assertions, { timeout: 20_000, interval: 5 });

export const modeOf = (path) => statSync(path).mode & 0o777;

export function writeFile(path, content = '') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

/** A child process that ends with the test. */
export async function startProcess(program, args) {
  const child = spawn(program, args);
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child, 'spawn');
  return child;
}

/** Has the server listen on loopback until the test ends, and returns its port. */
export async function listen(server, port = 0) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}
