// @module-tag real
// @module-tag offline
// @module-tag upstream

import { expect, it, onTestFinished } from 'vitest';
import { Load, standardMix } from '../../shared/kube/load/load.ts';
import { writeFile } from '../support/basics.ts';
import { expectNoHarm, expectOnlySlot } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { startTouchyClients } from '../support/touchy-clients.ts';
import { newestKubectl, supportedVersions } from '../support/upstream.ts';

const cluster = 'prod';
const minorOf = (version) => /\d+\.\d+/.exec(version)[0];

/** Each minor is entered reversibly and left again. Then it is kept: by `finalize` and by a plain upgrade in turn. */
const steps = supportedVersions.slice(1).flatMap((to, index) => {
  const from = supportedVersions[index];
  const reversibly = { command: ['roll', '--to', to, '--reversible'], version: to, emulates: minorOf(from) };
  const forGood =
    index % 2 === 0
      ? [reversibly, { command: ['finalize'], version: to }]
      : [{ command: ['roll', '--to', to], version: to }];
  return [reversibly, { command: ['rollback'], version: from }, ...forGood];
});

async function startCluster(store, front) {
  const baton = await Installation.start({ bounds: { watch: '0s' } });
  onTestFinished(() => baton.destroy(), 120_000);
  const lines = [
    `name: ${cluster}`,
    'distribution: kubernetes',
    `version: ${supportedVersions[0]}`,
    'store:',
    `  kind: ${store}`,
    ...(front === 'default' ? [] : [`front: ${front}`]),
  ];
  await baton.json('apply', '-f', writeFile(baton.layout.path('cluster.yaml'), lines.join('\n')));
  return baton;
}

it.each([
  ['etcd', 'default'],
  ['kine', 'default'],
  ['etcd', 'passthrough'],
  ['kine', 'passthrough'],
])('%s with the %s front crosses every supported minor, and no request fails', async (store, front) => {
  const baton = await startCluster(store, front);
  // Only the default front protects the clients that doze, or that never open a watch again.
  const protectsAll = front === 'default';
  const load = await Load.start(baton.endpoint(cluster), { ...standardMix, dozing: protectsAll ? 10 : 0 });
  onTestFinished(() => load.abandon());
  const touchy = protectsAll && (await startTouchyClients(baton, cluster, newestKubectl));
  if (touchy) onTestFinished(touchy.abandon);

  for (const { command, version, emulates } of steps) {
    const [verb, ...flags] = command;
    const step = `${store}, ${front}: ${command.join(' ')}`;
    const report = await baton.json(verb, cluster, ...flags);
    const { requests, failures, errors } = load.tally.counts;
    console.log(`${step}: ${report.outcome}; ${failures} of ${requests} requests have failed so far`);
    expect(report, step).toMatchObject({
      outcome: 'succeeded',
      toVersion: version,
      ...(protectsAll && { watchesEnded: 0, streamsCut: 0 }),
    });
    expect(report.emulates, step).toBe(emulates);
    expect(errors, step).toEqual([]);
    expect((await baton.kube(cluster, '/version')).gitVersion, step).toBe(version);
  }

  if (touchy) expect((await touchy.finish()).errors).toEqual([]);
  const counts = await load.finish();
  expectNoHarm(counts);
  if (protectsAll) expect(counts.relists).toBe(0);
  await expectOnlySlot(baton, cluster, steps.length % 2 === 0 ? 'a' : 'b');
});
