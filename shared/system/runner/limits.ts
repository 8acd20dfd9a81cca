// Limits on a member's CPU and memory, as systemd and Go are told of them.
import { existsSync } from 'node:fs';
import * as z from 'zod';
import { readIfPresent } from '../files.ts';
import { usesSystemManager } from '../systemd.ts';

export const limitsSchema = z.object({
  memoryBytes: z.number().optional(),
  milliCpus: z.number().optional(),
});
export type Limits = z.infer<typeof limitsSchema>;

/** A unit's properties. Those of an absent limit are left out. */
export function limitSettings({ memoryBytes, milliCpus }: Limits = {}): string[] {
  return [
    // With swap, a member above its limit would crawl instead of being restarted.
    ...(memoryBytes ? [`MemoryMax=${memoryBytes}`, 'MemorySwapMax=0'] : []),
    ...(milliCpus ? [`CPUQuota=${Math.ceil(milliCpus / 10)}%`] : []),
  ];
}

/** The properties that give a running unit these limits, and lift any other. */
export function changedSettings(wanted: Limits = {}): string[] {
  return [
    ...(wanted.memoryBytes ? [] : ['MemoryMax=infinity', 'MemorySwapMax=infinity']),
    ...(wanted.milliCpus ? [] : ['CPUQuota=']),
    ...limitSettings(wanted),
  ];
}

/** Go sizes its heap and its threads by the whole host. A fifth of the memory is left for the program's own pages. */
export function goVariables({ memoryBytes, milliCpus }: Limits = {}): Record<string, string> {
  return {
    ...(memoryBytes && { GOMEMLIMIT: `${Math.floor((memoryBytes * 0.8) / 2 ** 20)}MiB` }),
    ...(milliCpus && { GOMAXPROCS: String(Math.max(2, Math.ceil(milliCpus / 1000))) }),
  };
}

export const killedForMemory =
  'the kernel killed it for lack of memory: raise its limit under `resources` in the cluster file';

const ownCgroup = '$$(grep -m1 -e :memory: -e ^0: /proc/self/cgroup | cut -d: -f3)';
const killCounts = '/sys/fs/cgroup$$own/memory.events /sys/fs/cgroup/memory$$own/memory.oom_control';

/**
 * A killed program logs nothing, so its unit's last command does, while the cgroup still has the count of kills. The
 * first file is that of cgroups v2, and the second that of v1. systemd reads `$$` as `$`.
 */
export const killNotice = `ExecStopPost=-/bin/sh -c 'own=${ownCgroup}; grep -qs "^oom_kill [1-9]" ${killCounts} && echo "$$0"' 'Error: ${killedForMemory}'`;

/** Why this account's systemd cannot limit with a controller of cgroups, if it cannot. It would accept the limit all the same. */
export function missingController(name: 'memory' | 'cpu'): string | undefined {
  const lists = (dir: string): boolean =>
    readIfPresent(`/sys/fs/cgroup/${dir}cgroup.controllers`)?.split(/\s/).includes(name) ?? false;
  // With cgroups v1, systemd applies no CPUQuota unless it can also count the CPU's use.
  const inV1 = name === 'cpu' ? [name, 'cpuacct'] : [name];
  if (usesSystemManager())
    return lists('') || inV1.every((each) => existsSync(`/sys/fs/cgroup/${each}/tasks`))
      ? undefined
      : `its cgroups have no ${name} controller: enable that in the kernel, or in the container that it runs in`;
  const uid = process.getuid?.();
  return lists(`user.slice/user-${uid}.slice/user@${uid}.service/`)
    ? undefined
    : `its account has no ${name} controller: use cgroups v2, and set \`Delegate=cpu memory\` with \`systemctl edit user@${uid}\``;
}
