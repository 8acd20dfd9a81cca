// Adds one upgrade to a count that is kept across runs.
import { unlessAborted } from '../../../shared/system/time.ts';
import { noCount } from './rows.ts';

const lookMs = 500;

/** A side's earlier count, if it was made of the same source. */
export const resumed = (count, source) => (count?.source === source ? count : { ...noCount, source });

/**
 * Whatever harm the clients see is saved at once, so that a run which is killed drops none. Nothing is counted after
 * `signal` aborts, since an interruption may reach the servers too.
 */
export async function countUpgrade({ count, load, upgrade, save, signal }) {
  function add({ requests, failures, lostWrites, missedEvents, endedWatches, errors }) {
    const failed = failures + lostWrites + missedEvents;
    count.requests += requests;
    count.failed += failed;
    count.endedWatches += endedWatches;
    for (const error of errors) console.error(`  ${error}`);
    if (failed + endedWatches > 0) save();
  }
  const look = () => add(load.tally.take());
  const timer = setInterval(look, lookMs);
  signal.addEventListener('abort', look);
  count.cutShort++;
  save();
  try {
    const error = await unlessAborted(
      upgrade().then(
        () => undefined,
        (reason) => reason,
      ),
      signal,
    );
    count.cutShort--;
    count[error ? 'failedUpgrades' : 'upgrades']++;
    save();
    add(await unlessAborted(load.finish(), signal));
    if (error) throw error;
  } finally {
    clearInterval(timer);
    signal.removeEventListener('abort', look);
    load.abandon();
    save();
  }
}
