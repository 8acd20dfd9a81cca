// Many rolls under load, on each store and with each front.

import { serverOf } from '../../../shared/host/record.ts';
import { Load, standardMix } from '../../../shared/load/load.ts';
import { sleep } from '../../../shared/time.ts';
import { versions } from '../../support/installation.ts';
import { countRow } from '../ratio.ts';
import { cluster, interrupted, staged } from '../stage.ts';

const mixes = { terminate: { ...standardMix, dozing: 20 }, passthrough: standardMix };

const marginMs = 250;

const easedMs = 400;

/** Whether a roll is waiting for its server or its controller-manager. On full cores that takes three times as long. */
function isStarting(record) {
  const { roll, members } = record;
  if (!roll) return false;
  const waits = ({ name, ready }) => name === 'kube-controller-manager' && !ready;
  return !serverOf(record, roll.to)?.ready || members.some(waits);
}

/** A roll whose switch and handover get the full load. Returns whether it succeeded. */
async function roll(baton, load, version) {
  const easing = setInterval(() => {
    load.easedMs = isStarting(baton.record(cluster)) ? easedMs : 0;
  }, 100);
  try {
    const { outcome, error } = await baton.roll(cluster, { version });
    if (outcome !== 'succeeded') console.error(`a roll was ${outcome}: ${error}`);
    return outcome === 'succeeded';
  } finally {
    clearInterval(easing);
    load.easedMs = 0;
  }
}

/** A cluster under load, and its totals so far. */
async function loaded(stage, kind, front) {
  const baton = await stage.baton({ store: { kind }, front });
  await baton.json('tools', 'install', `kubernetes@${versions.new}`);
  const load = await Load.start(baton.endpoint(cluster), mixes[front]);
  stage.defer(() => load.abandon());
  return { name: `${kind}, ${front}`, baton, load, failed: 0, requests: 0 };
}

function add(side, label, { failures, lostWrites, missedEvents, requests, errors }) {
  side.failed += failures + lostWrites + missedEvents;
  side.requests += requests;
  console.error(`${side.name} ${label}: ${side.failed} of ${side.requests} failed`, ...errors.slice(0, 2));
}

/** The stores roll side by side, since only counts are taken, and in step, so that both loads ease together. */
async function count(stage, front, rolls) {
  const sides = [await loaded(stage, 'kine', front), await loaded(stage, 'etcd', front)];
  for (let done = 0; done < rolls; done++) {
    await sleep(marginMs, interrupted);
    const version = done < rolls / 2 ? versions.old : versions.new;
    await Promise.all(
      sides.map(async (side) => {
        if (!(await roll(side.baton, side.load, version))) side.failed++;
        add(side, `${done + 1}/${rolls}`, side.load.tally.take());
      }),
    );
  }
  await sleep(marginMs);
  for (const side of sides) add(side, 'in all', await side.load.finish());
  return sides.map(({ name, failed, requests }) =>
    countRow(`Failed requests in ${rolls} rolls: ${name}`, failed, requests),
  );
}

export async function run(_, { rolls, fronts }) {
  const rows = [];
  for (const front of fronts) rows.push(...(await staged((stage) => count(stage, front, rolls))));
  return rows;
}
