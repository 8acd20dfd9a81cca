import { spawn } from 'node:child_process';
import { closeSync, openSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import { BatonError } from '../errors.ts';
import { listIfPresent, makePrivateDir } from '../system/files.ts';
import { rotateIfLarge } from '../system/logs.ts';
import { identify, isAlive, type ProcessId } from '../system/procfs.ts';
import { readStored, writeStored } from '../system/stored.ts';
import type { Layout } from './layout.ts';

const entry = z.object({ name: z.string(), pid: z.number(), startTicks: z.number(), bootId: z.string() });

export type OwnProcess = z.infer<typeof entry>;

/** Notes one of Baton's own processes (a service, the relay, NATS), so that `baton down` finds it. */
export function register(layout: Layout, name: string, pid: number | undefined): ProcessId {
  const id = pid === undefined ? undefined : identify(pid);
  if (!id) throw new BatonError('MemberExited', `${name} did not start: see ${layout.serviceLog(name)}`);
  writeStored(layout.path('run', `${name}.${id.pid}.json`), { name, ...id });
  return id;
}

export function ownProcesses(layout: Layout): OwnProcess[] {
  return listIfPresent(layout.path('run'))
    .filter((file) => file.endsWith('.json'))
    .flatMap((file) => {
      const found = readStored(layout.path('run', file), entry.parse);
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
  try {
    const child = spawn(program, args, {
      cwd: layout.root,
      env,
      detached: true,
      stdio: ['ignore', log, log],
    });
    // A failure to start leaves no pid, which `register` reports.
    child.on('error', () => {}).unref();
    return register(layout, name, child.pid);
  } finally {
    closeSync(log);
  }
}
