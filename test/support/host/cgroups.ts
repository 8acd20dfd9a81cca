import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';

const linesOf = (path) => readFileSync(path, 'utf8').trim().split('\n');

/** This process's cgroup in each mounted hierarchy. A host goes below them, and so keeps their limits. */
export function ownCgroups() {
  const mounts = linesOf('/proc/self/mountinfo').map((line) => {
    const [[, , , root, dir], [type, , options]] = line.split(' - ').map((half) => half.split(' '));
    return { root, dir, type, options: options.split(',') };
  });
  return linesOf('/proc/self/cgroup').flatMap((line) => {
    const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line);
    const mount = mounts.find(({ dir, type, options }) => {
      if (!dir.startsWith('/sys/fs/cgroup')) return false;
      return controllers
        ? type === 'cgroup' && options.includes(controllers.split(',')[0])
        : type === 'cgroup2';
    });
    return mount ? [{ controllers, dir: join(mount.dir, relative(mount.root, path)) }] : [];
  });
}
