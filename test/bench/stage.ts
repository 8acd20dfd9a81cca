// Setting a measurement up, and taking it down again whatever happens.
import { setMaxListeners } from 'node:events';
import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { newestTested } from '../../shared/contract/support.ts';
import { Installation } from '../support/installation.ts';

export const cluster = 'bench';

const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interruption.abort());
export const stopped = interruption.signal;

/** Aborts when the user stops the run, or when the current group's time is up. */
export let interrupted = stopped;

export function limitTo(endsAt) {
  const limit = new AbortController();
  setTimeout(() => limit.abort(new Error('the time is up: see --minutes')), endsAt - Date.now());
  stopped.addEventListener('abort', () => limit.abort(stopped.reason));
  interrupted = limit.signal;
}

// For every signal, of which some hundred rolls or watches may wait on one.
setMaxListeners(0);

class Stage {
  #endings = [];
  #runner;

  constructor(runner) {
    this.#runner = runner;
  }

  defer(ending) {
    this.#endings.unshift(ending);
  }

  async clear() {
    for (const ending of this.#endings.splice(0)) await (async () => ending())().catch(console.error);
  }

  directory() {
    const dir = mkdtempSync(join(tmpdir(), 'baton-bench-'));
    this.defer(() => rmSync(dir, { recursive: true, force: true }));
    return dir;
  }

  /** PSS divides a program's pages among all who run it. With a copy each, no side pays for the other. */
  ownNode() {
    const node = join(this.directory(), 'node');
    copyFileSync(process.execPath, node);
    return node;
  }

  spawn(program, args, options) {
    const child = execa(program, args, { reject: false, stdio: 'ignore', detached: true, ...options });
    if (!child.pid) throw new Error(`${program} did not start: is it installed?`);
    this.defer(async () => {
      child.kill('SIGKILL');
      await child;
    });
    return { pid: child.pid };
  }

  /** An installation, with one cluster if there is a `spec`. */
  async baton(spec, { node = process.execPath, config = {}, upFlags = ['--no-restart'] } = {}) {
    const baton = Object.assign(new Installation(), { node, upFlags, runner: this.#runner });
    baton.configure(config);
    this.defer(() => baton.destroy());
    if (this.#runner === 'systemd')
      await baton.json('host', 'install', '--runner', 'systemd', '--account', 'root');
    await baton.up();
    if (spec) await baton.apply({ name: cluster, version: newestTested, ...spec });
    return baton;
  }
}

/** Only a test host may ask for the runner `systemd`, since that installs units. */
export async function staged(work, runner = 'process') {
  interrupted.throwIfAborted();
  const stage = new Stage(runner);
  try {
    return await work(stage);
  } finally {
    await stage.clear();
  }
}
