// Counts failed requests and ended watches in many upgrades. Each run adds to the counts of the runs before it.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { Load, standardMix } from '../../../shared/kube/load/load.ts';
import { sleep } from '../../../shared/system/time.ts';
import { countUpgrade, resumed } from '../failures/count.ts';
import { keyOf, rowsOf, sidesOf, wantedUpgrades } from '../failures/rows.ts';
import { sides } from '../failures/sides.ts';
import { timed } from '../ratio.ts';
import { thisMachine } from '../results.ts';
import { interrupted, staged } from '../stage.ts';

const marginMs = 1000;
/** For taking a side down, and for an upgrade that is slower than the ones before it. */
const spareMs = 30_000;

/**
 * A digest of what is counted and how: the built programs, the sides, the machine and Node. Docs and comments in the
 * programs are no part of it. Nor are the programs for the baseline, whose requests pass through none of them.
 */
function digestOfSource(side) {
  const dist = new URL('../../../dist/', import.meta.url);
  const built = readdirSync(dist)
    .filter((name) => name.endsWith('.js') && side !== 'haproxy')
    .sort();
  const method = ['failures.ts', '../failures/sides.ts', '../failures/count.ts', '../balanced.ts'];
  const hash = createHash('sha256').update(`${thisMachine()} ${process.version}`);
  for (const name of built) hash.update(readFileSync(new URL(name, dist)));
  for (const path of method) hash.update(readFileSync(new URL(path, import.meta.url)));
  return hash.digest('hex').slice(0, 16);
}

/** Each upgrade has new clients, which read back all their writes at its end. */
async function countSide(stage, name, count, options, endsAt) {
  const { endpoint, forward, back } = await sides[name](stage, options);
  // Only a terminating front claims to protect the clients that doze.
  const mix = { ...standardMix, dozing: options.front === 'terminate' ? 20 : 0 };
  const timeIsLeft = (ms) => Date.now() + ms + spareMs < endsAt;
  for (
    let turn = 0, longestMs = 0;
    count.upgrades < options.upgrades && (turn === 0 || timeIsLeft(longestMs));
    turn++
  ) {
    async function upgrade() {
      await sleep(marginMs);
      await (turn % 2 === 0 ? forward() : back());
      await sleep(marginMs);
    }
    const ms = await timed(async () => {
      const load = await Load.start(endpoint, mix);
      await countUpgrade({ count, load, upgrade, save: options.save, signal: interrupted });
    });
    longestMs = Math.max(longestMs, ms);
    console.error(`${name}, in ${Math.round(ms / 1000)} s: ${JSON.stringify(count)}`);
  }
}

export async function run(
  _,
  { progress, save, endsAt, store, front, together, upgrades = wantedUpgrades, sides: chosen },
) {
  const counts = progress?.counts ?? {};
  const options = { store, front, upgrades, save: () => save(rowsOf(counts), { counts }) };
  const countOf = (name) => resumed(counts[keyOf(name, options)], digestOfSource(name));
  const due = sidesOf(options).filter(
    (name) => (chosen?.includes(name) ?? true) && countOf(name).upgrades < upgrades,
  );

  const errors = [];
  function count(name, until) {
    const kept = countOf(name);
    console.error(`${name}: ${kept.upgrades} upgrades have been counted on this source and machine`);
    counts[keyOf(name, options)] = kept;
    return staged((stage) => countSide(stage, name, kept, options, until)).catch((error) =>
      errors.push(error),
    );
  }
  if (together) await Promise.all(due.map((name) => count(name, endsAt)));
  else
    for (const [index, name] of due.entries())
      await count(name, Date.now() + (endsAt - Date.now()) / (due.length - index));
  if (errors.length > 0)
    throw new AggregateError(errors, 'a side has stopped, and the counts so far are kept');
  options.save();
  return rowsOf(counts);
}
