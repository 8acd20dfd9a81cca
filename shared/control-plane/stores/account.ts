import { chmodSync, chownSync, realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { askProgram } from '../../system/ask.ts';
import { BatonError } from '../../system/errors.ts';
import { isInside } from '../allowed.ts';
import type { Host } from '../host.ts';

export interface Account {
  uid: number;
  gid: number;
  /** Runs a program as the account. */
  launcher: string[];
}

type Ids = Omit<Account, 'launcher'>;

async function lookUp({ config }: Pick<Host, 'config'>): Promise<Ids> {
  const names = config.postgresUser ? [config.postgresUser] : ['postgres', 'nobody'];
  for (const name of names) {
    const { stdout } = await askProgram('getent', ['passwd', name]);
    const [uid, gid] = stdout.split(':').slice(2, 4).map(Number);
    if (uid && gid !== undefined) return { uid, gid };
  }
  throw new BatonError(
    'BadConfig',
    `Postgres does not run as root, and there is no account ${names.join(' or ')}: set postgresUser`,
  );
}

/** The directories above `dir` that the account may not pass through, from the top. */
function obstacles(dir: string, { uid, gid }: Ids): string[] {
  const found: string[] = [];
  for (let above = dirname(realpathSync(dir)); above !== '/'; above = dirname(above)) {
    const stats = statSync(above);
    const search = stats.uid === uid ? 0o100 : stats.gid === gid ? 0o010 : 0o001;
    if ((stats.mode & search) === 0) found.unshift(above);
  }
  return found;
}

// In a mount namespace: cover each obstacle ($2, $4) with an empty directory, and put the one thing
// below it that is needed ($1, $3) back at its own path.
const uncover = `set -e
exec 3<"$1" 4<"$3"
for top in "$2" "$4"; do [ -z "$top" ] || mount -n -t tmpfs -o mode=755,size=1m baton "$top"; done
restore() { (umask 022; mkdir -p "$2"); mount -n --no-canonicalize --bind "/proc/self/fd/$1" "$2"; }
[ -z "$2" ] || restore 3 "$1"
[ -z "$4" ] || restore 4 "$3"
exec 3<&- 4<&-
shift 4
exec "$@"`;

const namespace = ['unshare', '--mount', '--propagation', 'slave'];

/**
 * Postgres refuses to run as root. For root, this gives `home` to another account and says how to
 * become it. That account must reach `home` and the programs under `prefix`, though they may lie
 * below a private directory such as the state directory.
 */
export async function unprivileged(
  host: Pick<Host, 'config' | 'layout'>,
  home: string,
  prefix: string,
): Promise<Account | undefined> {
  if (process.getuid?.() !== 0) return undefined;
  const ids = await lookUp(host);
  chownSync(home, ids.uid, ids.gid);
  const drop = [
    'setpriv',
    `--reuid=${ids.uid}`,
    `--regid=${ids.gid}`,
    '--clear-groups',
    '--no-new-privs',
    '--',
  ];
  const [aboveHome, abovePrefix] = [obstacles(home, ids), obstacles(prefix, ids)];
  if (aboveHome.length + abovePrefix.length === 0) return { ...ids, launcher: drop };

  if (!(await askProgram('unshare', [...namespace.slice(1), 'true'])).failure) {
    const places = [realpathSync(home), aboveHome[0] ?? '', prefix, abovePrefix[0] ?? ''];
    return { ...ids, launcher: [...namespace, '/bin/sh', '-c', uncover, 'baton', ...places, ...drop] };
  }

  // Without namespaces, as in most containers, only Baton's own directories may be opened up.
  const blocked = [...aboveHome, ...abovePrefix];
  const foreign = blocked.find((dir) => !isInside(dir, host.layout.root));
  if (foreign)
    throw new BatonError(
      'BadConfig',
      `Postgres runs as uid ${ids.uid}, which cannot pass through ${foreign}: run \`chmod o+x ${foreign}\``,
    );
  for (const dir of blocked) chmodSync(dir, statSync(dir).mode | 0o011);
  return { ...ids, launcher: drop };
}
