// Each cluster's wanted spec. `apply` writes a new generation, and so does a roll that has changed what serves.

import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { fileOf, type Operation, targetOf } from '../../../shared/contract/operation.ts';
import type { Report } from '../../../shared/contract/report.ts';
import { changeStaged } from '../fleet/staged.ts';
import { type Description, describeOn } from '../hosts/calls.ts';
import { changesBetween } from '../operations/changes.ts';
import type { Roll } from '../operations/state.ts';
import { queuedRolls, type Scheduler, type Wanted } from '../storage.ts';

/** The entry for a spec that serves. The generation rises unless that spec was already the wanted one. */
export function nowServing(known: Wanted | undefined, spec: ClusterSpec, isSame: boolean): Wanted {
  return {
    appliedBy: known?.appliedBy,
    generation: (known?.generation ?? 0) + Number(!isSame),
    spec,
    served: true,
  };
}

/** Whether the wanted spec is the one that the host describes. After `--local` has changed a cluster, it is not. */
export function matches(
  { spec, front, lineup }: Description,
  host: string,
  wanted: Wanted | undefined,
): boolean {
  try {
    return wanted !== undefined && changesBetween(spec, { ...front, host, lineup }, wanted.spec).length === 0;
  } catch {
    // A restore on another host changes even the fields that a file cannot.
    return false;
  }
}

/** Whether it chooses a spec without a file. A roll that only restarts the cluster leaves what is wanted as it is. */
function choosesSpec(operation: Operation): boolean {
  const { version, k3s } = targetOf(operation);
  return operation.kind === 'upgrade'
    ? Boolean(version ?? k3s)
    : !['link', 'delete', 'rotate', 'catchUp'].includes(operation.kind);
}

/**
 * A file that is still to be rolled out is the later wish, and keeps its generation. But a file from before a
 * rollback or a restore would bring back what has just been undone.
 */
function overrules({ operation: { kind } }: Roll, report: Report, { requestedAt = '' }: Operation): boolean {
  const { outcome, startedAt = '' } = report.legs?.at(-1) ?? report;
  return (
    ['rollback', 'restore', 'rebuild'].includes(kind) && outcome === 'succeeded' && requestedAt < startedAt
  );
}

/** Brings the wanted spec up to date with an operation that has ended. */
export async function noteEnd(scheduler: Scheduler, roll: Roll, report: Report): Promise<void> {
  const { cluster, host, operation } = roll;
  const succeeded = report.outcome === 'succeeded';
  // A file that still waits for its turn in a fleet roll would undo these.
  if (succeeded && ['delete', 'rollback', 'restore', 'recreate', 'rebuild'].includes(operation.kind))
    await changeStaged(scheduler, cluster, (known) => (known?.spec ? {} : undefined));
  const file = fileOf(operation);
  if (file) {
    await scheduler.wanted.change(cluster, (known) => {
      if (known?.generation !== file.generation) return undefined;
      const order = known.order?.operation.id === operation.id ? undefined : known.order;
      return { ...known, order, served: known.served || succeeded };
    });
    return;
  }
  const hasMoved = succeeded || report.persistedAt !== undefined || report.legs !== undefined;
  if (!hasMoved || !choosesSpec(operation)) return;

  const { value: known, revision } = await scheduler.wanted.get(cluster);
  const files = (await queuedRolls(scheduler, cluster)).map((each) => each.operation).filter(fileOf);
  if (known?.order) files.push(known.order.operation);
  if (!files.every((each) => overrules(roll, report, each))) return;
  // Only the host knows which version a rollback, a restore or a program's path has led to.
  const serving = await describeOn(scheduler, host, cluster).catch(() => undefined);
  // A spec without `hosts` stands for those that the cluster has, also where no file could name them.
  const next = serving
    ? nowServing(
        known,
        { ...serving.spec, hosts: undefined },
        files.length === 0 && matches(serving, host, known),
      )
    : known && files.length > 0 && { ...nowServing(known, known.spec, false), served: false };
  if (next && !(await scheduler.wanted.swap(cluster, revision, next))) await noteEnd(scheduler, roll, report);
}
