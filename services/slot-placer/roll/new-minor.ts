// Once clients have written through a new minor, an older server must not serve the store again.

import { minorsBetween } from '../../../shared/contract/version.ts';
import { coreMembers } from '../../../shared/control-plane/stack.ts';
import {
  actsAs,
  backendOf,
  type HostRoll,
  type MemberRecord,
  memberOf,
  type PinnedConfig,
  slotOf,
} from '../../../shared/host/record.ts';
import { switchLapseMs } from '../../../shared/host/relay/protocol.ts';
import { inspectSwitch } from '../../../shared/host/switch.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

/** Whether the new slot stores data in a form that the old one may not read. A slot that emulates the old minor does not. */
export function raisesMinor({ record, roll: { from, to } }: Cluster): boolean {
  return minorsBetween(actsAs(slotOf(record, from)), actsAs(slotOf(record, to))) > 0;
}

/** Whether a client may have reached the new slot. Throws if the relay does not answer, since then neither slot can be given up. */
async function frontHasMoved({ host, name, record, roll }: Cluster): Promise<boolean> {
  if (roll.findings.flippedAt) return true;
  return (await inspectSwitch(host, name, backendOf(record, roll.to))).hasBegun;
}

export function freeFront(cluster: Cluster): void {
  if (cluster.roll.undo) cluster.updateRoll((roll) => Object.assign(roll, { undo: undefined }));
}

/**
 * Whether no client has reached the committed slot, and none will. front-agent moves no front to a slot whose roll
 * has an `undo`, and a switch that it had already sent lapses, so the second answer holds until `freeFront`.
 */
export async function keepClientsOff(cluster: Cluster, undo: HostRoll['undo']): Promise<boolean> {
  if (await frontHasMoved(cluster)) return false;
  cluster.updateRoll((roll) => Object.assign(roll, { undo }));
  await sleep(switchLapseMs);
  return !(await frontHasMoved(cluster));
}

const controllersOf = (pinnedConfig: PinnedConfig): string[] =>
  coreMembers(pinnedConfig).flatMap(({ name, role }) => (role === 'controller' ? name : []));

/** The controllers of a slot that run the programs of the minor before. */
export function olderControllers(pinnedConfig: PinnedConfig): string[] {
  const { programs, spec } = pinnedConfig;
  return controllersOf(pinnedConfig).filter(
    (name) => programs[name] && programs[name].version !== spec.version,
  );
}

/** Gives the new slot's controllers the old slot's programs where `isOld` says so, and else their own. */
function choosePrograms(cluster: Cluster, isOld: (name: string, running?: MemberRecord) => boolean): void {
  const { from, to, target } = cluster.roll;
  cluster.update((draft) => {
    const slot = slotOf(draft, to);
    for (const name of controllersOf(slot)) {
      const member = memberOf(draft, name, to);
      const old =
        isOld(name, cluster.isServing(member) ? member : undefined) && slotOf(draft, from).programs[name];
      const program = old || target?.programs[name];
      if (program) slot.programs[name] = program;
    }
  });
}

const runsOld = ({ record, roll }: Cluster, name: string, running: MemberRecord | undefined): boolean =>
  running !== undefined && running.digest === slotOf(record, roll.from).programs[name]?.digest;

/** For the controllers that do not lead. Kubernetes lets a controller be one minor older than its server. */
export function tryOldControllers(cluster: Cluster): void {
  choosePrograms(cluster, (name, running) => !running || runsOld(cluster, name, running));
}

/** Keeps an old program only where it has helped, and says so for the report. */
export function keepOldControllers(cluster: Cluster, why: Failure | undefined): Failure | undefined {
  choosePrograms(cluster, (name, running) => runsOld(cluster, name, running));
  const { name, record, roll } = cluster;
  const slot = slotOf(record, roll.to);
  const older = olderControllers(slot);
  if (older.length === 0) return undefined;
  const { version } = slot.spec;
  return {
    code: 'VersionMismatch',
    message:
      `${why ? `${why.message}. ` : ''}The server stays at ${version}, since clients have written through it, and the cluster works with ` +
      `${older.join(' and ')} at ${slotOf(record, roll.from).spec.version}. Mend the cause, then run \`baton roll ${name}\``,
  };
}
