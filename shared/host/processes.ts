import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, existsSync, openSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import * as z from 'zod';
import { BatonError, hasCode } from '../system/errors.ts';
import { listIfPresent, makePrivateDir } from '../system/files.ts';
import { rotateIfLarge } from '../system/logs.ts';
import { identify, isAlive, type ProcessId } from '../system/procfs.ts';
import { type Instance, instance } from '../system/runner/runner.ts';
import { NewerFormat, readStored, writeStored } from '../system/stored.ts';
import type { Layout } from './layout.ts';

const entry = instance.extend({ name: z.string() });

export type OwnProcess = z.infer<typeof entry>;

const entryEnding = /\.\d+\.json$/;
const entryPath = (layout: Layout, name: string, pid: number): string =>
  layout.path('run', `${name}.${pid}.json`);

/** Notes one of Baton's own processes (a service, the relay, NATS), so that `baton down` finds it. */
export function register(layout: Layout, name: string, id: Instance): void {
  writeStored(entryPath(layout, name, id.pid), { ...id, name });
}

export function unregister(layout: Layout, name: string, pid: number): void {
  rmSync(entryPath(layout, name, pid), { force: true });
}

export function isRegistered(layout: Layout, name: string, pid: number): boolean {
  return existsSync(entryPath(layout, name, pid));
}

export function registerPid(layout: Layout, name: string, pid: number | undefined): ProcessId {
  const id = pid === undefined ? undefined : identify(pid);
  if (!id) throw new BatonError('MemberExited', `${name} did not start: see ${layout.serviceLog(name)}`);
  register(layout, name, id);
  return id;
}

/** Shows the host's other processes that this one is at `work`. The mark dies with the process. */
export async function marked<T>(layout: Layout, name: string, work: () => Promise<T>): Promise<T> {
  registerPid(layout, name, process.pid);
  return work().finally(() => unregister(layout, name, process.pid));
}

/** The marks by which an upgrade of Baton and the rolls keep out of each other's way. */
export const marks = { upgrading: 'upgrading', watching: (cluster: string): string => `watching-${cluster}` };

export function findProcess(layout: Layout, name: string): OwnProcess | undefined {
  return ownProcesses(layout, (each) => each === name)[0];
}

/** A damaged entry, as a power cut may leave, names no process. */
function readEntry(path: string): OwnProcess | undefined {
  try {
    return readStored(path, entry.parse);
  } catch (error) {
    if (hasCode(error, 'DamagedState') && !(error instanceof NewerFormat)) return undefined;
    throw error;
  }
}

/** Only the entries with a wanted name are read. */
export function ownProcesses(layout: Layout, isWanted: (name: string) => boolean = () => true): OwnProcess[] {
  return listIfPresent(layout.path('run'))
    .filter((file) => entryEnding.test(file) && isWanted(file.replace(entryEnding, '')))
    .flatMap((file) => {
      const found = readEntry(layout.path('run', file));
      if (found && isAlive(found)) return [found];
      rmSync(layout.path('run', file), { force: true });
      return [];
    });
}

/** Starts one of Baton's own processes so that it outlives the caller. */
export function launch(
  layout: Layout,
  name: string,
  [program, ...args]: [string, ...string[]],
  env: NodeJS.ProcessEnv,
): ProcessId {
  const logPath = layout.serviceLog(name);
  makePrivateDir(dirname(logPath));
  rotateIfLarge(logPath);
  const log = openSync(logPath, 'a', 0o600);
  let child: ChildProcess | undefined;
  try {
    child = spawn(program, args, {
      cwd: layout.root,
      env,
      detached: true,
      stdio: ['ignore', log, log],
    });
    // A failure to start leaves no pid, which `registerPid` reports.
    child.on('error', () => {}).unref();
    return registerPid(layout, name, child.pid);
  } catch (error) {
    // Nothing would find it again.
    child?.kill('SIGKILL');
    throw error;
  } finally {
    closeSync(log);
  }
}
