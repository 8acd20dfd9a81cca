import { BatonError, hasCode } from '../../../shared/errors.ts';
import { type MemberRecord, memberOf } from '../../../shared/host/record.ts';
import { canBind } from '../../../shared/system/ports.ts';
import { passGate } from './gate.ts';
import { vacateLease } from './leases.ts';
import type { Member, Site } from './member.ts';
import { leasePorts } from './ports.ts';
import { stopMember } from './stop.ts';

const mostBindRaces = 3;

export function recorded(site: Site, member: Member): MemberRecord | undefined {
  return memberOf(site.record, member.name, site.placeOf(member));
}

async function launch(site: Site, member: Member, signal: AbortSignal): Promise<void> {
  const { cluster, host } = site;
  const leftover = recorded(site, member);
  if (leftover) await stopMember(cluster, leftover);
  await leasePorts(site, member);
  const unit = await member.prepare(site, signal);
  signal.throwIfAborted();
  if (member.lease) await vacateLease(site, member.lease, signal);

  const { name, role, lease } = member;
  const { program, args, stopSignal = 'SIGTERM' } = unit;
  const { digest } = site.program(name);
  await host.runner.start(unit, site.logOf(member), (instance) => {
    const slot = site.placeOf(member);
    cluster.update((draft) =>
      draft.members.push({
        name,
        slot,
        role,
        lease,
        program,
        digest,
        args,
        stopSignal,
        instance,
        ready: false,
      }),
    );
    host.log.info(
      { cluster: cluster.name, roll: site.record.roll?.id, member: name, slot, memberPid: instance.pid },
      'started',
    );
  });
}

async function lostItsPort(site: Site, member: Member): Promise<boolean> {
  const free = await Promise.all(member.ports.map((purpose) => canBind(site.port(purpose))));
  return free.includes(false);
}

/** Sees to it that a member runs and has passed its gate. One that fails its gate is removed. */
export function ensureMember(site: Site, member: Member, signal: AbortSignal): Promise<void> {
  const { cluster } = site;
  return cluster.memberTurns.run(`${site.placeOf(member)}/${member.name}`, async () => {
    for (let tries = 1; !cluster.isServing(recorded(site, member)); tries++) {
      signal.throwIfAborted();
      if (!cluster.isRunning(recorded(site, member))) await launch(site, member, signal);
      const started = recorded(site, member);
      if (!started) throw new BatonError('Cancelled', `${member.name} was stopped as it started`);
      try {
        await passGate(site, member, started.instance, signal);
        cluster.update((draft) =>
          Object.assign(memberOf(draft, started.name, started.slot) ?? {}, { ready: true }),
        );
        return;
      } catch (error) {
        // Whoever called the start off decides what becomes of the process.
        if (signal.aborted) throw error;
        await stopMember(cluster, started);
        if (!hasCode(error, 'MemberExited') || tries === mostBindRaces || !(await lostItsPort(site, member)))
          throw error;
      }
    }
  });
}
