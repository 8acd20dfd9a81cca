import { findProcess } from '../../shared/host/processes.ts';
import { RelayClient } from '../../shared/host/relay/client.ts';
import { comesUp, startRelay } from '../../shared/host/relay/start.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { backOffMs } from '../../shared/system/back-off.ts';
import { lastWords } from '../../shared/system/logs.ts';
import { isAlive, mayBeAlive, type ProcessId } from '../../shared/system/procfs.ts';
import { sleep, whileTrue } from '../../shared/system/time.ts';

const checkMs = 50;
/** A control socket ends a silent connection after 30 s. */
const listenForMs = 25_000;
/** A relay that is handing over keeps its connection, though its successor may have died. */
const lookAnywayMs = 2000;
const longestPauseMs = 5000;

/**
 * Starts the relay, or adopts the one that runs, and starts it again whenever it dies. Resolves
 * once the first has had its time to answer; `onStart` follows each later one.
 */
export async function keepRelay(context: ServiceContext, onStart: () => void): Promise<void> {
  const { layout, log, signal } = context;
  const alive = (): ProcessId | undefined => findProcess(layout, 'relay');

  const start = async (): Promise<boolean> => {
    const answered = await startRelay(context);
    if (!answered) log.error(`the relay did not come up: ${lastWords(layout.serviceLog('relay'))}`);
    return answered;
  };

  await (alive() ? comesUp(layout, signal) : start());
  const relay = new RelayClient(layout.relaySocket);
  let running = alive();
  // Counts the relays in a row that never answered. A relay that dies after it has served is replaced without a pause.
  let failures = 0;
  void (async (): Promise<void> => {
    while (!signal.aborted) {
      try {
        const seemsAlive = (): boolean => running !== undefined && mayBeAlive(running);
        await Promise.all([
          sleep(checkMs, signal),
          whileTrue(seemsAlive, lookAnywayMs, relay.hangsUp(listenForMs)),
        ]);
        // A relay that has handed over exits, and its successor is then the one to watch.
        if (!running || !isAlive(running)) running = alive();
        if (running) continue;
        log.error(`the relay has died, and is being started again: see ${layout.serviceLog('relay')}.1`);
        failures = (await start()) ? 0 : failures + 1;
        onStart();
      } catch (error) {
        failures++;
        if (!signal.aborted) log.error({ err: error }, 'the relay could not be started');
      }
      await sleep(backOffMs(failures, longestPauseMs), signal).catch(() => {});
    }
  })();
}
