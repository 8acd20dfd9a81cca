import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { BatonError } from '../errors.ts';
import { beginLog } from '../logs.ts';
import { identify, isAlive } from '../procfs.ts';
import { awaitExit, killGroup, signalProcess } from '../signals.ts';
import type { Instance, Runner, Unit } from './runner.ts';

// The shell waits for a line, then becomes the program. If we die first, it reads EOF and exits.
const startWhenTold = 'read -r go && exec "$@" </dev/null';

async function start(unit: Unit, logPath: string, remember: (instance: Instance) => void): Promise<void> {
  beginLog(logPath);
  const log = openSync(logPath, 'a', 0o600);
  const child = spawn(
    '/bin/sh',
    ['-c', startWhenTold, 'baton', ...(unit.launcher ?? []), unit.program, ...unit.args],
    {
      cwd: '/',
      // Members inherit nothing: our own environment holds the NATS password.
      env: { PATH: process.env.PATH, ...unit.env },
      detached: true,
      stdio: ['pipe', log, log],
    },
  );
  closeSync(log);
  await once(child, 'spawn');
  child.unref();
  // A shell that was killed meanwhile shows at the gate, as a member that exited.
  child.stdin?.on('error', () => {});
  try {
    const instance = identify(child.pid ?? 0);
    if (!instance) throw new BatonError('MemberExited', `${unit.program} could not be started`);
    remember(instance);
    child.stdin?.write('\n');
  } finally {
    child.stdin?.end();
  }
}

/** Runs each member as a plain process, in a session of its own. */
export const processRunner: Runner = {
  start,
  isRunning: isAlive,
  signal: signalProcess,
  async awaitExit(instance, graceMs) {
    const result = await awaitExit(instance, graceMs);
    // Only right after our own kill is it certain that no other process has been given the group's id.
    if (result.killed) killGroup(instance.pid);
    return result;
  },
};
