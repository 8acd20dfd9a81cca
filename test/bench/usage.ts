// What processes use, as the kernel counts it.
import { readdirSync, readFileSync } from 'node:fs';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { terminatorName } from '../../shared/host/terminator/client.ts';
import { readIfPresent } from '../../shared/system/files.ts';
import { sum } from './ratio.ts';

const threadsOf = ({ pid }) => readdirSync(`/proc/${pid}/task`).map((task) => `/proc/${pid}/task/${task}`);

/** In the kernel too. The scheduler counts nanoseconds, where `stat` has hundredths of a second. */
export function cpuMs(processes) {
  const ran = (thread) => Number(readIfPresent(`${thread}/schedstat`)?.split(' ')[0] ?? 0);
  return sum(processes.flatMap(threadsOf).map(ran)) / 1e6;
}

export function pssMegabytes(processes) {
  const pss = ({ pid }) => Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1]);
  return sum(processes.map(pss)) / 1024;
}

export const servicesAndRelay = (baton) => baton.processes(...serviceNames, 'relay');

export const frontOf = (baton, cluster) => baton.processes('relay', terminatorName(cluster));
