import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { sleep } from '../../../shared/system/time.ts';

/** A program in the foreground, which only the test starts, stops and kills. */
export class Daemon {
  /** How it ended, each time that the test did not end it. */
  deaths = [];
  #child;

  constructor(command, env, log) {
    Object.assign(this, { command, env, log });
  }

  get pid() {
    return this.#child?.pid;
  }

  start() {
    if (this.#child) return;
    mkdirSync(dirname(this.log), { recursive: true });
    const log = openSync(this.log, 'a');
    const [program, ...args] = this.command;
    const child = spawn(program, args, { env: { ...process.env, ...this.env }, stdio: ['ignore', log, log] });
    closeSync(log);
    this.#child = child.on('exit', (code, signal) => {
      if (this.#child !== child) return;
      this.#child = undefined;
      this.deaths.push(signal ?? code);
    });
  }

  async kill() {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  /** Kills it, and starts it again after `meanwhile`. */
  async crash(meanwhile = () => {}) {
    this.#signal(0);
    await this.kill();
    await meanwhile();
    this.start();
  }

  async freeze(meanwhile) {
    this.#signal('SIGSTOP');
    await meanwhile();
    this.#signal('SIGCONT');
  }

  /** Either of the two, by its signal's name. */
  suffer(signal, ms) {
    return signal === 'SIGKILL' ? this.crash(() => sleep(ms)) : this.freeze(() => sleep(ms));
  }

  #signal(signal) {
    if (!this.#child?.kill(signal)) throw new Error(`${this.command.join(' ')} is not running`);
  }
}
