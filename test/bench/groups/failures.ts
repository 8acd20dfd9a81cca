// Many rolls under load, on each store and with each front.

import { serverOf } from '../../../shared/host/record.ts';
import { standardMix } from '../../../shared/load/load.ts';
import { versions } from '../../support/installation.ts';
import { countRow } from '../ratio.ts';
import { cluster, staged } from '../stage.ts';
import { measure } from '../swaps.ts';

const mixes = { passthrough: standardMix, terminate: { ...standardMix, dozing: 20 } };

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

const count = (kind, front, rolls) =>
  staged(async (stage) => {
    const baton = await stage.baton({ store: { kind }, front });
    await baton.json('tools', 'install', `kubernetes@${versions.new}`);
    let failedRolls = 0;
    const { failures, lostWrites, missedEvents, requests } = await measure(
      baton,
      `${kind}, ${front}`,
      mixes[front],
      rolls,
      async (index, load) => {
        if (!(await roll(baton, load, index < rolls / 2 ? versions.old : versions.new))) failedRolls++;
      },
      marginMs,
    );
    return countRow(
      `Failed requests in ${rolls} rolls: ${kind}, ${front}`,
      failures + lostWrites + missedEvents + failedRolls,
      requests,
    );
  });

export async function run(_, { rolls }) {
  const rows = [];
  for (const front of Object.keys(mixes)) {
    // Side by side, since only counts are taken. Each must have cleared its stage before an error is passed on.
    const both = ['kine', 'etcd'].map((kind) => count(kind, front, rolls));
    await Promise.allSettled(both);
    rows.push(...(await Promise.all(both)));
  }
  return rows;
}
