import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BatonError } from '../../../../shared/system/errors.ts';
import { ownPackage } from '../../../../shared/system/own-package.ts';
import { isProgram, onPath } from '../../../../shared/tools/paths.ts';
import { toolSettings } from '../../../../shared/tools/settings.ts';

/** The programs that the machine must have, by the package that usually holds them. */
const packages = {
  containerd: ['containerd', 'ctr'],
  runc: ['runc'],
  iproute2: ['ip'],
  nftables: ['nft'],
  'util-linux': ['mount', 'unshare'],
  tar: ['tar'],
  coreutils: ['sleep'],
  'libc-bin': ['ldd'],
};
const plugins = ['host-local', 'loopback', 'ptp'];

/** The machine's own containerd, kubelet and Docker keep their sockets and data here, so the sandbox hides these. */
export const hiddenDirs = ['/run', '/var/lib', '/var/log'];

/** Where Debian, Red Hat or the plugins' makers have put the network plugins. */
export function pluginDir(): string | undefined {
  return ['/usr/lib/cni', '/usr/libexec/cni', '/opt/cni/bin'].find((dir) =>
    plugins.every((plugin) => isProgram(join(dir, plugin))),
  );
}

export const hasCgroupV1 = (): boolean => /[:,]memory[:,]/.test(readFileSync('/proc/self/cgroup', 'utf8'));

function checkControllers(): void {
  const file = '/sys/fs/cgroup/cgroup.subtree_control';
  const enabled = readFileSync(file, 'utf8').trim().split(' ');
  const off = ['cpu', 'memory', 'pids'].filter((name) => !enabled.includes(name)).map((name) => `+${name}`);
  // Turning them on would change the whole machine, so that is left to its owner.
  if (off.length > 0)
    throw new BatonError(
      'NotAllowed',
      `--node needs cgroup controllers that are off on this machine. Turn them on with: echo ${off.join(' ')} >${file}`,
    );
}

/** Refuses a Baton whose own programs the sandbox would hide. */
function checkVisible(): void {
  const { cacheDir, ownDirs } = toolSettings();
  for (const path of [process.execPath, ownPackage, cacheDir, ...ownDirs]) {
    const hidden = hiddenDirs.find((dir) => path.startsWith(`${dir}/`));
    if (hidden)
      throw new BatonError('NotAllowed', `--node hides ${hidden} from itself, so it cannot use ${path}`);
  }
}

/** Refuses a machine that cannot run the demo's node, and names all the programs that it lacks. */
export function checkMachine(): void {
  if (process.geteuid?.() !== 0)
    throw new BatonError('NotAllowed', '--node needs root, to run a kubelet and containers: use sudo');
  checkVisible();
  const missing = Object.entries(packages).flatMap(([name, programs]) =>
    programs.filter((program) => !onPath(program, process.env)).map((program) => `${program} (${name})`),
  );
  if (!pluginDir()) missing.push('the CNI plugins (containernetworking-plugins)');
  if (missing.length > 0)
    throw new BatonError(
      'ProgramUnavailable',
      `--node needs programs that this machine lacks. Install these from your distribution: ${missing.join(', ')}`,
    );
  if (!hasCgroupV1()) checkControllers();
}
