// @module-tag real
// @module-tag ci

// The last file wins, wherever the work on an earlier one has stalled. A host that holds its answer back makes the stall.
import { afterAll, beforeAll, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { eventually } from '../support/cluster.ts';
import { namesOf, Rig, specOf } from './rig.ts';

let rig;
beforeAll(async () => {
  rig = await Rig.start();
});
afterAll(() => rig?.destroy());

const windows = [{ days: ['Mon'], from: '02:00', to: '03:00', timeZone: 'UTC' }];
const newer = { version: 'v1.33.5', windows };
const flags = ['--wave-size=1', '--soak=0s', '--now'];

const applyOne = (spec, ...more) => rig.run(['apply', '-f', '-', ...more], { input: stringify(spec) });

/** Holds the next such command. It resolves, once that has come, to the function that lets it go on. */
function stallAt(step, cluster) {
  return new Promise((reached) => {
    rig.before = (verb, { name }) => {
      if (verb !== step || name !== cluster) return undefined;
      rig.before = () => {};
      return new Promise((go) => reached(() => go(undefined)));
    };
  });
}

async function twoClusters(team) {
  const specs = namesOf(team, 2).map((name) => specOf(name, { labels: { team } }));
  expect((await rig.apply(rig.write(team, specs), ...flags)).exitCode).toBe(0);
  return specs;
}

/** Starts a fleet roll whose canary is the first file, and stalls the next turn. */
async function stallTurn(files, cluster, ...more) {
  const canary = stallAt('place', files[0].name);
  const { results: fleet } = await rig.apply(rig.write(cluster, files), ...flags, '--detach', ...more);
  const finishCanary = await canary;
  const turn = stallAt('describe', cluster);
  finishCanary();
  const go = await turn;
  async function resume() {
    go();
    return eventually(async () => {
      const [summary] = await rig.client.ask('fleets', { id: fleet.id });
      expect(summary.phase).toBe('done');
      return summary.clusters.find((each) => each.cluster === cluster);
    });
  }
  return { id: fleet.id, resume };
}

const superseded = { state: 'failed', errorCode: 'Superseded' };

it('a file that changes nothing overrules an apply that has stalled', async () => {
  const [spec] = await twoClusters('single');
  const before = structuredClone(rig.records.get(spec.name));
  const stalled = stallAt('describe', spec.name);
  const earlier = applyOne({ ...spec, ...newer }, '--now');
  const go = await stalled;
  expect((await applyOne(spec)).exitCode).toBe(0);
  go();
  expect((await earlier).stderr).toContain('another file has just been applied');
  expect(rig.records.get(spec.name)).toEqual(before);
});

it('takes two applies of one unchanged file at once', async () => {
  const spec = specOf('twice', { hosts: ['north'] });
  expect((await applyOne(spec)).exitCode).toBe(0);
  const stalled = stallAt('describe', spec.name);
  const earlier = applyOne(spec);
  const go = await stalled;
  expect((await applyOne(spec)).exitCode).toBe(0);
  go();
  expect(await earlier).toMatchObject({ exitCode: 0 });
});

it.each([
  ['a file', 'file', (specs) => applyOne(specs[1])],
  ['a directory', 'directory', (specs) => rig.apply(rig.write('later', specs), ...flags)],
])('%s that changes nothing overrules a turn that has stalled', async (_, team, applyLater) => {
  const [first, second] = await twoClusters(team);
  const before = structuredClone(rig.records.get(second.name));
  const files = [first, second].map((spec) => ({ ...spec, ...newer }));
  const { resume } = await stallTurn(files, second.name);
  expect((await applyLater([files[0], second])).exitCode).toBe(0);
  expect(await resume()).toMatchObject(superseded);
  expect(rig.records.get(second.name)).toEqual(before);
});

it('a directory overrules the stalled turn of a fleet roll that has been cancelled', async () => {
  const [first, second] = await twoClusters('cancelled');
  const files = [first, second].map((spec) => ({ ...spec, ...newer }));
  const { id, resume } = await stallTurn(files, second.name);
  await rig.client.ask('steerFleet', { id, action: 'cancel' });
  expect((await rig.apply(rig.write('later', [files[0], second]), ...flags)).exitCode).toBe(0);
  expect(await resume()).toMatchObject(superseded);
  expect(await rig.client.ask('status', { cluster: second.name })).toMatchObject({
    wanted: { version: second.version, served: true },
  });
});

it('a prune that has stalled does not stop a cluster whose file has come back', async () => {
  const [first, second] = await twoClusters('prune');
  const prune = ['--prune', '--selector=team=prune'];
  const { resume } = await stallTurn([{ ...first, ...newer }], second.name, ...prune);
  expect((await applyOne(second)).exitCode).toBe(0);
  expect(await resume()).toMatchObject(superseded);
  expect(rig.records.get(second.name).state).toBe('running');
});

it('refuses a file while its cluster is being deleted, and starts the cluster afterwards', async () => {
  const [spec] = await twoClusters('deleting');
  const stalled = stallAt('delete', spec.name);
  const deleted = rig.run(['delete', spec.name]);
  const go = await stalled;
  expect((await applyOne(spec)).stderr).toContain(`${spec.name} is being deleted`);
  rig.records.get(spec.name).state = 'deleting';
  expect((await applyOne(spec)).stderr).toContain(`${spec.name} is being deleted`);
  go();
  expect((await deleted).exitCode).toBe(0);
  expect((await applyOne(spec)).exitCode).toBe(0);
  expect(rig.records.get(spec.name).state).toBe('running');
});
