import type { Findings } from '../../../shared/contract/report.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/errors.ts';
import type { Cluster } from '../cluster.ts';
import { whileAlive } from '../members/guard.ts';
import { type Member, Site } from '../members/member.ts';
import { leasePorts } from '../members/ports.ts';
import { ensureMember, recorded } from '../members/start.ts';
import { clearSlot, stopMember } from '../members/stop.ts';
import { runningVersion } from '../programs.ts';
import { slotFor } from '../spec.ts';
import { bringUp, membersOf, servingMembers } from '../stack.ts';

async function checkRunningVersion(site: Site, member: Member, signal: AbortSignal): Promise<void> {
  const running = recorded(site, member);
  const expected = site.program(member.name);
  const version = running && (await runningVersion(running, expected, signal));
  if (version === expected.version) return;
  if (running && version)
    site.cluster.updateRoll((roll) =>
      Object.assign(roll.findings, member.role === 'store' ? {} : { toVersion: version }),
    );
  throw new BatonError(
    'VersionMismatch',
    `${member.name} in slot ${site.slot} runs ${version ?? 'nothing'}, not ${expected.version}`,
  );
}

async function tryOut(site: Site, trial: Member, signal: AbortSignal): Promise<void> {
  await ensureMember(site, trial, signal);
  await checkRunningVersion(site, trial, signal);
  const running = recorded(site, trial);
  if (running) await stopMember(site.cluster, running, { graceMs: 0 });
}

/** Starts the new slot's store and server behind their gates, and tries out its controllers. */
export async function place(cluster: Cluster, { signal, note }: CallContext): Promise<Findings> {
  const { to, stage, target, findings } = cluster.roll;
  if (stage === 'undoing' || !target) throw new BatonError('RollEnded', 'the host is undoing the roll');
  if (stage !== 'claimed' && stage !== 'placing') return findings;

  await clearSlot(cluster, to);
  cluster.updateRoll((roll, draft) => {
    roll.stage = 'placing';
    roll.findings.relet ??= [];
    draft.slots[to] = slotFor(target.spec, target.programs);
  });
  const site = new Site(cluster, to);
  const members = membersOf(site.spec);
  const serving = servingMembers(site.spec);
  for (const member of members) if (!member.shared) await leasePorts(site, member);

  await bringUp(site, [...members.filter(({ shared }) => shared), ...serving], signal, note);
  await whileAlive(site, serving, signal, async (alive) => {
    for (const member of serving) await checkRunningVersion(site, member, alive);
    note('trying out the controllers');
    // All must have ended before a failure is reported, or one could start after the clean-up.
    const trials = await Promise.allSettled(
      members.flatMap(({ trial }) => (trial ? tryOut(site, trial, alive) : [])),
    );
    for (const trial of trials) if (trial.status === 'rejected') throw trial.reason;
  });

  cluster.updateRoll((roll) => Object.assign(roll, { stage: 'placed' }));
  return cluster.roll.findings;
}
