// @module-tag real

import { connect } from 'nats';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { connectionOptions } from '../../shared/bus/options.ts';
import { allReports, expectOnlySlot, smallStack, unnoticed } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  const create = (name, rest) => baton.apply({ name, stack: smallStack, labels: { env: 'prod' }, ...rest });
  await Promise.all([
    create('one-1'),
    // 1.34 no longer knows that gate, and exits.
    create('one-2', { featureGates: { PodDisruptionConditions: true } }),
    create('one-3'),
  ]);
  await Promise.all([
    create('one-4', { version: versions.new }),
    create('one-5'),
    create('spare', { labels: { env: 'test' } }),
  ]);
});
afterAll(() => baton?.destroy());

const roll = (...flags) => [
  'fleet',
  'roll',
  '--selector',
  'env=prod',
  '--to',
  versions.new,
  '--allow-minor',
  '--soak',
  '1s',
  ...flags,
];
const fleet = async (id) => (await baton.client.ask('fleets', { id }))[0];
const states = ({ clusters }) => clusters.map(({ state }) => state);
const ending = async (id) => {
  await expect.poll(() => fleet(id), { timeout: 180_000 }).toMatchObject({ phase: 'done' });
  return fleet(id);
};

it.each([
  [['--selector', 'env=staging', '--to', versions.new], 'matches no running cluster'],
  [['--selector', 'env=prod', '--to', versions.new], 'pass --allow-minor'],
  [['--selector', 'env in (prod)', '--to', versions.new], 'expected labels such as'],
  [['--selector', 'env=prod', '--to', 'v1.34.3+k3s1'], 'no --to is for that'],
])('%j is refused', async (flags, why) => {
  expect(await baton.refusal('fleet', 'roll', ...flags)).toContain(why);
  expect(await baton.json('fleet', 'status')).toEqual([]);
});

it('a dry run shows the waves, and with a version for each minor all are skipped', async () => {
  const { clusters } = await baton.json(...roll('--dry-run', '--wave-size', '2'));
  expect(clusters.map(({ cluster, wave }) => [cluster, wave])).toEqual([
    ['one-1', 0],
    ['one-2', 1],
    ['one-3', 1],
    ['one-4', undefined],
    ['one-5', 2],
  ]);
  const same = await baton.json('fleet', 'roll', '-l', 'env=prod', '--to', versions.old, versions.new);
  expect([same.outcome, new Set(states(same))]).toEqual(['succeeded', new Set(['skipped'])]);
});

it('no cluster rolls if the programs cannot be fetched', async () => {
  const { stdout, exitCode } = await baton.run(
    'fleet',
    'roll',
    '-l',
    'env=test',
    '--to',
    'v1.33.999',
    '--json',
  );
  expect([exitCode, JSON.parse(stdout)]).toMatchObject([
    1,
    { outcome: 'halted', clusters: [{ state: 'failed', error: expect.stringContaining('v1.33.999') }] },
  ]);
  expect(await allReports(baton, 'spare')).toEqual([]);
});

it('a fleet is paused, resumed, survives its scheduler, and halts at a failure, unnoticed', {
  tags: 'ci',
}, async () => {
  await baton.json(...roll('--id', 'first', '--wave-size', '1', '--detach'));
  await expect.poll(() => baton.record('one-1').roll?.stage, { interval: 10 }).toBe('placing');
  const summary = await unnoticed(baton, 'one-2', async () => {
    await baton.json('fleet', 'pause', 'first');
    await expect.poll(async () => states(await fleet('first'))[0]).toBe('succeeded');
    expect(await baton.refusal(...roll())).toContain('is in fleet roll first');
    await baton.kill('roll-scheduler');
    await baton.up();
    expect(await fleet('first')).toMatchObject({ phase: 'paused', wave: 0 });
    await baton.json('fleet', 'resume', 'first');
    return ending('first');
  });
  expect(summary).toMatchObject({ outcome: 'halted', error: 'one-2 failed, and the failure budget is 0' });
  expect(states(summary)).toEqual(['succeeded', 'failed', 'notRolled', 'skipped', 'notRolled']);
  expect(summary.clusters[1].error).toContain('PodDisruptionConditions');
  expect(await baton.refusal('fleet', 'resume', 'first')).toContain('has ended: halted');
});

it('a cancel calls off the roll that has not switched', async () => {
  await baton.json(
    'fleet',
    'roll',
    '-l',
    'env=test',
    '--to',
    versions.new,
    '--allow-minor',
    '--id',
    'cancelled',
    '--detach',
  );
  await expect.poll(() => baton.record('spare').roll?.stage, { interval: 10 }).toBe('placing');
  expect(await baton.json('fleet', 'cancel', 'cancelled')).toMatchObject({
    outcome: 'cancelled',
    clusters: [{ state: 'notRolled' }],
  });
  await expectOnlySlot(baton, 'spare', 'a');
});

it('within its budget a fleet goes on, one roll at a time on a host, through a crash, to one report', async () => {
  await baton.json(...roll('--id', 'second', '--canary', '0', '--failure-budget', '1', '--detach'));
  await expect.poll(() => baton.record('one-3').roll?.stage, { interval: 10 }).toBe('placing');
  await baton.kill('roll-scheduler');
  await baton.up();
  const summary = await ending('second');
  expect([summary.outcome, ...states(summary)]).toEqual([
    'partial',
    'skipped',
    'failed',
    'succeeded',
    'skipped',
    'succeeded',
  ]);
  const [[earlier, ...more], [later]] = await Promise.all(
    ['one-3', 'one-5'].map((name) => allReports(baton, name)),
  );
  expect(more).toEqual([]);
  expect(later.startedAt >= earlier.doneAt).toBe(true);

  const nats = await connect(connectionOptions(busAddress(baton.layout, 'operator', {})));
  onTestFinished(() => nats.close());
  const { state } = await (await nats.jetstreamManager()).streams.info('BATON_FLEET_REPORTS', {
    subjects_filter: 'baton.fleets.report.second',
  });
  expect(state.subjects).toEqual({ 'baton.fleets.report.second': 1 });
});
