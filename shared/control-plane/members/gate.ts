import { formatDuration } from '../../contract/duration.ts';
import { withBound } from '../../host/bounds.ts';
import type { Api } from '../../kube/api.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { lastWords } from '../../system/logs.ts';
import { listensOn } from '../../system/procfs.ts';
import type { Instance } from '../../system/runner/runner.ts';
import { sleep, within } from '../../system/time.ts';
import type { GateContext, Member } from './member.ts';
import type { Slot } from './slot.ts';

const lookMs = 50;
const explainMs = 3000;

/** Waits for a member to be ready. It fails at once if the process exits, also in the middle of a probe. */
export async function passGate(
  slot: Slot,
  member: Member,
  instance: Instance,
  cancelled: AbortSignal,
): Promise<void> {
  const { runner, config } = slot.host;
  const who = member.shared ? member.name : `${member.name} in slot ${slot.name}`;
  const clients = new Map<string, Api>();
  const done = new AbortController();
  const context: GateContext = {
    slot,
    pid: instance.pid,
    logPath: slot.logOf(member),
    since: Date.now(),
    signal: done.signal,
    client: (key, make) => clients.get(key) ?? (clients.set(key, make()).get(key) as Api),
  };

  let observation = 'it has not answered a probe';
  let passes = 0;
  async function look(): Promise<true> {
    let problem = await member.gate
      ?.probe(context)
      .catch((error) => (error instanceof BatonError ? Promise.reject(error) : messageOf(error)));
    if (problem === undefined && passes === 0 && !member.udp) {
      // An opaque server may bind its other ports late, or in another process.
      const foreign = member.ports
        .slice(0, member.opaque ? 1 : undefined)
        .map((purpose) => slot.port(purpose))
        .find((port) => !listensOn(instance.pid, port));
      problem = foreign ? `port ${foreign} answers, but not from this process` : undefined;
    }
    passes = problem === undefined ? passes + 1 : 0;
    observation = problem ?? observation;
    return true;
  }

  try {
    const deadline = performance.now() + config.bounds.gate;
    for (let looking: Promise<true> | undefined; ; ) {
      looking ??= look();
      const looked = await within(looking, lookMs);
      cancelled.throwIfAborted();
      if (!runner.isRunning(instance))
        throw new BatonError('MemberExited', `${who} exited: ${lastWords(context.logPath)}`);
      if (passes >= (member.gate?.passes ?? 1)) return;
      if (performance.now() >= deadline) {
        const explaining = member.gate?.explain?.(context).catch(() => undefined);
        const cause = explaining && (await within(explaining, explainMs));
        const late = `${who} was not ready within ${formatDuration(config.bounds.gate)}: ${observation}`;
        throw new BatonError('GateFailed', withBound(late, 'gate') + (cause ? `. ${cause}` : ''));
      }
      if (!looked) continue;
      looking = undefined;
      await sleep(lookMs, cancelled);
    }
  } finally {
    done.abort();
    for (const client of clients.values()) client.close();
  }
}
