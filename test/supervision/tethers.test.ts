import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { pulseOf } from '../../shared/host/pulse.ts';
import { identify, isBusy } from '../../shared/system/procfs.ts';
import { askOver, isTethered, onCut } from '../../shared/system/tethers.ts';
import { keepVigils } from '../../shared/system/vigils.ts';
import { eventually, listen, startProcess } from '../support/basics.ts';

function untilTestEnds() {
  const ended = new AbortController();
  onTestFinished(() => ended.abort());
  return ended.signal;
}

test('questions share one connection, and the next is made when the other side has closed it', async () => {
  const sockets = [];
  const port = await listen(createServer((socket) => sockets.push(socket.pipe(socket))));
  const id = { pid: -1 };
  const ask = askOver(() => connect(port, '127.0.0.1'), '?', untilTestEnds(), id);
  for (let times = 0; times < 3; times++) await ask();
  expect([sockets.length, isTethered(id)]).toEqual([1, true]);

  sockets[0].destroy();
  await eventually(() => expect(isTethered(id)).toBe(false));
  await ask();
  expect([sockets.length, isTethered(id)]).toEqual([2, true]);
});

test("a process's death cuts its tether", async () => {
  const pulse = new URL('../../shared/host/pulse.ts', import.meta.url);
  const script = `import('${pulse}').then((it) => { it.givePulse(); setInterval(() => {}, 1e9); })`;
  const child = await startProcess(process.execPath, ['--import', 'tsx', '-e', script]);
  const id = identify(child.pid);
  await eventually(pulseOf(id, untilTestEnds()));
  expect(isTethered(id)).toBe(true);

  const cut = new Promise((resolve) => onTestFinished(onCut(resolve)));
  child.kill('SIGKILL');
  await cut;
  expect(isTethered(id)).toBe(false);
});

test('processes are listed and asked once in 10 s, and a silent one is ended within 30 s', async () => {
  const [well, silent] = await Promise.all([0, 1].map(() => startProcess('sleep', ['600'])));
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const [answer, end] = [vi.fn(async () => {}), vi.fn(async () => {})];
  const charges = vi.fn(() => [
    { id: identify(well.pid), name: 'well', asker: () => answer },
    { id: identify(silent.pid), name: 'silent', asker: () => () => new Promise(() => {}) },
  ]);
  // A process that is still starting counts as busy, and is given more time.
  await eventually(() => expect(isBusy(silent.pid)).toBe(false));
  keepVigils(charges, { error() {} }, untilTestEnds(), end);

  await vi.advanceTimersByTimeAsync(29_000);
  expect([charges, answer, end].map(({ mock }) => mock.calls.length)).toEqual([2, 2, 0]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(end.mock.calls).toEqual([[identify(silent.pid), 0]]);
});
