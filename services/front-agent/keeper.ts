import { launch, ownProcesses } from '../../shared/host/processes.ts';
import { entryPoint } from '../../shared/installation.ts';
import type { RelayClient } from '../../shared/relay/client.ts';
import type { ServiceContext } from '../../shared/service.ts';
import { isAlive, type ProcessId } from '../../shared/system/procfs.ts';
import { becomes, sleep } from '../../shared/time.ts';

const checkMs = 200;
const startBoundMs = 10_000;

/**
 * Starts the relay, or adopts the one that runs, and starts it again whenever it dies. Resolves
 * once the first has had its time to answer; `onStart` follows each later one.
 */
export async function keepRelay(
  { layout, log, signal }: ServiceContext,
  relay: RelayClient,
  onStart: () => void,
): Promise<void> {
  async function start(): Promise<ProcessId> {
    const id =
      ownProcesses(layout).find(({ name }) => name === 'relay') ??
      launch(layout, 'relay', entryPoint('relay'), { PATH: process.env.PATH, BATON_STATE_DIR: layout.root });
    const answers = (): Promise<boolean> =>
      relay.send('list', {}).then(
        () => true,
        () => false,
      );
    await becomes(async () => !isAlive(id) || (await answers()), startBoundMs, signal);
    return id;
  }

  let running = await start();
  void (async (): Promise<void> => {
    while (!signal.aborted) {
      try {
        await sleep(checkMs, signal);
        if (isAlive(running)) continue;
        log.error(`the relay has died, and is being started again: see ${layout.serviceLog('relay')}`);
        running = await start();
        onStart();
      } catch (error) {
        if (!signal.aborted) log.error({ err: error }, 'the relay could not be started');
      }
    }
  })();
}
