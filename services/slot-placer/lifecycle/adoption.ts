import { readFileSync } from 'node:fs';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { tryOut } from '../../../shared/control-plane/members/trial.ts';
import { bringUp, coreMembers } from '../../../shared/control-plane/stack.ts';
import { markIn, markKey } from '../../../shared/control-plane/stores/contents.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import type { Adoption } from '../../../shared/host/adoption.ts';
import { offerPath } from '../../../shared/host/adoption.ts';
import { hostName } from '../../../shared/host/name.ts';
import { awaitsItsPort } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { listIfPresent, replaceFile } from '../../../shared/system/files.ts';
import { canBind } from '../../../shared/system/ports.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { becomes } from '../../../shared/system/time.ts';

/** Takes the CAs and keys that `baton adopt` has collected. */
export function takeKeys(slot: Slot): void {
  const offered = (...segments: string[]): string =>
    offerPath(slot.host.layout, slot.record.name, 'pki', ...segments);
  for (const file of listIfPresent(offered()))
    replaceFile(slot.pki(file), readFileSync(offered(file), 'utf8'));
}

/** Another of the cluster's servers may be Baton's already. To mark the store anew would take it from that one. */
async function refuseAdoptedStore(slot: Slot): Promise<void> {
  const { layout, config } = slot.host;
  const { id, name, host } = markIn(await storeOf(slot.spec).read(slot));
  if (!host || id === slot.record.id || host === hostName(layout, config)) return;
  throw new BatonError(
    'CannotAdopt',
    `host ${host} has adopted this control plane as ${name}: connect this host to the same NATS, and run \`baton adopt ${name}\`. If that cluster is gone, delete the key ${markKey} from etcd`,
  );
}

/** Proves a slot beside the old control plane, on its store, and gives the front its port the moment that it lets go. */
async function takePort(slot: Slot, adoption: Adoption, { signal, note }: CallContext): Promise<void> {
  const { cluster, host } = slot;
  const { front } = slot.record;
  const moveTo = (stage: Adoption['stage']): void =>
    cluster.update((draft) => Object.assign(draft, { adoption: { ...adoption, stage } }));
  if (adoption.hasPeers) await refuseAdoptedStore(slot);
  const members = coreMembers(slot.config);
  await bringUp(
    slot,
    members.filter(({ role }) => role !== 'controller'),
    signal,
    note,
  );
  if (!awaitsItsPort(slot.record)) return;

  await tryOut(slot, members, signal);
  moveTo('proven');
  note('waiting for the old control plane to stop');
  const isFree = (): Promise<boolean> => canBind(front.port, front.bindAddress);
  await becomes(async () => (await isFree()) || !isAlive(adoption.by), host.config.bounds.wait, signal);
  if (!(await isFree())) {
    throw new BatonError(
      'PortTaken',
      `the old control plane still has port ${front.port}, and serves on: nothing was adopted`,
    );
  }
  moveTo('switched');
}

/** Returns the old controllers that still run after the wait. */
async function outwait(
  { host }: Slot,
  { processes }: Adoption,
  { signal, note }: CallContext,
): Promise<number[]> {
  const left = (): number[] => processes.filter(isAlive).map(({ pid }) => pid);
  note('waiting for the old controllers to stop');
  await becomes(() => left().length === 0, host.config.bounds.gate, signal);
  return left();
}

/** Takes the old control plane's place. Baton's controllers may start when this returns: the old ones are dead. */
export async function succeed(slot: Slot, context: CallContext): Promise<void> {
  const { adoption, name } = slot.record;
  if (!adoption) return;
  await takePort(slot, adoption, context);
  const left = await outwait(slot, adoption, context);
  if (left.length === 0) return;
  throw new BatonError(
    'GateFailed',
    `${name} has been adopted and serves, but its controllers start only when these old processes have stopped: ${left.join(', ')} (limited by bounds.gate)`,
  );
}

/**
 * The same for a replica that joins. It serves on without controllers while old ones run, since a failure would take it
 * out of the lineup, and leave the port without a server.
 */
export async function succeedAsReplica(slot: Slot, context: CallContext): Promise<void> {
  const { adoption } = slot.record;
  if (!adoption) return;
  await takePort(slot, adoption, context);
  const left = await outwait(slot, adoption, context);
  if (left.length > 0)
    context.note(`its controllers start only when these old processes have stopped: ${left.join(', ')}`);
  else slot.cluster.update((draft) => Object.assign(draft, { adoption: undefined }));
}
