import { accessSync, constants, existsSync, statfsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { execa } from 'execa';
import { listIfPresent } from '../../system/files.ts';
import { availableMemory, slotBytes } from '../../system/memory.ts';
import { bindProblem } from '../../system/ports.ts';
import { isProgram, onPath } from '../../tools/paths.ts';
import type { Layout } from '../layout.ts';
import { suspension } from '../observe/liveness.ts';
import { findProcess } from '../processes.ts';
import { liveRecords, recordedClusters, slotOf } from '../record.ts';
import { RelayClient } from '../relay/client.ts';
import { gigabytes, ok, problem, type Verdict, warning } from './finding.ts';

const helpers = ['flock', 'setpriv', 'unshare', 'mkfifo', 'tar'];
const lowDiskBytes = 2 * 2 ** 30;

/** The directory, or the one in which it would be made. */
const nearest = (path: string): string => (existsSync(path) ? path : nearest(dirname(path)));

export function programs(layout: Layout): Verdict {
  const absent = helpers.filter((name) => !onPath(name, process.env));
  if (absent.length > 0)
    return problem(`not on PATH: ${absent.join(', ')}`, 'install util-linux, coreutils and tar');
  const needed = liveRecords(layout).flatMap((record) =>
    Object.values({ ...record.shared.programs, ...slotOf(record).programs }),
  );
  const gone = needed.find(({ path }) => !isProgram(path));
  return gone
    ? problem(
        `${gone.path} is gone, so its member could not start again`,
        'put it back, with `baton tools install` if it was in the cache',
      )
    : ok(`the system's helpers and the clusters' ${needed.length} programs are there`);
}

export async function ports(layout: Layout): Promise<Verdict> {
  const clusters = liveRecords(layout);
  const relay = findProcess(layout, 'relay');
  const stopped = relay && suspension('the relay', relay);
  if (stopped) return problem(stopped, 'front-agent replaces it: see that front-agent runs');
  const relayed = relay ? await new RelayClient(layout.relaySocket).send('list', {}) : [];
  for (const { name, front } of clusters) {
    if (relayed.some(({ route, failure }) => route === name && !failure)) continue;
    const code = await bindProblem(front.port, front.bindAddress);
    if (code)
      return problem(
        `the front of ${name} cannot listen on ${front.bindAddress}:${front.port} (${code})`,
        'free the port, or apply a file that names another port or bindAddress with --repair',
      );
  }
  return ok(`each front has its port, or can have it (${clusters.length} on this host)`);
}

export function permissions(layout: Layout): Verdict {
  try {
    accessSync(nearest(layout.root), constants.W_OK | constants.X_OK);
  } catch {
    return problem(
      `this user cannot write to ${nearest(layout.root)}`,
      'run Baton as its owner, or set BATON_STATE_DIR',
    );
  }
  const keyDirs = [
    layout.path('nats'),
    layout.path('nats-login'),
    ...recordedClusters(layout).map((name) => layout.cluster(name, 'pki')),
  ];
  const open = keyDirs.find((dir) => listIfPresent(dir).length > 0 && statSync(dir).mode & 0o077);
  return open
    ? problem(`other users can enter ${open}, which holds keys`, `run \`chmod 700 ${open}\``)
    : ok(`${layout.root} is writable, and its keys are private`);
}

export function disk(layout: Layout): Verdict {
  const { bavail, bsize } = statfsSync(nearest(layout.root));
  const found = `${gigabytes(bavail * bsize)} free for ${layout.root}`;
  return bavail * bsize >= lowDiskBytes
    ? ok(found)
    : warning(found, 'make room for a backup, for instance by removing old ones from clusters/*/backups');
}

export function memory(): Verdict {
  const available = availableMemory();
  const found = `${gigabytes(available)} available, and a second slot needs about ${gigabytes(slotBytes)}`;
  return available >= slotBytes ? ok(found) : problem(found, 'free or add memory before the next roll');
}

export async function namespaces(layout: Layout): Promise<Verdict> {
  const user = process.getuid?.() === 0 ? [] : ['--user', '--map-current-user'];
  const { failed, stderr } = await execa('unshare', [...user, '--uts', '--mount', 'true'], { reject: false });
  if (!failed) return ok('this user can make the namespaces that k3s needs');
  const level = liveRecords(layout).some((record) => slotOf(record).spec.distribution === 'k3s')
    ? problem
    : warning;
  return level(
    `this user cannot make namespaces (${stderr}), which k3s needs`,
    'allow user namespaces (user.max_user_namespaces, AppArmor), or run as root',
  );
}
