// What controllers wait for in a roll, and clients behind a pass-through front, beside a plain flip and a restart.
import { takeOver } from '../by-hand.ts';
import { probeControllers } from '../controller-probe.ts';
import { alternate, ratioRow, styles } from '../ratio.ts';
import { cluster, staged } from '../stage.ts';
import { gapsDuring, requireNoHarm, roller, startLoad } from '../swaps.ts';

/** A round has four swaps, and a flip waits for a lease to expire. */
export const rounds = 3;

/** One swap under a load of its own, since the other clusters must rest meanwhile. */
const underLoad =
  (baton, method, swap, check = () => {}) =>
  () =>
    staged(async (stage) => {
      const load = await startLoad(stage, baton);
      const controllers = await probeControllers(baton.endpoint(cluster));
      stage.defer(controllers.stop);
      const { gapMs } = await gapsDuring(load, async () => {
        await controllers.take();
        await swap();
      });
      const controllersMs = await controllers.take();
      const { counts } = load.tally;
      console.error(
        `${method}: ${counts.failures} of ${counts.requests} failed, gap ${gapMs} ms, no controllers for ${controllersMs} ms`,
      );
      check(counts);
      return { gapMs, controllersMs };
    });

export async function run(stage, { rounds }) {
  const start = (front) => stage.baton({ store: { kind: 'kine' }, front });
  const [baton, passing, other] = [await start(), await start('passthrough'), await start('passthrough')];
  const hand = await takeOver(other, cluster);
  stage.defer(hand.stop);
  const swaps = await alternate(rounds, {
    roll: underLoad(baton, 'a roll', roller(baton), requireNoHarm),
    flip: underLoad(other, 'a plain flip', hand.plainFlip),
    passingRoll: underLoad(passing, 'a pass-through roll', roller(passing), requireNoHarm),
    // Only the clients' gap counts here, so the round need not wait for the old controllers' leases to expire.
    restart: underLoad(other, 'a restart in place', () => hand.restartInPlace().then(hand.freeLeases)),
  });
  const pairs = (key, ours, theirs) => ({
    ours: ours.map((each) => each[key]),
    theirs: theirs.map((each) => each[key]),
    unit: 'ms',
    style: styles.fraction,
  });
  return [
    ratioRow({
      what: 'Time without controllers',
      baseline: 'a flip, then SIGTERM',
      target: 1 / 20,
      goal: 1 / 50,
      ...pairs('controllersMs', swaps.roll, swaps.flip),
    }),
    ratioRow({
      what: 'Longest gap for busy clients, pass-through',
      baseline: 'a restart in place',
      target: 1 / 15,
      goal: 1 / 30,
      ...pairs('gapMs', swaps.passingRoll, swaps.restart),
    }),
  ];
}
