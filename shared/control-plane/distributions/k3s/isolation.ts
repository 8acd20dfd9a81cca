import { readdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { SlotName } from '../../../contract/fields.ts';
import { discard } from '../../../host/removal.ts';
import { makePrivateDir } from '../../../system/files.ts';
import type { Unit } from '../../../system/runner/runner.ts';
import type { Slot } from '../../members/slot.ts';

/** The `k3s` lease is held by a bare hostname, so with one hostname both slots would lead. */
export function hostnameOf(cluster: string, slot: SlotName): string {
  return `baton-${cluster.slice(0, 50)}-${slot}`;
}

const enter = `set -e
hostname "$1"
mount -n --rbind /etc "$2"
mount -n --bind "$3" /etc
shift 3
exec "$@"`;

/** An /etc with all of the host's, which is mounted at `hosts`, except `rancher`. That need not exist on the host. */
function makeEtc(etc: string, hosts: string): void {
  makePrivateDir(join(etc, 'rancher'));
  makePrivateDir(hosts);
  for (const entry of readdirSync(etc, { withFileTypes: true }))
    if (entry.isSymbolicLink()) discard(join(etc, entry.name));
  const own = readdirSync(etc);
  for (const entry of readdirSync('/etc', { withFileTypes: true })) {
    if (own.includes(entry.name)) continue;
    // A relative link, as resolv.conf often is, must still start from /etc.
    symlinkSync(
      entry.isSymbolicLink() ? readlinkSync(join('/etc', entry.name)) : join(hosts, entry.name),
      join(etc, entry.name),
    );
  }
}

/** Gives a slot a hostname, a home and an /etc/rancher of its own, since k3s reads and writes all three. */
export function isolate(slot: Slot): Pick<Unit, 'launcher' | 'env'> {
  const [etc, hosts, home] = [slot.file('etc'), slot.file('host-etc'), slot.file('home')];
  makeEtc(etc, hosts);
  makePrivateDir(home);
  const root = process.getuid?.() === 0;
  return {
    env: { HOME: home },
    launcher: [
      ...['unshare', ...(root ? [] : ['--user', '--map-current-user', '--keep-caps']), '--uts', '--mount'],
      ...['/bin/sh', '-c', enter, 'baton', hostnameOf(slot.record.name, slot.name), hosts, etc],
      ...(root ? [] : ['setpriv', '--inh-caps=-all', '--ambient-caps=-all', '--']),
    ],
  };
}
