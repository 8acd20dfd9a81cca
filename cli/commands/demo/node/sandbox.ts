// The demo with a node runs itself again in namespaces of its own, and writes only to memory there. When the first
// process of those namespaces ends, the kernel takes away every process, mount, file, interface and firewall rule.

import { randomBytes } from 'node:crypto';
import { execa } from 'execa';
import { readIfPresent } from '../../../../shared/system/files.ts';
import { entryPoint } from '../../../../shared/system/own-package.ts';
import { shellWord } from '../../../../shared/system/shell.ts';
import { untilAborted } from '../../../../shared/system/time.ts';
import { progress } from '../../../terminal/output.ts';
import type { Choices } from '../programs.ts';
import { type Cgroup, makeCgroup, planCgroups, removeCgroups } from './cgroups.ts';
import { hasCgroupV1, hiddenDirs } from './requirements.ts';

/** The sandbox's network is joined to no other, so these addresses cannot clash with the machine's. */
export const nodeAddress = '172.30.0.1';
export const ranges = { podCidr: '10.244.0.0/16', serviceCidr: '10.96.0.0/16' };

/** This file exists only on the sandbox's own /run, so no flag or variable can start a kubelet on the machine itself. */
const choicesFile = '/run/baton-demo-choices.json';

/** A kubelet sets these for the whole machine, unless it reads that they have these values already. */
const kubeletSettings = {
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'kernel/keys/root_maxkeys': 1_000_000,
  'kernel/keys/root_maxbytes': 25_000_000,
};

function setUp(cgroups: Cgroup[], choices: Choices): string[] {
  return [
    ...hiddenDirs.map((dir) => `mount -t tmpfs -o mode=755 tmpfs ${dir}`),
    'mkdir -m 1777 /run/tmp',
    // kube-proxy's pod mounts /lib/modules, and containerd would create it on a machine that has none.
    'mkdir /run/lib /run/lib-work',
    '[ -e /lib/modules ] || mount -t overlay -o lowerdir=/lib,upperdir=/run/lib,workdir=/run/lib-work overlay /lib',
    `printf %s ${shellWord(JSON.stringify(choices))} >${choicesFile}`,

    'mount -t sysfs -o ro sysfs /sys',
    'mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup',
    // Mounted anew, each hierarchy has the sandbox's own cgroup as its root.
    ...cgroups.map(
      ({ mount: { type, options, at } }) => `mount -t ${type} -o X-mount.mkdir,${options} ${type} ${at}`,
    ),
    // With v2, that root must hold no process if the containers below it are to have controllers.
    ...(hasCgroupV1() ? [] : ['mkdir /sys/fs/cgroup/demo', 'echo $$ >/sys/fs/cgroup/demo/cgroup.procs']),

    ...['kernel', 'vm', 'fs'].map((dir) => `mount --bind -o ro /proc/sys/${dir} /proc/sys/${dir}`),
    ...Object.entries(kubeletSettings).map(
      ([name, value], index) =>
        `echo ${value} >/run/setting-${index}; mount --bind /run/setting-${index} /proc/sys/${name}`,
    ),

    'ip link add eth0 type veth peer name nowhere',
    ...['lo', 'eth0', 'nowhere'].map((device) => `ip link set ${device} up`),
    `ip address add ${nodeAddress}/24 dev eth0`,
    // A packet needs a route before kube-proxy's rules can send it to a pod.
    `ip route add ${ranges.serviceCidr} dev eth0`,
  ];
}

/**
 * The shell stays as the first process, because Node would not reap the orphans. It ends when the demo does, or when its
 * standard input closes, so the sandbox goes even if the process outside is killed.
 */
const supervise = [
  'exec 3<&0',
  '"$@" 3<&- & demo=$!',
  '{ read -r _ <&3 || kill -KILL $demo; } &',
  'wait $demo 2>/dev/null',
];

/** What was chosen outside, if this process is the one in the sandbox. */
export function choicesInSandbox(): Choices | undefined {
  const text = readIfPresent(choicesFile);
  return text ? JSON.parse(text) : undefined;
}

/** Runs this command again in a sandbox, and returns its exit code once nothing of the sandbox is left. */
export async function runInSandbox(choices: Choices, signal: AbortSignal): Promise<number> {
  const cgroups = planCgroups(`baton-demo-${randomBytes(4).toString('hex')}`);
  const enter = [
    ...cgroups.map(({ dir }) => `echo $$ >${shellWord(dir)}/cgroup.procs`),
    'exec unshare --cgroup "$@"',
  ];
  const shell = (lines: string[]): string[] => ['sh', '-ec', lines.join('\n'), 'sandbox'];
  const namespaces = ['--pid', '--mount', '--mount-proc', '--net', '--ipc', '--uts'];
  const command = [...entryPoint('baton'), ...process.argv.slice(2)];
  try {
    cgroups.forEach(makeCgroup);
    const sandbox = execa(
      'unshare',
      [
        '--fork',
        '--kill-child',
        ...namespaces,
        ...shell(enter),
        ...shell([...setUp(cgroups, choices), ...supervise]),
        ...command,
      ],
      // It is detached so that Ctrl-C reaches this process alone.
      { env: { TMPDIR: '/run/tmp' }, stdio: ['pipe', 'inherit', 'inherit'], detached: true, reject: false },
    );
    void untilAborted(signal).then(() => sandbox.stdin.end());
    const { exitCode } = await sandbox;
    signal.throwIfAborted();
    return exitCode ?? 1;
  } finally {
    progress('Cleaning up');
    await removeCgroups(cgroups);
  }
}
