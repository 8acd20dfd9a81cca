// Which front a roll leads to, and whether the host can give it.
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Front } from '../../../shared/contract/host.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { guessAddress, isGuessed } from '../../../shared/host/addresses.ts';
import { type ClusterRecord, slotOf } from '../../../shared/host/record.ts';
import { anyAddress, type Binding, covers, nameOf } from '../../../shared/host/relay/binding.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { bindProblem, countListeners } from '../../../shared/system/ports.ts';

/** A file that leaves out the port or an address keeps what an earlier file has named. */
export function withNamedAddresses(file: ClusterSpec, record: ClusterRecord): ClusterSpec {
  const { port, bindAddress } = slotOf(record).spec;
  const advertiseAddress = isGuessed(record) ? undefined : record.front.advertiseAddress;
  const named = Object.entries({ port, bindAddress, advertiseAddress }).filter(
    ([field, value]) => value && !Reflect.get(file, field),
  );
  return { ...file, ...Object.fromEntries(named) };
}

/** The front for a spec. What the spec leaves out comes from the present front, or in a rollback from the one before. */
export function wantedFront(record: ClusterRecord, spec: ClusterSpec, rollback = false): Front {
  const base = (rollback && record.previous?.front) || record.front;
  const { port = base.port, bindAddress = base.bindAddress } = spec;
  const guess =
    bindAddress === base.bindAddress && !rollback
      ? base.advertiseAddress
      : guessAddress(bindAddress, base.advertiseAddress);
  return { port, bindAddress, advertiseAddress: spec.advertiseAddress ?? guess };
}

/** `own` has the sockets that the relay has bound on that port for the same cluster. */
async function obstacleTo(wanted: Binding, own: Binding[]): Promise<string | undefined> {
  if (covers(own, wanted)) return bindProblem(0, wanted.address);
  if (wanted.address !== anyAddress || own.length === 0) return bindProblem(wanted.port, wanted.address);
  return countListeners(wanted.port) > own.length ? 'EADDRINUSE' : undefined;
}

const obstacles: Record<string, string> = {
  EADDRINUSE: 'the port is in use',
  EADDRNOTAVAIL: 'the host does not have that address',
  EACCES: 'the port is privileged',
};

/** Refuses a new port or bindAddress on which the relay could not listen. */
export async function requireListenable(
  host: Host,
  { name, front }: ClusterRecord,
  { bindAddress: address, port }: Front,
): Promise<void> {
  if (port === front.port && address === front.bindAddress) return;
  host.ledger.requireUnheld(name, port);
  const { sockets = [] } = (await host.relay.find(name)) ?? {};
  const obstacle = await obstacleTo(
    { address, port },
    sockets.filter((each) => each.port === port),
  );
  if (obstacle)
    throw new BatonError(
      'PortTaken',
      `cannot listen on ${nameOf({ address, port })}: ${obstacles[obstacle] ?? obstacle}`,
    );
}
