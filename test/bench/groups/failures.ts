// Many rolls of the newest Kubernetes under load, on each store and with each front.

import { Load, standardMix } from '../../../shared/kube/load/load.ts';
import { sleep } from '../../../shared/system/time.ts';
import { startTouchyClients } from '../../support/touchy-clients.ts';
import { newestKubectl, supportedVersions } from '../../support/upstream.ts';
import { countRow } from '../ratio.ts';
import { cluster, interrupted, staged } from '../stage.ts';

const version = supportedVersions.at(-1);
const marginMs = 250;

/** Only a terminating front protects the clients that doze, or that never open a watch again. */
async function count(stage, kind, front, rolls) {
  const protectsAll = front === 'terminate';
  const baton = await stage.baton({ version, store: { kind }, front });
  const load = await Load.start(baton.endpoint(cluster), { ...standardMix, dozing: protectsAll ? 20 : 0 });
  stage.defer(() => load.abandon());
  const touchy = protectsAll && (await startTouchyClients(baton, cluster, newestKubectl));
  if (touchy) stage.defer(touchy.abandon);

  const total = { failed: 0, requests: 0 };
  function add(label, failed, requests, notes) {
    total.failed += failed;
    total.requests += requests;
    console.error(`${kind}, ${front}, ${label}: ${total.failed} of ${total.requests} failed`, ...notes);
  }
  const harmIn = ({ failures, lostWrites, missedEvents, relists }) =>
    failures + lostWrites + missedEvents + (protectsAll ? relists : 0);

  for (let done = 1; done <= rolls; done++) {
    await sleep(marginMs, interrupted);
    const { outcome, error, watchesEnded = 0, warnings = [] } = await baton.roll(cluster);
    const counts = load.tally.take();
    const failed = harmIn(counts) + watchesEnded + Number(outcome !== 'succeeded');
    add(`${done}/${rolls}`, failed, counts.requests, [
      error ?? '',
      ...warnings,
      ...counts.errors.slice(0, 2),
    ]);
  }
  await sleep(marginMs);
  if (touchy) {
    const { requests, events, errors } = await touchy.finish();
    add('with the other clients', errors.length, requests, [
      `kubectl printed ${events} events`,
      ...errors.slice(0, 5),
    ]);
  }
  const last = await load.finish();
  add('in all', harmIn(last), last.requests, last.errors.slice(0, 2));
  return countRow(
    `Failed requests in ${rolls} rolls of ${version}: ${kind}, ${front}`,
    total.failed,
    total.requests,
  );
}

/** The stores roll side by side, since only counts are taken. */
export async function run(_, { rolls, fronts }) {
  const rows = [];
  for (const front of fronts) {
    const sides = await Promise.allSettled(
      ['kine', 'etcd'].map((kind) => staged((stage) => count(stage, kind, front, rolls))),
    );
    for (const side of sides) {
      if (side.status === 'rejected') throw side.reason;
      rows.push(side.value);
    }
  }
  return rows;
}
