// Brings Baton's own NATS up to date. There is no way back from that, so the new server is first tried on a copy of the store.
import { cpSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { busAddress } from '../../bus/address.ts';
import { Bus } from '../../bus/connection.ts';
import { serverVersion } from '../../bus/health.ts';
import type { BusAddress } from '../../bus/options.ts';
import { streams } from '../../contract/subjects.ts';
import { compareVersions } from '../../contract/version.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { freeBytes, replaceFile } from '../../system/files.ts';
import { acceptsConnections, findFreePort, loopback } from '../../system/ports.ts';
import { becomes } from '../../system/time.ts';
import type { Tool } from '../../tools/index.ts';
import { readHostConfig } from '../config.ts';
import { discard } from '../removal.ts';
import { findServer } from '../supervisor/nats.ts';
import { processesOf } from '../supervisor/processes.ts';
import { awaitAnswers, startProcesses } from '../supervisor/start.ts';
import { stopProcesses } from '../supervisor/stop.ts';
import type { Journal } from './journal.ts';

const name = 'nats-server';
const startBoundMs = 60_000;
/** The clusters' stores may be on the same disk. */
const spareBytes = 512 * 2 ** 20;

async function ask<T>(address: BusAddress, question: (bus: Bus) => Promise<T>): Promise<T> {
  const bus = await Bus.connect(address, 'upgrade');
  return question(bus).finally(() => bus.close());
}

/** The number of each stream's last message. The scheduler's account lists only the streams that it keeps itself. */
async function lastMessages(bus: Bus): Promise<Map<string, number>> {
  const manager = await bus.manager();
  const found = new Map<string, number>();
  for (const stream of new Set([...(await manager.streams.names().next()), ...Object.values(streams)]))
    found.set(stream, (await manager.streams.info(stream)).state.last_seq);
  return found;
}

const ownAddress = ({ layout }: Journal): BusAddress => busAddress(layout, 'scheduler', {});

/** Fetches the nats-server that this release runs, and returns it if an older one is running. */
export async function newerServer(journal: Journal): Promise<Tool | undefined> {
  const { layout } = journal;
  if (!processesOf(layout, process.env).includes(name)) return undefined;
  const wanted = await findServer(layout, readHostConfig(layout), journal);
  // A server that is down gets the new program at its start.
  const running = await ask(ownAddress(journal), async (bus) => serverVersion(bus)).catch(() => undefined);
  return running && compareVersions(`v${running}`, wanted.version) < 0 ? wanted : undefined;
}

async function runOnCopy(journal: Journal, { programs }: Tool, dir: string): Promise<void> {
  const { layout, signal } = journal;
  const before = await ask(ownAddress(journal), lastMessages);
  cpSync(layout.path('nats', 'jetstream'), `${dir}/jetstream`, {
    recursive: true,
    verbatimSymlinks: true,
    filter(path) {
      if (freeBytes(layout.path('nats')) < spareBytes) throw new Error('the disk has no room for the copy');
      return !path.endsWith('.tmp');
    },
  });
  const port = await findFreePort();
  const config = JSON.parse(readFileSync(layout.path('nats', 'nats.conf'), 'utf8'));
  const copy = {
    ...config,
    listen: `${loopback}:${port}`,
    jetstream: { ...config.jetstream, store_dir: dir },
  };
  replaceFile(`${dir}/nats.conf`, JSON.stringify(copy, null, 2));
  // setpriv ends the server if this process is killed.
  const server = execa(
    'setpriv',
    ['--pdeathsig=KILL', programs[name] ?? name, '--config', `${dir}/nats.conf`],
    { reject: false },
  );
  try {
    await becomes(() => server.exitCode !== null || acceptsConnections(port), startBoundMs, signal);
    if (server.exitCode !== null) throw new Error(`it exited: ${(await server).stderr.split('\n').at(-1)}`);
    const after = await ask({ ...ownAddress(journal), url: `nats://${loopback}:${port}` }, lastMessages);
    for (const [stream, last] of before)
      if ((after.get(stream) ?? -1) < last) throw new Error(`it lacks messages of ${stream}`);
  } finally {
    server.kill('SIGKILL');
    await server;
  }
}

/** Throws unless this release's nats-server can be had, and reads every stream. It changes nothing. */
export async function tryNewNats(journal: Journal): Promise<void> {
  const server = await newerServer(journal);
  if (!server) return;
  const dir = journal.layout.path('nats', 'trial');
  discard(dir);
  try {
    await runOnCopy(journal, server, dir);
  } catch (cause) {
    journal.signal.throwIfAborted();
    throw new BatonError(
      'SelfCheckFailed',
      `${name} ${server.version} failed on a copy of NATS's data: ${messageOf(cause)}`,
      { cause },
    );
  } finally {
    discard(dir);
  }
}

/** Restarts NATS with the new program. The services connect again by themselves, and no cluster's request passes through NATS. */
export async function upgradeNats(journal: Journal): Promise<void> {
  const { layout, signal } = journal;
  if (await newerServer(journal)) await stopProcesses(layout, [name]);
  await startProcesses(layout, journal, process.env);
  await awaitAnswers(layout, signal, process.env);
}
