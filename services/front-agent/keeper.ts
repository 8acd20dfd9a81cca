import type { Layout } from '../../shared/host/layout.ts';
import { findProcess, register } from '../../shared/host/processes.ts';
import { RelayClient } from '../../shared/host/relay/client.ts';
import { hostRunner } from '../../shared/host/runner.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { backOffMs } from '../../shared/system/back-off.ts';
import { lastWords } from '../../shared/system/logs.ts';
import { entryPoint } from '../../shared/system/own-package.ts';
import { isAlive, type ProcessId } from '../../shared/system/procfs.ts';
import { becomes, sleep } from '../../shared/system/time.ts';

const checkMs = 50;
/** A relay that is handing over keeps its connection, though its successor may have died. */
const lookAnywayMs = 2000;
const startBoundMs = 10_000;
const longestPauseMs = 5000;

/** Whether the relay answers before it dies or the bound passes. */
async function comesUp(layout: Layout, boundMs: number, signal: AbortSignal): Promise<boolean> {
  const relay = new RelayClient(layout.relaySocket);
  let answered = false;
  const isDecided = async (): Promise<boolean> => {
    answered = (await relay.send('list', {}).catch(() => undefined)) !== undefined;
    return answered || !findProcess(layout, 'relay');
  };
  await becomes(isDecided, boundMs, signal);
  return answered;
}

/** Starts the relay, and returns whether it answered within the bound. */
export async function startRelay(
  { layout, config, signal }: Pick<ServiceContext, 'layout' | 'config' | 'signal'>,
  boundMs = startBoundMs,
): Promise<boolean> {
  const [program, ...args] = entryPoint('relay');
  await hostRunner(layout, config).start(
    { program, args, env: { BATON_STATE_DIR: layout.root } },
    layout.serviceLog('relay'),
    (instance) => register(layout, 'relay', instance),
    { name: ['relay'], keeper: 'front-agent', after: [] },
  );
  return comesUp(layout, boundMs, signal);
}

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

  await (alive() ? comesUp(layout, startBoundMs, signal) : start());
  const relay = new RelayClient(layout.relaySocket);
  let running = alive();
  // Counts the relays in a row that never answered. A relay that dies after it has served is replaced without a pause.
  let failures = 0;
  void (async (): Promise<void> => {
    while (!signal.aborted) {
      try {
        await Promise.all([sleep(checkMs, signal), relay.hangsUp(lookAnywayMs)]);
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
