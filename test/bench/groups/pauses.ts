// What clients and controllers wait for in a pass-through roll, beside a restart and a plain flip.
import { standardMix } from '../../../shared/kube/load/load.ts';
import { takeOver } from '../by-hand.ts';
import { alternate, ratioRow, styles } from '../ratio.ts';
import { cluster } from '../stage.ts';
import { measure, roller } from '../swaps.ts';

export async function run(stage, { rounds }) {
  const spec = { store: { kind: 'kine' }, front: 'passthrough' };
  const [baton, other] = [await stage.baton(spec), await stage.baton(spec)];
  const hand = await takeOver(other, cluster);
  stage.defer(hand.stop);
  const once = (installation, method, swap) => () => measure(installation, method, standardMix, 1, swap);
  const { roll, restart, flip } = await alternate(rounds, {
    restart: once(other, 'restart in place', hand.restartInPlace),
    roll: once(baton, 'baton', () => roller(baton)()),
    flip: once(other, 'plain flip', hand.plainFlip),
  });
  const row = (what, baseline, theirs, key) =>
    ratioRow({
      what,
      baseline,
      unit: 'ms',
      ours: roll.flatMap((each) => each[key]),
      theirs: theirs.flatMap((each) => each[key]),
      style: styles.fraction,
      target: 1 / 15,
      goal: 1 / 30,
    });
  return [
    row('Longest gap for busy clients, pass-through', 'restart in place', restart, 'gaps'),
    row('Time without working controllers', 'flip, then SIGTERM', flip, 'controllers'),
  ];
}
