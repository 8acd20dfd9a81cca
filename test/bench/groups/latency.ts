// The slowest answer during a roll, beside the same time without one.
import { table } from '../../../cli/terminal/output.ts';
import { sleep } from '../../../shared/system/time.ts';
import { alternate, ratioRow, timed } from '../ratio.ts';
import { interrupted } from '../stage.ts';
import { gapsDuring, requireNoHarm, roller, startLoad } from '../swaps.ts';

/** The roll's events, and the moments within its phases that the report names. */
function phasesOf(events, { flippedAt, oldStoppedAt }) {
  return [
    ...events.map(({ at, phase, reason }) => ({
      at,
      name: reason ? `${phase}: ${reason.slice(0, 60)}` : phase,
    })),
    { at: flippedAt, name: 'after the switch' },
    { at: oldStoppedAt, name: 'after the old server has stopped' },
  ]
    .map(({ at, name }) => ({ from: Date.parse(at), name }))
    .sort((a, b) => a.from - b.from);
}

/** A wait belongs to the phase in which its middle lies. */
function waitsByPhase(phases, waits, gapMs) {
  const middles = waits.map(({ at, ms }) => ({ at: at - ms / 2, ms })).sort((a, b) => b.ms - a.ms);
  const rows = [{ from: waits[0].at - gapMs, name: 'before the first event' }, ...phases].flatMap(
    ({ from, name }, index) => {
      const to = phases[index]?.from ?? waits.at(-1).at;
      const worst = middles.find(({ at, ms }) => ms > 0 && at >= from && at < to);
      return worst
        ? [[name, to - from, worst.ms, Math.round(worst.at - from), worst.ms === gapMs ? '<- the worst' : '']]
        : [];
    },
  );
  return table([['PHASE', 'LASTS MS', 'LONGEST WAIT', 'AT MS', ''], ...rows]);
}

export async function run(stage, { rounds }) {
  const baton = await stage.baton({ store: { kind: 'kine' } });
  const load = await startLoad(stage, baton);
  let rollMs;
  await gapsDuring(load, () => {});
  const latencies = await alternate(rounds, {
    async ours() {
      const events = [];
      let report;
      const { gapMs, waits } = await gapsDuring(load, async () => {
        rollMs = await timed(async () => {
          report = await roller(baton)((event) => events.push(event));
        });
      });
      console.error(
        `a roll of ${rollMs} ms: ${gapMs} ms\n${waitsByPhase(phasesOf(events, report), waits, gapMs)}`,
      );
      return gapMs;
    },
    async theirs() {
      const { gapMs } = await gapsDuring(load, () => sleep(rollMs, interrupted));
      console.error(`no roll: ${gapMs} ms`);
      return gapMs;
    },
  });
  requireNoHarm(await load.finish());
  const [what, baseline] = ['Worst latency during a roll', 'the same load with no roll'];
  return [ratioRow({ what, baseline, unit: 'ms', target: 1.3, goal: 1.1, ...latencies })];
}
