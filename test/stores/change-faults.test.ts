// @module-tag real
// A change of store that is cut short leaves one store, with every write.

import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { ownProcesses } from '../../shared/host/processes.ts';
import { listIfPresent } from '../../shared/system/files.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { sleep } from '../../shared/system/time.ts';
import { writeFile } from '../support/basics.ts';
import { addNotes, eventually, notesIn, smallStack, unnoticed } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { startPostgres } from '../support/postgres.ts';
import { etcdMinors, postgresMajors, programsOf, standIns, whenRun } from '../support/programs.ts';
import { askVault } from '../support/vault.ts';
import { applyStore, awaitUnbridged, cluster, expectOneStore, identitiesIn } from './changing.ts';

const spec = { name: cluster, stack: smallStack };
const onPostgres = { kind: 'kine', version: postgresMajors.old };
const baton = new Installation();

beforeAll(async () => {
  await programsOf('etcd', etcdMinors[0]);
  baton.configure({ programDirs: [baton.layout.path('programs')], bounds: { watch: '0s' } });
  await baton.up();
  await baton.apply({ ...spec, store: { kind: 'etcd', version: etcdMinors[0] } });
  await addNotes(baton, cluster, 'first');
}, 900_000);
afterAll(() => baton.destroy());

/** Freezes slot-placer as soon as its journal passes the test, which must still hold afterwards. */
async function freezeWhen(test) {
  while (!test(baton.record(cluster).storeChange ?? {})) await sleep(1);
  baton.signal('slot-placer', 'SIGSTOP');
  await sleep(100);
  expect(test(baton.record(cluster).storeChange ?? {})).toBeTruthy();
}

// kine is started once to make its table, and again at the switch.
const secondStartFails = `[ ! -e "$0.ran" ] || { echo 'out of luck' >&2; exit 1; }; touch "$0.ran"`;

async function breakKine(fault) {
  const dir = baton.layout.path('programs', 'kine');
  onTestFinished(standIns(dir, await programsOf('kine'), { kine: whenRun(fault) }));
}

it('comes back from a power cut while etcd has two members with a vote', async () => {
  const before = await identitiesIn(baton);
  await baton.client.ask('apply', {
    spec: { ...baton.record(cluster).slots.a.spec, store: { kind: 'etcd', version: etcdMinors[1] } },
    ...{ id: 'cut', dryRun: false, allowDowngrade: false, repair: false },
  });
  await freezeWhen(({ isCommitted }) => isCommitted);
  const members = baton.record(cluster).members.map(({ instance }) => instance);
  expect(isAlive(baton.member(cluster, 'former-etcd').instance)).toBe(true);
  await Promise.all([...members, ...ownProcesses(baton.layout)].map((each) => awaitExit(each, 0)));

  await baton.up();
  const report = await baton.client.follow(cluster, 'cut', () => {});
  expect(report).toMatchObject({ outcome: 'succeeded', toStore: `etcd ${etcdMinors[1]}` });
  await expectOneStore(baton);
  expect(await identitiesIn(baton)).toEqual(before);
  expect(listIfPresent(baton.layout.cluster(cluster, 'etcd'))).toHaveLength(1);
});

it('stays on its store, unnoticed, if the next one fails while the calls are held', async () => {
  await breakKine(secondStartFails);
  await unnoticed(baton, cluster, async () => {
    const { exitCode, stdout } = await baton.run(
      'apply',
      '-f',
      baton.file({ ...spec, store: onPostgres }),
      '--json',
    );
    const { report } = JSON.parse(stdout);
    expect(exitCode).toBe(1);
    expect(report).toMatchObject({
      outcome: 'aborted',
      error: expect.stringMatching(/out of luck.*The data is in the store that had it before/s),
    });
    await awaitUnbridged(baton, report);
  });
  expect((await baton.status(cluster)).storeName).toBe(`etcd ${etcdMinors[1]}`);
  expect(listIfPresent(baton.layout.cluster(cluster, 'postgres'))).toEqual([]);
});

it("empties a user's database that it has filled and not used", async () => {
  const postgres = await startPostgres(await programsOf('postgres'), 'planted');
  onTestFinished(postgres.stop);
  const store = { kind: 'kine', dsnFile: writeFile(baton.layout.path('dsn'), postgres.dsn('prod')) };
  await breakKine(secondStartFails);
  const report = await applyStore(baton, spec, store);
  expect(report).toMatchObject({ outcome: 'aborted', error: expect.stringContaining('out of luck') });
  await awaitUnbridged(baton, report);
  expect((await postgres.query('prod', 'SELECT FROM kine')).rowCount).toBe(0);
});

it('stays on its store if it is called off before the switch', async () => {
  await breakKine('exec sleep 600');
  const changing = applyStore(baton, spec, onPostgres);
  await eventually(() => expect(baton.record(cluster).storeChange).toBeDefined());
  await baton.client.ask('abort', { cluster });
  const report = await changing;
  expect(report).toMatchObject({
    errorCode: 'Cancelled',
    error: expect.stringContaining('The data is in the store that had it before'),
  });
  await awaitUnbridged(baton, report);
});

it('serves on if slot-placer dies while the calls are held, and then begins anew', async () => {
  const report = await unnoticed(baton, cluster, async () => {
    const changing = applyStore(baton, spec, onPostgres);
    await freezeWhen(({ heldBy, isCommitted }) => heldBy && !isCommitted);
    await baton.kill('slot-placer');
    await addNotes(baton, cluster, 'meanwhile');
    await baton.json('up', '--detach', '--no-restart');
    return changing;
  });
  expect(report).toMatchObject({ outcome: 'succeeded', toStore: expect.stringContaining('Postgres') });
  expect(await notesIn(baton, cluster)).toEqual(['first', 'meanwhile']);
  await expectOneStore(baton);
  expect(listIfPresent(baton.layout.cluster(cluster, 'postgres'))).toHaveLength(1);
});

it("takes the vault's data along, behind a pass-through front", async () => {
  const withVault = { ...spec, stack: [...smallStack, 'vault'], front: 'passthrough' };
  await baton.apply({ ...withVault, store: onPostgres });
  await askVault(baton, cluster, 'secret/data/kept', { method: 'POST', body: { data: { word: 'safe' } } });
  expect(await applyStore(baton, { ...withVault, stack: smallStack }, { kind: 'etcd' })).toMatchObject({
    outcome: 'refused',
    error: expect.stringContaining('take the vault out of the stack first'),
  });

  const report = await unnoticed(baton, cluster, () =>
    applyStore(baton, withVault, { kind: 'kine', version: postgresMajors.new }),
  );
  expect(report).toMatchObject({ outcome: 'succeeded' });
  await eventually(async () =>
    expect((await askVault(baton, cluster, 'secret/data/kept')).data.data).toEqual({ word: 'safe' }),
  );
  await expectOneStore(baton);
});
