import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { expect } from 'vitest';
import { eventually } from '../support/cluster.ts';
import { ownCgroups } from '../support/host/cgroups.ts';
import { TestHost } from '../support/host/host.ts';
import { HostedInstallation } from '../support/host/installation.ts';

export const freezerDir = () => ownCgroups().find(({ controllers }) => controllers === 'freezer')?.dir;

const ip = (host, ...commands) => host.run('ip', ['-batch', '-'], { input: `${commands.join('\n')}\n` });

/** The host that has the bridge, into which the others are plugged. */
export async function startHub(address) {
  const hub = await TestHost.start('hub');
  // A bridge without a hardware address of its own takes a port's, which would change with each cut.
  await ip(
    hub,
    'link add switch address 02:00:00:00:00:01 type bridge',
    `address add ${address}/24 dev switch`,
    'link set switch up',
  );
  return hub;
}

/** A host on the hub's bridge with its installation, and what can befall it. */
export class Machine {
  #hub;
  #cable;
  #freezer;
  /** The processes that keep the host's namespaces. */
  #keepers;

  constructor(hub, host, name, address) {
    Object.assign(this, { host, name, address, baton: new HostedInstallation(host) });
    this.#hub = hub;
    this.#cable = `cable-${name}`;
    this.#freezer = join(freezerDir(), basename(host.dir));
    this.#keepers = this.#pids();
  }

  #pids() {
    return readFileSync(join(this.#freezer, 'cgroup.procs'), 'utf8').split('\n').filter(Boolean).map(Number);
  }

  async plugIn() {
    // The hub's end of the cable needs no address, so it loses the one that `link` gives it.
    await this.#hub.link('198.19.0.1', this.host, this.address, this.#cable);
    await ip(this.#hub, `address flush dev ${this.#cable}`, `link set ${this.#cable} master switch`);
  }

  /** Runs a program in the host's network alone, where no fault of the host reaches it. */
  inNetwork(program, args, options) {
    return execa('nsenter', [`--net=/proc/${this.#keepers[0]}/ns/net`, '--', program, ...args], options);
  }

  async freeze() {
    const state = join(this.#freezer, 'freezer.state');
    writeFileSync(state, 'FROZEN');
    await eventually(() => expect(readFileSync(state, 'utf8')).toBe('FROZEN\n'));
  }

  thaw() {
    writeFileSync(join(this.#freezer, 'freezer.state'), 'THAWED');
  }

  /** The host is frozen first, so that no process sees another die, and no pid changes hands meanwhile. */
  async kill() {
    const living = () => this.#pids().filter((pid) => !this.#keepers.includes(pid));
    await this.freeze();
    for (const pid of living()) process.kill(pid, 'SIGKILL');
    this.thaw();
    await eventually(() => expect(living()).toEqual([]));
  }

  /** The cable stays up, since a host whose cable has no carrier would also lose sight of its own address. */
  cut() {
    return ip(this.#hub, `link set ${this.#cable} nomaster`);
  }

  mend() {
    return ip(this.#hub, `link set ${this.#cable} master switch`);
  }

  async destroy() {
    this.thaw();
    await this.host.destroy();
    await this.baton.destroy();
  }
}
