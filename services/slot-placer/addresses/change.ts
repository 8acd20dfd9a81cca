// A roll's part in a change of the front's port or addresses. front-agent opens and closes the ports, as the record says.
import { isDeepStrictEqual } from 'node:util';
import { withBound } from '../../../shared/host/bounds.ts';
import { advertisedOf, type ClusterRecord, frontsOf, type HostRoll } from '../../../shared/host/record.ts';
import { nameOf } from '../../../shared/host/relay/binding.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { lastingProblem } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { pointKubeconfig, stopOutdatedExtras } from './dependants.ts';
import { wantedFront } from './wanted.ts';

/** Notes the new front as the roll begins to place, if the roll changes the front. */
export function noteFronts(roll: HostRoll, record: ClusterRecord): void {
  if (!roll.target) return;
  const to = wantedFront(record, roll.target.spec, roll.target.rollback);
  if (isDeepStrictEqual(to, record.front)) return;
  roll.fronts = { from: record.front, to };
  roll.findings.advertised = advertisedOf({ front: to });
}

const holdPorts = ({ host, name, record }: Cluster): Promise<void> =>
  host.ledger.holdFronts(
    name,
    frontsOf(record).map(({ port }) => port),
  );

/** Waits until the relay listens for the roll's new front. Until the commit, that leads to the old slot. */
export async function openNewFront(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const { host, name, roll } = cluster;
  if (!roll.fronts) return;
  await holdPorts(cluster);
  const wanted = nameOf({ address: roll.fronts.to.bindAddress, port: roll.fronts.to.port });
  const look = async (): Promise<string | undefined> => {
    const found = (await host.relay.find(name))?.also?.find((each) => nameOf(each) === wanted);
    return found ? found.failure : 'the relay has not been told to';
  };
  const problem = await lastingProblem(look, host.config.bounds.switch, signal);
  if (problem)
    throw new BatonError(
      'FrontUnavailable',
      withBound(`the front of ${name} does not listen on ${wanted}: ${problem}`, 'switch'),
    );
}

/** At a roll's end, fits all that knows the front's address to the front that the cluster now has. It can be repeated. */
export async function settleFronts(cluster: Cluster): Promise<void> {
  const { fronts, findings, to } = cluster.roll;
  if (!fronts) return;
  const { persistedAt } = findings;
  const isKept = cluster.record.activeSlot === to;
  await holdPorts(cluster);
  if (!persistedAt) return;
  pointKubeconfig(cluster);
  // An extra was told of the new front if it started after the commit.
  await stopOutdatedExtras(
    cluster,
    isKept ? fronts.from : fronts.to,
    cluster.record.front,
    ({ startedAt = '' }) => startedAt < persistedAt === isKept,
  );
}

/** For a roll that is undone. After its commit, pods may have been sent to the new front, so that stays open. */
export function keptFrontWarnings({ name, roll: { fronts, findings } }: Cluster): string[] {
  if (!fronts || !findings.persistedAt) return [];
  const where = nameOf({ address: fronts.to.bindAddress, port: fronts.to.port });
  return [`the front still listens on ${where}, until \`baton finalize ${name}\``];
}

/** For the end of a finalize. The former fronts have been closed since its commit. */
export async function giveUpFormerFronts(cluster: Cluster): Promise<void> {
  await holdPorts(cluster);
  cluster.update((draft) => Object.assign(draft, { formerFronts: undefined }));
}
