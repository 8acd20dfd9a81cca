import { formatDuration } from '../../contract/duration.ts';
import type { Caller } from '../../system/caller.ts';
import { BatonError } from '../../system/errors.ts';
import { sleep } from '../../system/time.ts';
import type { Layout } from '../layout.ts';
import { findProcess, marked, marks } from '../processes.ts';
import { liveRecords } from '../record.ts';

const lookMs = 250;
/** A roll shows on the host a moment after its claim, and its watch a moment after its end. */
const quietLooks = 4;
/** Longer than slot-placer takes to be restarted. */
const absenceMs = 10_000;
/** One long roll must not keep the others waiting until they are refused, so they are let through now and then. */
const [deferRollsMs, letThroughMs] = [120_000, 5000];

function workUnderWay(layout: Layout): string | undefined {
  for (const { name, state, roll } of liveRecords(layout)) {
    if (state !== 'running')
      return `${name}, which is ${state === 'creating' ? 'being created' : 'being deleted'}`;
    if (roll) return `roll ${roll.id} of ${name}`;
    if (findProcess(layout, marks.watching(name))) return `the watch after the roll of ${name}`;
  }
  return undefined;
}

/** Does `work` when the host's rolls have ended. Rolls that come later wait meanwhile, and say why. */
export async function betweenRolls(
  layout: Layout,
  { boundMs, signal, onProgress }: Caller & { boundMs: number },
  work: () => Promise<void>,
): Promise<void> {
  const deadline = performance.now() + boundMs;
  let said: string | undefined;
  let tendedAt = performance.now();

  async function becomesQuiet(until: number): Promise<boolean> {
    for (let quiet = 0; quiet < quietLooks; await sleep(lookMs, signal)) {
      const [busy, now] = [workUnderWay(layout), performance.now()];
      if (findProcess(layout, 'slot-placer')) tendedAt = now;
      // With no slot-placer nothing goes on, and another release may be the cure.
      else if (!busy || now - tendedAt > absenceMs) break;
      quiet = busy ? 0 : quiet + 1;
      if (!busy) continue;
      if (now >= deadline)
        throw new BatonError('Busy', `waited ${formatDuration(boundMs)} for ${busy}, and changed nothing`);
      if (now >= until) return false;
      if (busy !== said) onProgress(`waiting for ${busy}`);
      said = busy;
    }
    return true;
  }

  const attempt = async (): Promise<boolean> =>
    (await becomesQuiet(performance.now() + deferRollsMs)) && work().then(() => true);
  while (!(await marked(layout, marks.upgrading, attempt))) await sleep(letThroughMs, signal);
}
