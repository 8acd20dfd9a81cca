// With --local, the command line stands in for the scheduler, and reaches the host's services on their Unix sockets.
import type { Phase } from '../../shared/contract/event.ts';
import type { Report } from '../../shared/contract/report.ts';
import { idTaken } from '../../shared/contract/request-identity.ts';
import { namingBounds } from '../../shared/host/bounds.ts';
import type { HostConfig } from '../../shared/host/config.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { callLocally } from '../../shared/host/local-calls.ts';
import { hostName } from '../../shared/host/name.ts';
import { findRecord } from '../../shared/host/record.ts';
import { failureOf } from '../../shared/system/errors.ts';
import { drive, type Surroundings } from './operations/drive.ts';
import type { Roll, RollAt } from './operations/state.ts';

/** Runs one operation to its report. Nothing is stored: if this process dies, the host ends the roll by itself. */
export async function runLocally(
  { layout, config }: { layout: Layout; config: HostConfig },
  order: Pick<Roll, 'cluster' | 'operation' | 'digest'>,
  show: (event: { phase: Phase; reason?: string }) => void,
): Promise<Report> {
  const { id } = order.operation;
  const { roll: underWay, recentRolls = [] } = findRecord(layout, order.cluster) ?? {};
  const owner = underWay?.id === id ? underWay : recentRolls.find((each) => each.id === id)?.ending;
  if (owner && owner.findings.requestDigest !== order.digest) throw idTaken(id);

  const here = hostName(layout, config);
  const around: Surroundings = {
    bounds: config.bounds,
    save: async () => {},
    async send(roll, { host = roll.host, service, verb, input, ...limits }, _signal, onNote) {
      if (host !== here)
        return {
          ok: false,
          failure: { code: 'Unreachable', message: `--local does not reach host ${host}` },
        };
      // Of a cluster with several hosts, only this replica rolls.
      const sent = verb === 'claim' ? { ...Object(input), forReplica: true } : input;
      return namingBounds(service, limits, () =>
        callLocally(layout, [service, verb as never], sent as never, { ...limits, onNote }),
      ).then(
        (output) => ({ ok: true, output }),
        (error) => ({ ok: false, failure: failureOf(error) }),
      );
    },
    async publish(phase, reason) {
      if (phase !== 'done') show({ phase, reason });
    },
  };
  const queued: Roll = {
    ...order,
    host: here,
    position: { step: 'queued' },
    findings: {},
  };
  // Only a queue can send an operation back to wait.
  const ended = (await drive(around, queued, new AbortController().signal)) as RollAt<'done'>;
  return ended.position.report;
}
