import { once } from 'node:events';
import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { ownCgroups } from './cgroups.ts';

const keep = fileURLToPath(new URL('keep.sh', import.meta.url));
const joinCgroups =
  'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"';

/**
 * A host inside this machine, with its own cgroups, processes, name and network, and its own /etc,
 * /run, /var/lib and /var/log. It shares all other files. Its network leads nowhere until `link`.
 */
export class TestHost {
  /** For files that both the test and the host see. It goes with the host. */
  dir = mkdtempSync(join(tmpdir(), 'baton-host-'));
  cgroups = ownCgroups().map(({ dir }) => join(dir, basename(this.dir)));
  #daemons = [];
  #keeper;
  #pid;

  static async start(name) {
    const host = new TestHost();
    // Detached, so that Ctrl-C does not end it before it has cleaned up.
    const keeper = execa('bash', [keep, host.dir, name, ...host.cgroups], { detached: true, reject: false });
    const [ready] = await Promise.race([once(keeper.stdout, 'data'), keeper.then(() => [])]);
    if (!ready) throw new Error(`the test host ${name} did not start: ${(await keeper).stderr}`);
    host.#keeper = keeper;
    host.#pid = Number(ready);
    return host;
  }

  #namespace(name) {
    // Once the keeper has gone, the pid may be another process's.
    if (this.#keeper.exitCode !== null || this.#keeper.signalCode) throw new Error('the test host has gone');
    return `/proc/${this.#pid}/ns/${name}`;
  }

  /** Runs a program in the host, with execa's options. A signal to the result does not reach the program. */
  run(program, args = [], options = {}) {
    const namespaces = [
      ...['net', 'uts', 'ipc', 'cgroup'].map((name) => `--${name}=${this.#namespace(name)}`),
      `--mount=${this.#namespace('mnt')}`,
      `--pid=${this.#namespace('pid_for_children')}`,
    ];
    const command = ['nsenter', ...namespaces, '--', program, ...args];
    return execa('sh', ['-c', joinCgroups, 'sh', ...this.cgroups, '--', ...command], options);
  }

  /** Writes a file where only the host sees it, such as under /etc. */
  write(path, text) {
    return this.run('sh', ['-c', 'mkdir -p "$(dirname "$0")" && cat >"$0"', path], { input: text });
  }

  /** Starts a program that runs for as long as the host does. */
  daemon(name, program, args = [], options = {}) {
    const log = join(this.dir, `${name}.log`);
    const logged = ['-c', 'exec "$@" >"$0" 2>&1', log, program, ...args];
    const ended = this.run('sh', logged, { stdio: 'ignore', reject: false, ...options });
    this.#daemons.push({ name, log, ended });
  }

  /** The end of each daemon's log, to explain a failure. */
  logs(lines = 40) {
    const tail = (log) => readFileSync(log, 'utf8').split('\n').slice(-lines).join('\n');
    return this.#daemons.map(({ name, log }) => `--- ${name}\n${tail(log)}`).join('\n');
  }

  /** Joins two hosts by a cable, with an address of one /24 at each end. Neither end is ever in the machine's network. */
  async link(address, other, otherAddress, device = 'eth0') {
    const peer = ['peer', 'name', device, 'netns', String(other.#pid)];
    // In the network namespace alone, where the other host's pid still means something.
    await execa('nsenter', [
      `--net=${this.#namespace('net')}`,
      'ip',
      'link',
      'add',
      device,
      'type',
      'veth',
      ...peer,
    ]);
    for (const [host, own] of [
      [this, address],
      [other, otherAddress],
    ]) {
      await host.run('ip', ['address', 'add', `${own}/24`, 'dev', device]);
      await host.run('ip', ['link', 'set', device, 'up']);
    }
  }

  /** Kills all that runs in the host, and removes its cgroups and its directory. */
  async destroy() {
    this.#keeper.stdin.end();
    const { failed, stderr } = await this.#keeper;
    await Promise.all(this.#daemons.map(({ ended }) => ended));
    if (failed) throw new Error(`a test host did not end cleanly: ${stderr}`);
  }
}
