import { findProcess } from '../../host/processes.ts';
import { type MemberRecord, memberOf } from '../../host/record.ts';
import { BatonError, hasCode, messageOf } from '../../system/errors.ts';
import { lastWords } from '../../system/logs.ts';
import { canBind } from '../../system/ports.ts';
import { goVariables, killedForMemory } from '../../system/runner/limits.ts';
import type { Instance, Unit } from '../../system/runner/runner.ts';
import { writeStored } from '../../system/stored.ts';
import { becomes, timestamp } from '../../system/time.ts';
import { concealSecrets } from '../secrets.ts';
import { Cue } from './cue.ts';
import { favourNextHolder } from './favour.ts';
import { passGate } from './gate.ts';
import { vacateLease } from './leases.ts';
import { limitsOf } from './limits.ts';
import type { Audit, Member } from './member.ts';
import { leasePorts } from './ports.ts';
import { proxyVariables } from './proxy.ts';
import type { Slot } from './slot.ts';
import { stopMember } from './stop.ts';

/** A start that loses a race, for its port or in its audit, is made again. */
const mostTries = 3;

export function recorded(slot: Slot, member: Member): MemberRecord | undefined {
  return memberOf(slot.record, member.name, slot.placeOf(member));
}

async function run(slot: Slot, member: Member, unit: Unit): Promise<void> {
  const { cluster, host } = slot;
  const { name, role, lease, innerLeases, link, opaque } = member;
  const { program, args, stopSignal = 'SIGTERM' } = unit;
  const place = slot.placeOf(member);
  const { digest } = slot.program(name);
  const entry = {
    name,
    slot: place,
    role,
    lease,
    innerLeases,
    link,
    opaque,
    program,
    digest,
    args,
    stopSignal,
  };
  concealSecrets(host.layout, slot.record);
  // The values may be secrets, and are not written down once more.
  const env = Object.keys(unit.env ?? {});
  // The proxy's are kept in this private file for `baton eject`, which cannot read them back from k3s.
  const proxy = proxyVariables(slot, member, unit);
  const limits = limitsOf(slot.spec, member);
  const stored = { ...unit, env, home: unit.env?.HOME, proxy, limits };
  writeStored(host.layout.memberUnit(cluster.name, place, name), stored);
  const remember = (instance: Instance): void => {
    cluster.update((draft) =>
      draft.members.push({ ...entry, instance, ready: false, startedAt: timestamp() }),
    );
    host.log.info(
      {
        cluster: cluster.name,
        roll: slot.record.roll?.id,
        member: name,
        slot: place,
        memberPid: instance.pid,
      },
      'started',
    );
  };
  // A host may have changed its runner since it took the file, and the cluster must start all the same.
  if (limits && !host.runner.limiter)
    host.log.error(
      { cluster: cluster.name, member: name },
      'it runs without its limits, which need the systemd runner',
    );
  // A shared member's limits change while it runs, and its variables could not follow.
  const tuning = place && goVariables(limits);
  await host.runner.start(
    { ...unit, limits, env: { ...tuning, ...unit.env, ...proxy } },
    slot.logOf(member),
    remember,
    {
      name: [cluster.name, ...(place ? [place] : []), name],
      keeper: 'slot-placer',
      after: [
        ...slot.record.members.map(({ instance }) => instance),
        findProcess(host.layout, 'relay') ?? [],
      ].flat(),
    },
  );
}

/** The error for a dead member that the kernel has killed for its memory. */
async function killFor(slot: Slot, member: Member, instance: Instance): Promise<BatonError | undefined> {
  const { memoryBytes } = limitsOf(slot.spec, member) ?? {};
  if (!memoryBytes) return undefined;
  await slot.host.runner.limiter?.awaitNotice(instance);
  if (!lastWords(slot.logOf(member)).includes(killedForMemory)) return undefined;
  const who = member.shared ? member.name : `${member.name} in slot ${slot.name}`;
  return new BatonError('MemberExited', `${who} may use ${memoryBytes / 2 ** 20}Mi, and ${killedForMemory}`);
}

/** `afterGate` collects what must be undone once the member has passed or failed its gate. */
async function launch(
  slot: Slot,
  member: Member,
  signal: AbortSignal,
  afterGate: (() => void)[],
): Promise<void> {
  const { cluster, host } = slot;
  const leftover = recorded(slot, member);
  if (leftover) {
    await stopMember(cluster, leftover);
    const killed = await killFor(slot, member, leftover.instance);
    if (killed) host.log.error({ cluster: cluster.name }, killed.message);
  }
  await leasePorts(slot, member);
  const unit = await member.prepare(slot, signal);
  signal.throwIfAborted();
  if (!member.lease || !member.cueFile) {
    if (member.lease) await vacateLease(slot, member.lease, signal);
    return run(slot, member, unit);
  }

  const cue = await Cue.place(slot.file(member.cueFile), signal);
  afterGate.push(() => cue.close());
  try {
    await run(slot, member, unit);
    const alive = (): boolean => cluster.isRunning(recorded(slot, member));
    await becomes(() => cue.reached() || !alive(), host.config.bounds.stopUnanswering, signal);
    // A controller that has died already must not cost its predecessor the lease.
    if (!alive()) return;
    afterGate.push(favourNextHolder(slot, member.lease));
    await vacateLease(slot, member.lease, signal);
  } finally {
    cue.give();
  }
}

async function lostItsPort(slot: Slot, member: Member): Promise<boolean> {
  const free = await Promise.all(member.ports.map((purpose) => canBind(slot.port(purpose))));
  return free.includes(false);
}

/** Sees to it that a member runs, and has passed its gate and its audit. A member that fails either is removed. */
export function ensureMember(slot: Slot, member: Member, signal: AbortSignal, audit?: Audit): Promise<void> {
  const { cluster } = slot;
  const afterGate: (() => void)[] = [];
  const starting = cluster.memberTurns.run(`${slot.placeOf(member)}/${member.name}`, async () => {
    for (let tries = 1; !cluster.isServing(recorded(slot, member)); tries++) {
      signal.throwIfAborted();
      // A start that a crash cut short is taken up at its gate, unless it may have missed its cue.
      const isTakenUp = !member.lease && cluster.isRunning(recorded(slot, member));
      const findFault = await audit?.(isTakenUp, signal);
      if (!isTakenUp) await launch(slot, member, signal, afterGate);
      const started = recorded(slot, member);
      if (!started) throw new BatonError('Cancelled', `${member.name} was stopped as it started`);
      let fault: string | undefined;
      try {
        await passGate(slot, member, started.instance, signal);
        fault = await findFault?.().catch(async (error) => {
          // If the member has died, the gate says why.
          await passGate(slot, member, started.instance, signal);
          throw error;
        });
        if (fault)
          throw new BatonError('GateFailed', `${member.name} in slot ${slot.name} is unfit: ${fault}`);
        cluster.update((draft) =>
          Object.assign(memberOf(draft, started.name, started.slot) ?? {}, { ready: true }),
        );
        return;
      } catch (error) {
        // Whoever called the start off decides what becomes of the process.
        if (signal.aborted) throw error;
        await stopMember(cluster, started);
        const killed = await killFor(slot, member, started.instance);
        if (killed) throw killed;
        const lostRace = fault || (hasCode(error, 'MemberExited') && (await lostItsPort(slot, member)));
        if (!lostRace || tries === mostTries) throw error;
        slot.host.log.warn({ cluster: cluster.name }, `${messageOf(error)}. It is started again`);
      }
    }
  });
  return starting.finally(() => {
    for (const end of afterGate) end();
  });
}
