import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until } from '../until.ts';
import { ownCgroups } from './cgroups.ts';
import { TestHost } from './host.ts';
import { notOnPath } from './requirements.ts';

const bootScript = fileURLToPath(new URL('boot.sh', import.meta.url));

export const missingForBoot = () => [
  ...notOnPath('systemctl', 'dbus-daemon', 'useradd'),
  ...(existsSync('/usr/share/pam-configs/systemd') ? [] : ['libpam-systemd']),
  ...(ownCgroups().some(({ controllers }) => controllers === '') ? [] : ['a mounted cgroup2']),
];

/** A test host that runs the real systemd, with logind and D-Bus. /etc, /var/lib and /usr/local outlast a reboot. */
export class BootedHost {
  #boots = 0;
  #limits = false;

  /** With `limits`, its systemd gets the controllers of memory and CPU, wherever the machine has them. */
  static async start(name, { limits = false } = {}) {
    const host = new BootedHost();
    host.#limits = limits;
    host.outer = await TestHost.start(name);
    host.dir = host.outer.dir;
    mkdirSync(host.home);
    await host.#boot();
    return host;
  }

  /** Root's working directory. */
  get home() {
    return join(this.dir, 'home');
  }

  async #boot() {
    const pidFile = join(this.dir, `boot-${++this.#boots}.pid`);
    // Its pid in the test host, written before /proc is mounted anew.
    const inner = 'read -r pid _ </proc/self/stat; echo $pid >"$0"; mount -t proc proc /proc; exec bash "$@"';
    const enter =
      'c=$(findmnt -nt cgroup2 -o TARGET | tail -1)/boot-$0; mkdir $c; echo $$ >$c/cgroup.procs; exec "$@"';
    const namespaces = ['unshare', '--pid', '--fork', '--mount', '--cgroup'];
    this.outer.daemon('boot', 'sh', [
      '-ec',
      enter,
      String(this.#boots),
      ...namespaces,
      'sh',
      '-ec',
      inner,
      pidFile,
      bootScript,
      ...(this.#limits ? ['limits'] : []),
    ]);
    await until(async () => {
      this.pid = /^(\d+)\n/.exec(readFileSync(pidFile, 'utf8'))[1];
      await this.run('systemctl', ['is-active', 'multi-user.target', '--quiet']);
      await this.run('loginctl', ['list-users']);
    });
  }

  /** A power cut: every process is killed, and /run is lost. */
  async reboot() {
    await this.outer.run('sh', ['-c', 'kill -KILL $0; while [ -e /proc/$0 ]; do sleep 0.1; done', this.pid]);
    await this.#boot();
  }

  run(program, args = [], options = {}) {
    return this.outer.run(
      'nsenter',
      ['--target', this.pid, '--mount', '--pid', '--cgroup', `--wdns=${this.home}`, program, ...args],
      options,
    );
  }

  destroy() {
    return this.outer.destroy();
  }
}
