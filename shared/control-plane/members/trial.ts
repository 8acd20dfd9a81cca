import { BatonError } from '../../system/errors.ts';
import type { Member } from './member.ts';
import { runningVersion } from './programs.ts';
import type { Slot } from './slot.ts';
import { ensureMember, recorded } from './start.ts';
import { stopMember } from './stop.ts';

export async function checkRunningVersion(slot: Slot, member: Member, signal: AbortSignal): Promise<void> {
  const running = recorded(slot, member);
  const expected = slot.program(member.name);
  const version =
    running && (await (member.runningVersion?.(slot, signal) ?? runningVersion(running, expected, signal)));
  if (version === expected.version) return;
  if (running && version && slot.record.roll)
    slot.cluster.updateRoll((roll) =>
      Object.assign(roll.findings, member.role === 'store' ? {} : { toVersion: version }),
    );
  throw new BatonError(
    'VersionMismatch',
    `${member.name} in slot ${slot.name} runs ${version ?? 'nothing'}, not ${expected.version}`,
  );
}

async function tryOne(slot: Slot, trial: Member, signal: AbortSignal): Promise<void> {
  await ensureMember(slot, trial, signal);
  await checkRunningVersion(slot, trial, signal);
  const running = recorded(slot, trial);
  if (running) await stopMember(slot.cluster, running, { graceMs: 0 });
}

/** Runs each controller once, unable to lead, so that a bad flag shows while the old ones still work. */
export async function tryOut(slot: Slot, members: Member[], signal: AbortSignal): Promise<void> {
  // All must have ended before a failure is reported, or one could start after the clean-up.
  const trials = await Promise.allSettled(
    members.flatMap(({ trial }) => (trial ? tryOne(slot, trial, signal) : [])),
  );
  for (const trial of trials) if (trial.status === 'rejected') throw trial.reason;
}

/**
 * A trial needs nothing of its server, whose start leaves a core idle, so it runs during `start`. Returns whether
 * it passed. A failure proves nothing, since a flag may make a controller need its server after all.
 */
export async function tryOutDuring(
  slot: Slot,
  members: Member[],
  signal: AbortSignal,
  start: () => Promise<void>,
): Promise<boolean> {
  const pointless = new AbortController();
  const passed = tryOut(slot, members, AbortSignal.any([signal, pointless.signal])).then(
    () => true,
    () => false,
  );
  await start().catch(async (error) => {
    pointless.abort(error);
    await passed;
    throw error;
  });
  return passed;
}
