import { messageOf } from '../../system/errors.ts';
import { acquireLock } from '../../system/lock.ts';
import type { Logger } from '../../system/log.ts';
import { lastWords } from '../../system/logs.ts';
import { isTethered, untilCut } from '../../system/tethers.ts';
import { sleep, unlessAborted } from '../../system/time.ts';
import type { Layout } from '../layout.ts';
import { findProcess, isRegistered, marks } from '../processes.ts';
import { startRelay } from '../relay/start.ts';
import { configOrDefaults } from './config.ts';
import { installationLock } from './lock.ts';
import { processesOf } from './processes.ts';
import { startProcesses } from './start.ts';
import { Ward } from './ward.ts';

const [lookMs, lockedOutMs, afterErrorMs] = [50, 100, 5000];
/** How long the relay has the CPU to itself, before the services start too. */
const relayAloneMs = 1000;
/** While all run and are tethered, only a removal of the state directory needs a look. */
const restMs = 5000;

/** Starts NATS and the services again when they die. Returns when they are no longer wanted. */
export async function supervise(layout: Layout, log: Logger, signal: AbortSignal): Promise<void> {
  const wards = processesOf(layout, process.env).map((name) => new Ward(layout, name));
  const agent = wards.find(({ name }) => name === 'front-agent');
  const relay = new Ward(layout, 'relay');
  // The relay is front-agent's to start, but clients should not wait for that to start first.
  const due = (): Ward[] =>
    [...(agent && !agent.runs() ? [relay] : []), ...wards].filter((ward) => ward.isDue());
  const warn = (line: string): void => log.warn(line);

  async function start(ward: Ward): Promise<void> {
    const { name } = ward;
    try {
      log.warn(
        { name, lastWords: lastWords(layout.serviceLog(name)) },
        `${name} has died: starting it again`,
      );
      if (ward === relay)
        await startRelay({ layout, config: configOrDefaults(layout, warn), signal }, relayAloneMs);
      else
        await startProcesses(layout, { signal, onProgress: (line) => log.info(line) }, process.env, [name]);
    } catch (error) {
      signal.throwIfAborted();
      log.error({ name }, `${name} could not be started: ${messageOf(error)}`);
    } finally {
      ward.tried();
    }
  }

  async function look(): Promise<void> {
    if (due().length === 0) return;
    const release = await acquireLock(installationLock(layout), { wait: false });
    try {
      // An upgrade holds the lock while it waits for rolls. It stops us before it changes anything, so we can go on.
      if (!release && !findProcess(layout, marks.upgrading)) return await sleep(lockedOutMs, signal);
      for (const ward of due()) if (!signal.aborted) await start(ward);
    } finally {
      release?.();
    }
  }

  log.info('ready');
  // Our entry is in the state directory, so the loop ends if someone removes that directory.
  while (isRegistered(layout, 'supervisor', process.pid)) {
    try {
      await look();
    } catch (error) {
      signal.throwIfAborted();
      log.error(messageOf(error));
      await sleep(afterErrorMs, signal);
    }
    const running = wards.flatMap((ward) => ward.process ?? []);
    if (running.length === wards.length && running.every(isTethered))
      await unlessAborted(untilCut(restMs), signal);
    else await sleep(lookMs, signal);
  }
  log.info('stopping');
}
