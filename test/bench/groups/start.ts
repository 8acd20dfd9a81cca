// How long a roll takes to reach its switch, beside starting the same programs by hand.
import { sleep } from '../../../shared/system/time.ts';
import { timeStart } from '../by-hand.ts';
import { alternate, ratioRow } from '../ratio.ts';
import { cluster, interrupted } from '../stage.ts';
import { roller } from '../swaps.ts';

const restMs = 2000;

export async function run(stage, { rounds }) {
  const baton = await stage.baton({ front: 'passthrough' });
  const times = await alternate(rounds, {
    async ours() {
      await sleep(restMs, interrupted);
      const publishedAt = Date.now();
      return Date.parse((await roller(baton)()).flippedAt) - publishedAt;
    },
    async theirs() {
      await sleep(restMs, interrupted);
      return timeStart(baton, cluster);
    },
  });
  const what = 'Request published to front switched';
  return [
    ratioRow({
      what,
      baseline: 'the same programs started by hand',
      unit: 'ms',
      target: 1.4,
      goal: 1.1,
      ...times,
    }),
  ];
}
