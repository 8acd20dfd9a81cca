import { BatonError, hasCode } from '../../../shared/errors.ts';
import { findProcess } from '../../../shared/host/processes.ts';
import { type MemberRecord, memberOf } from '../../../shared/host/record.ts';
import type { Instance, Unit } from '../../../shared/runner/runner.ts';
import { canBind } from '../../../shared/system/ports.ts';
import { writeStored } from '../../../shared/system/stored.ts';
import { becomes, timestamp } from '../../../shared/time.ts';
import { concealSecrets } from '../secrets.ts';
import { Cue } from './cue.ts';
import { favourNextHolder, giveWay } from './favour.ts';
import { passGate } from './gate.ts';
import { vacateLease } from './leases.ts';
import type { Member, Site } from './member.ts';
import { leasePorts } from './ports.ts';
import { proxyVariables } from './proxy.ts';
import { stopMember } from './stop.ts';

const mostBindRaces = 3;

export function recorded(site: Site, member: Member): MemberRecord | undefined {
  return memberOf(site.record, member.name, site.placeOf(member));
}

async function run(site: Site, member: Member, unit: Unit): Promise<void> {
  const { cluster, host } = site;
  const { name, role, lease, innerLeases, link, opaque } = member;
  const { program, args, stopSignal = 'SIGTERM' } = unit;
  const slot = site.placeOf(member);
  const { digest } = site.program(name);
  const entry = { name, slot, role, lease, innerLeases, link, opaque, program, digest, args, stopSignal };
  concealSecrets(host.layout, site.record);
  // The values may be secrets, and are not written down once more.
  const env = Object.keys(unit.env ?? {});
  // The proxy's are kept in this private file for `baton eject`, which cannot read them back from k3s.
  const proxy = proxyVariables(site, member, unit);
  const stored = { ...unit, env, home: unit.env?.HOME, proxy };
  writeStored(host.layout.memberUnit(cluster.name, slot, name), stored);
  const remember = (instance: Instance): void => {
    cluster.update((draft) =>
      draft.members.push({ ...entry, instance, ready: false, startedAt: timestamp() }),
    );
    host.log.info(
      { cluster: cluster.name, roll: site.record.roll?.id, member: name, slot, memberPid: instance.pid },
      'started',
    );
  };
  await host.runner.start({ ...unit, env: { ...unit.env, ...proxy } }, site.logOf(member), remember, {
    name: [cluster.name, ...(slot ? [slot] : []), name],
    keeper: 'slot-placer',
    after: [
      ...site.record.members.map(({ instance }) => instance),
      findProcess(host.layout, 'relay') ?? [],
    ].flat(),
  });
}

/** `afterGate` collects what must be undone once the member has passed or failed its gate. */
async function launch(
  site: Site,
  member: Member,
  signal: AbortSignal,
  afterGate: (() => void)[],
): Promise<void> {
  const { cluster, host } = site;
  const leftover = recorded(site, member);
  if (leftover) await stopMember(cluster, leftover);
  await leasePorts(site, member);
  const unit = await member.prepare(site, signal);
  signal.throwIfAborted();
  if (!member.lease || !member.cueFile) {
    if (member.lease) await vacateLease(site, member.lease, signal);
    return run(site, member, unit);
  }

  const cue = await Cue.place(site.file(member.cueFile), signal);
  afterGate.push(() => cue.close());
  try {
    await run(site, member, unit);
    const alive = (): boolean => cluster.isRunning(recorded(site, member));
    await becomes(() => cue.reached() || !alive(), host.config.bounds.stopUnanswering, signal);
    // One that has died already must not cost its predecessor the lease.
    if (!alive()) return;
    afterGate.push(favourNextHolder(site, member.lease));
    await vacateLease(site, member.lease, signal);
  } finally {
    cue.give();
  }
}

async function lostItsPort(site: Site, member: Member): Promise<boolean> {
  const free = await Promise.all(member.ports.map((purpose) => canBind(site.port(purpose))));
  return free.includes(false);
}

/** Sees to it that a member runs and has passed its gate. One that fails its gate is removed. */
export function ensureMember(site: Site, member: Member, signal: AbortSignal): Promise<void> {
  const { cluster } = site;
  const afterGate: (() => void)[] = [];
  const starting = cluster.memberTurns.run(`${site.placeOf(member)}/${member.name}`, async () => {
    for (let tries = 1; !cluster.isServing(recorded(site, member)); tries++) {
      signal.throwIfAborted();
      // A start that a crash cut short is taken up at its gate, unless it may have missed its cue.
      if (member.lease || !cluster.isRunning(recorded(site, member)))
        await launch(site, member, signal, afterGate);
      const started = recorded(site, member);
      if (!started) throw new BatonError('Cancelled', `${member.name} was stopped as it started`);
      afterGate.push(giveWay(site, started));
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
  return starting.finally(() => {
    for (const end of afterGate) end();
  });
}
