import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { BatonError, messageOf } from '../../../../shared/system/errors.ts';
import { lastingProblem } from '../../../../shared/system/time.ts';
import { hasCgroupV1 } from './requirements.ts';

/** A cgroup of the demo's own, and how its hierarchy is mounted. */
export interface Cgroup {
  dir: string;
  mount: { type: string; options: string; at: string };
}

const top = '/sys/fs/cgroup';
const removalBoundMs = 10_000;

const linesOf = (path: string): string[] => readFileSync(path, 'utf8').trim().split('\n');

/** Says where cgroups of that name belong. With v1, they go below this process's own, and so keep its limits. */
export function planCgroups(name: string): Cgroup[] {
  // With v2, a cgroup that holds processes, as this process's does, hands no controller to its children.
  if (!hasCgroupV1()) return [{ dir: join(top, name), mount: { type: 'cgroup2', options: 'rw', at: top } }];
  const own = linesOf('/proc/self/cgroup').map((line) => /^\d+:([^:,]*)[^:]*:(.*)$/.exec(line) ?? []);
  return linesOf('/proc/self/mountinfo').flatMap((line) => {
    const [, root = '', at = '', type = '', options = ''] =
      /^(?:\S+ ){3}(\S+) (\/sys\/fs\/cgroup\/\S+) .* - (cgroup2?) \S+ (\S+)$/.exec(line) ?? [];
    const controllers = type === 'cgroup2' ? [''] : options.split(',');
    const path = own.find(([, controller = '']) => controllers.includes(controller))?.[2];
    return at && path ? [{ dir: join(at, relative(root, path), name), mount: { type, options, at } }] : [];
  });
}

export function makeCgroup({ dir }: Cgroup): void {
  try {
    mkdirSync(dir);
  } catch (cause) {
    throw new BatonError(
      'NotAllowed',
      `--node needs to make cgroups, as root can outside a container: ${messageOf(cause)}`,
      { cause },
    );
  }
  // A new cpuset of v1 takes no process until it has CPUs and memory.
  if (existsSync(join(dir, 'cpuset.effective_cpus')))
    for (const file of ['cpuset.cpus', 'cpuset.mems'])
      writeFileSync(join(dir, file), readFileSync(join(dir, '..', file)));
}

function removeTree(dir: string): void {
  if (!existsSync(dir)) return;
  for (const entry of readdirSync(dir, { withFileTypes: true }))
    if (entry.isDirectory()) removeTree(join(dir, entry.name));
  rmdirSync(dir);
}

/** A cgroup is busy until its last process has gone, so this also waits for all that ran in them. */
export async function removeCgroups(cgroups: Cgroup[]): Promise<void> {
  const problem = await lastingProblem(async () => {
    for (const { dir } of cgroups) removeTree(dir);
    return undefined;
  }, removalBoundMs);
  if (problem) throw new BatonError('Timeout', `the demo could not remove its cgroups: ${problem}`);
}
