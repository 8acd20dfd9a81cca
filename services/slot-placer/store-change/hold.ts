import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { recorded } from '../../../shared/control-plane/members/start.ts';
import { bridge, tellBridge } from '../../../shared/control-plane/stores/bridge.ts';
import { changeIn } from '../../../shared/control-plane/stores/change/other-store.ts';
import { identify } from '../../../shared/system/procfs.ts';
import { bounded } from '../../../shared/system/time.ts';

/**
 * Holds the server's calls to its store while `work` runs, and then lets them go to the store that the record names.
 * The hold is in the record, so a bridge that dies meanwhile holds again as it starts.
 */
export async function whileHeld(serving: Slot, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const { cluster, host } = serving;
  try {
    cluster.update((draft) =>
      Object.assign(changeIn(draft), { heldBy: identify(process.pid), wasHeld: true }),
    );
    await bounded(
      'the switch of stores, which bounds.storeHold limits,',
      host.config.bounds.storeHold,
      async (signal) => {
        if (cluster.isRunning(recorded(serving, bridge))) await tellBridge(serving, 'Hold', signal);
        await work(signal);
      },
    );
  } finally {
    // Either of the two ends the hold, so neither a full disk nor a lost order leaves the server waiting.
    await tellBridge(serving, 'Release').catch(() => {});
    cluster.update((draft) => Object.assign(changeIn(draft), { heldBy: undefined }));
  }
}
