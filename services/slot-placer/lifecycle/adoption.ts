import { readFileSync } from 'node:fs';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { tryOut } from '../../../shared/control-plane/members/trial.ts';
import { bringUp, coreMembers } from '../../../shared/control-plane/stack.ts';
import { offerPath } from '../../../shared/host/adoption.ts';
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

/**
 * Proves a slot beside the old control plane, on its store, and gives the front its port the moment
 * that it lets go. Baton's controllers may start when this returns: the old ones are dead.
 */
export async function succeed(slot: Slot, { signal, note }: CallContext): Promise<void> {
  const { cluster, host } = slot;
  const { adoption, front } = slot.record;
  if (!adoption) return;
  const moveTo = (stage: typeof adoption.stage): void =>
    cluster.update((draft) => Object.assign(draft, { adoption: { ...adoption, stage } }));
  const members = coreMembers(slot.config);
  await bringUp(
    slot,
    members.filter(({ role }) => role !== 'controller'),
    signal,
    note,
  );

  if (awaitsItsPort(slot.record)) {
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

  const left = (): number[] => adoption.processes.filter(isAlive).map(({ pid }) => pid);
  note('waiting for the old controllers to stop');
  if (await becomes(() => left().length === 0, host.config.bounds.gate, signal)) return;
  throw new BatonError(
    'GateFailed',
    `${cluster.name} has been adopted and serves, but its controllers start only when these old processes have stopped: ${left().join(', ')} (limited by bounds.gate)`,
  );
}
