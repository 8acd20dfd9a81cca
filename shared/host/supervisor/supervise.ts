import { startRelay } from '../../../services/front-agent/keeper.ts';
import { messageOf } from '../../system/errors.ts';
import { acquireLock } from '../../system/lock.ts';
import type { Logger } from '../../system/log.ts';
import { lastWords } from '../../system/logs.ts';
import { sleep } from '../../system/time.ts';
import type { Layout } from '../layout.ts';
import { findProcess, isRegistered, marks } from '../processes.ts';
import { configOrDefaults } from './config.ts';
import { installationLock } from './lock.ts';
import { processesOf } from './processes.ts';
import { startProcesses } from './start.ts';
import { Ward } from './ward.ts';

const [lookMs, lockedOutMs, afterErrorMs] = [50, 100, 5000];
/** How long the relay has the CPU to itself, before the services start too. */
const relayAloneMs = 1000;

/** Starts NATS and the services again when they die. Returns when they are no longer wanted. */
export async function supervise(layout: Layout, log: Logger, signal: AbortSignal): Promise<void> {
  const wards = processesOf(layout, process.env).map((name) => new Ward(layout, name));
  const agent = wards.find(({ name }) => name === 'front-agent');
  const relay = new Ward(layout, 'relay');
  // The relay is front-agent's to start, but clients should not wait for that to start first.
  const due = (): Ward[] =>
    [...(agent && !agent.runs() ? [relay] : []), ...wards].filter((ward) => ward.isDue());
  let lockedOut = false;

  async function start(ward: Ward): Promise<void> {
    const { name } = ward;
    try {
      log.warn(
        { name, lastWords: lastWords(layout.serviceLog(name)) },
        `${name} has died: starting it again`,
      );
      if (ward === relay)
        await startRelay({ layout, config: configOrDefaults(layout), signal }, relayAloneMs);
      else await startProcesses(layout, signal, process.env, [name]);
    } catch (error) {
      signal.throwIfAborted();
      log.error({ name }, `${name} could not be started: ${messageOf(error)}`);
    } finally {
      ward.tried();
    }
  }

  /** Returns whether to go on. */
  async function look(): Promise<boolean> {
    if (due().length === 0) {
      lockedOut = false;
      return true;
    }
    const release = await acquireLock(installationLock(layout), { wait: false });
    try {
      // An upgrade holds the lock while it waits for rolls, and stops us before it changes anything.
      if (!release && !findProcess(layout, marks.upgrading)) {
        lockedOut = true;
        await sleep(lockedOutMs, signal);
        return true;
      }
      // That was the `baton down` of a release that knows no supervisor.
      if (lockedOut && ![relay, ...wards].some((ward) => ward.runs())) return false;
      lockedOut = false;
      for (const ward of due()) if (!signal.aborted) await start(ward);
      return true;
    } finally {
      release?.();
    }
  }

  log.info('ready');
  // The entry goes with the state directory.
  while (isRegistered(layout, 'supervisor', process.pid)) {
    try {
      if (!(await look())) break;
    } catch (error) {
      signal.throwIfAborted();
      log.error(messageOf(error));
      await sleep(afterErrorMs, signal);
    }
    await sleep(lookMs, signal);
  }
  log.info('stopping');
}
