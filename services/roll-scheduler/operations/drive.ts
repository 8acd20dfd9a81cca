// The one loop that runs every operation: store the state, then act on it.

import type { Phase } from '../../../shared/contract/event.ts';
import type { Bounds } from '../../../shared/host/config.ts';
import { sleep } from '../../../shared/system/time.ts';
import { isVisiting } from '../tour/visits.ts';
import { advance, goOn, phaseOf, resume } from './machine.ts';
import type { Orders } from './orders.ts';
import type { Roll } from './state.ts';
import { isSteerable, steer } from './steer.ts';
import type { Command, Result, World } from './step.ts';

/** All that the loop touches. The scheduler passes NATS, and `--local` passes the host's own sockets. */
export interface Surroundings {
  bounds: Bounds;
  /** Stores a state. It throws if another driver has taken the operation over. */
  save(roll: Roll): Promise<void>;
  /** Sends a command to its host. It throws only if the failure says nothing about that host. */
  send(roll: Roll, command: Command, signal: AbortSignal, onNote: (note: string) => void): Promise<Result>;
  publish(phase: Phase, reason: string | undefined): Promise<void>;
  /** Absent if nothing else can be asked of the cluster meanwhile. */
  queue?: {
    /** The host that has the cluster now. */
    home(): Promise<string | undefined>;
    orders(roll: Roll, world: World): Promise<Orders>;
    /** Sets the one function that is called when the orders may have changed. */
    onChange(listener: () => void): void;
  };
}

/** In a tour, an event says which host's roll it is about. */
function located(roll: Roll, reason: string | undefined): string | undefined {
  return isVisiting(roll) ? `on host ${roll.host}${reason ? `: ${reason}` : ''}` : reason;
}

/** Runs an operation from any stored state. Returns its state when it is done, or has gone back to the queue. */
export async function drive(around: Surroundings, stored: Roll, signal: AbortSignal): Promise<Roll> {
  const { queue } = around;
  const world = (): World => ({ now: Date.now(), bounds: around.bounds });
  const steered = async (roll: Roll): Promise<Roll | undefined> =>
    queue && steer(roll, await queue.orders(roll, world()), world());

  let announced = '';
  async function persist(roll: Roll): Promise<Roll> {
    await around.save(roll);
    const reason = located(roll, roll.reason);
    const news = `${phaseOf(roll)} ${reason}`;
    if (news !== announced) await around.publish(phaseOf(roll), reason);
    announced = news;
    return roll;
  }

  /** The command's result, or undefined if `wait` was aborted for an order. */
  async function carryOut(roll: Roll, command: Command, wait: AbortController): Promise<Result | undefined> {
    const stop = (): void => wait.abort(signal.reason);
    signal.addEventListener('abort', stop);
    try {
      signal.throwIfAborted();
      if (command.delayMs > 0) await sleep(command.delayMs, wait.signal);
      return await around.send(
        roll,
        command,
        wait.signal,
        (note) => void around.publish(phaseOf(roll), located(roll, note)),
      );
    } catch (error) {
      if (signal.aborted || !wait.signal.aborted) throw error;
      return undefined;
    } finally {
      signal.removeEventListener('abort', stop);
    }
  }

  // Counted before anything looks at the roll, in case that is what crashes.
  const taken = { ...stored, resumptions: (stored.resumptions ?? 0) + 1 };
  await around.save(taken);
  let { roll, command } = resume(taken, world());
  for (let wasInterrupted = false; command; ) {
    // The cluster may have been recovered on another host while the roll waited.
    if (phaseOf(roll) === 'waiting' && !roll.tour)
      roll = { ...roll, host: (await queue?.home()) ?? roll.host };
    const [present, wait] = [roll, new AbortController()];
    const listen = (): void =>
      void steered(present).then(
        (changed) => changed && wait.abort(),
        () => {},
      );
    queue?.onChange(listen);
    // The steps around the switch do not wait for a look at the queue, which can hardly ever turn them.
    const looksFirst = wasInterrupted || isSteerable(roll);
    const turned: Roll | undefined = looksFirst ? await steered(roll) : void listen();
    if (turned?.position.step === 'queued') return persist(turned);
    if (turned) {
      ({ roll, command } = goOn(turned, world()));
      continue;
    }
    const result: Result | undefined = await carryOut(await persist(roll), command, wait);
    wasInterrupted = !result;
    if (result) ({ roll, command } = advance(roll, result, world()));
  }
  return persist(roll);
}
