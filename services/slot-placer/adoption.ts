import { readFileSync } from 'node:fs';
import type { CallContext } from '../../shared/contract/verbs.ts';
import { BatonError } from '../../shared/errors.ts';
import { offerPath } from '../../shared/host/adoption.ts';
import { awaitsItsPort } from '../../shared/host/record.ts';
import { listIfPresent, replaceFile } from '../../shared/system/files.ts';
import { canBind } from '../../shared/system/ports.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { becomes } from '../../shared/time.ts';
import type { Site } from './members/member.ts';
import { tryOut } from './members/trial.ts';
import { bringUp, coreMembers } from './stack.ts';

/** Takes the CAs and keys that `baton adopt` has collected. */
export function takeKeys(site: Site): void {
  const offered = (...segments: string[]): string =>
    offerPath(site.host.layout, site.record.name, 'pki', ...segments);
  for (const file of listIfPresent(offered()))
    replaceFile(site.pki(file), readFileSync(offered(file), 'utf8'));
}

/**
 * Proves a slot beside the old control plane, on its store, and gives the front its port the moment
 * that it lets go. Baton's controllers may start when this returns: the old ones are dead.
 */
export async function succeed(site: Site, { signal, note }: CallContext): Promise<void> {
  const { cluster, host } = site;
  const { adoption, front } = site.record;
  if (!adoption) return;
  const moveTo = (stage: typeof adoption.stage): void =>
    cluster.update((draft) => Object.assign(draft, { adoption: { ...adoption, stage } }));
  const members = coreMembers(site.recipe);
  await bringUp(
    site,
    members.filter(({ role }) => role !== 'controller'),
    signal,
    note,
  );

  if (awaitsItsPort(site.record)) {
    await tryOut(site, members, signal);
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
    'Busy',
    `${cluster.name} has been adopted and serves, but its controllers start only when these old processes have stopped: ${left().join(', ')} (limited by bounds.gate)`,
  );
}
