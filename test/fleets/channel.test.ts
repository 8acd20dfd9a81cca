// @module-tag real
// Real clusters, with the real programs of two patches. A server on loopback stands in for the makers' site.

import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { markStable } from '../channels/support.ts';
import { allReports, expectOnlySlot, smallStack, unnoticed } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { programsOf, whenRun } from '../support/programs.ts';
import { arch, sha256, startMirror } from '../tools/support.ts';

const [first, broken, patch] = ['v1.34.0', 'v1.34.1', versions.new];
const inThreeDays = new Date(Date.now() + 3 * 864e5).toLocaleString('en', {
  weekday: 'short',
  timeZone: 'UTC',
});
const closed = [{ days: [inThreeDays], from: '02:00', to: '04:00', timeZone: 'UTC' }];
const open = [{ from: '00:00', to: '24:00', timeZone: 'UTC' }];
const names = ['one', 'three', 'two'];

let baton;
let mirror;
let closeMirror;

function publish(version, programs) {
  for (const [name, content] of Object.entries(programs)) {
    const path = `/dl.k8s.io/release/${version}/bin/linux/${arch}/${name}`;
    mirror.files.set(path, content).set(`${path}.sha256`, sha256(content));
  }
  markStable(mirror, version);
}

async function eachProgram(version, content) {
  const programs = Object.entries(await programsOf('kubernetes', version));
  return Object.fromEntries(programs.map(([name, path]) => [name, content(path)]));
}

const fileOf = (name, more) => ({
  name,
  version: first,
  channel: '1.34',
  stack: smallStack,
  labels: { env: 'prod' },
  ...more,
});
const channel = async () => (await baton.client.ask('channels', {}))[0];
const standings = async () => (await channel())?.clusters.map(({ version, state }) => `${version} ${state}`);
const slowly = { timeout: 200_000, interval: 1000 };

/** Only the channel's looks fetch the list meanwhile. */
async function afterTwoLooks() {
  const fetches = () => mirror.requests.filter(({ url }) => url.endsWith('/stable.txt')).length;
  const before = fetches();
  await expect.poll(fetches).toBeGreaterThan(before + 2);
}

beforeAll(async () => {
  mirror = await startMirror((close) => {
    closeMirror = close;
  });
  markStable(mirror, first, 'v1.35.12');
  const atHand = await Promise.all(
    [['kubernetes', first], ['etcd'], ['etcdutl'], ['nats-server']].map((tool) => programsOf(...tool)),
  );
  baton = new Installation();
  Object.assign(baton.env, {
    BATON_CACHE_DIR: baton.layout.path('cache'),
    BATON_TOOLS_SOURCE: 'releases',
    BATON_TOOLS_MIRROR: mirror.url,
    BATON_TOOLS_PATH: atHand.map((programs) => dirname(Object.values(programs)[0])).join(':'),
  });
  baton.configure({ bounds: { watch: '0s', channelCheck: '2s', channelSoak: '2s' } });
  await baton.up();
  await Promise.all(names.map((name) => baton.apply(fileOf(name, { channel: undefined }))));
});

afterAll(async () => {
  await baton?.destroy();
  closeMirror?.();
});

it('no list is fetched until a command or a channel needs it', async () => {
  expect(mirror.requests).toEqual([]);
  expect((await baton.run('versions')).stdout).toMatch(
    /^1\.35 +v1\.35\.12 .*2027-02-28 +-\n1\.34 +v1\.34\.0 .* v1\.34\.0$/m,
  );
  for (const name of names) await baton.apply(fileOf(name, name === 'three' && { windows: closed }));
  await expect.poll(standings).toEqual(names.map(() => `${first} current`));
});

it('a patch that does not start halts the channel at its canary, past a restart and a newer patch', async () => {
  publish(
    broken,
    await eachProgram(first, () => `#!/bin/sh\n${whenRun('exit 3')}\necho Kubernetes ${broken}\n`),
  );
  await expect.poll(() => baton.status('two'), slowly).toMatchObject({ channelHalt: { cluster: 'one' } });
  await baton.kill('roll-scheduler');
  publish(patch, await eachProgram(patch, readFileSync));
  await baton.up();
  await afterTwoLooks();

  expect(await Promise.all(names.map((name) => allReports(baton, name)))).toMatchObject([
    [{ outcome: 'aborted', toVersion: broken }],
    [],
    [],
  ]);
  await expectOnlySlot(baton, 'one', 'a');
  for (const words of [['channel', 'status'], ['status'], ['status', 'two']])
    expect((await baton.run(...words)).stdout).toMatch(
      /baton channel resume 1\.34.*the roll of one to v1\.34\.1/,
    );
});

it('after a resume, two schedulers give each cluster the patch once, unnoticed, and inside its window', async () => {
  const second = baton.run('service', 'roll-scheduler');
  onTestFinished(async () => {
    second.kill();
    await second;
  });
  await expect
    .poll(async () => (await baton.client.services()).filter(({ name }) => name === 'roll-scheduler'))
    .toHaveLength(2);
  await unnoticed(baton, 'two', async () => {
    await baton.json('channel', 'resume', '1.34');
    await expect.poll(() => allReports(baton, 'two'), slowly).toHaveLength(1);
  });
  await expect.poll(standings, slowly).toEqual([`${patch} current`, `${first} waiting`, `${patch} current`]);
  expect((await baton.status('three')).roll).toBeUndefined();
  await baton.apply(fileOf('three', { windows: open }));
  await expect.poll(standings, slowly).toEqual(names.map(() => `${patch} current`));

  const [[, ...one], three, two] = await Promise.all(names.map((name) => allReports(baton, name)));
  const taken = { outcome: 'succeeded', fromVersion: first, toVersion: patch, login: 'baton' };
  expect([two, one, three]).toMatchObject(
    ['channel 1.34, as its canary', 'channel 1.34', 'channel 1.34'].map((reason) => [{ ...taken, reason }]),
  );
  expect(one[0].startedAt > two[0].doneAt).toBe(true);
  for (const name of names) expect((await baton.kube(name, '/version')).gitVersion).toBe(patch);
});

it('the file with the older patch is unchanged, and a change of its settings keeps the patch', async () => {
  const apply = (more) =>
    baton.client.ask('apply', {
      spec: {
        distribution: 'kubernetes',
        store: { kind: 'etcd' },
        bindAddress: '127.0.0.1',
        ...fileOf('two', more),
      },
      ...{ id: 'settings', dryRun: false, allowDowngrade: false, repair: false },
    });
  expect(await apply()).toEqual({ action: 'none', changes: [] });
  expect(await apply({ sans: ['two.test'] })).toMatchObject({ action: 'roll', changes: [{ field: 'sans' }] });
  expect(await baton.client.follow('two', 'settings')).toMatchObject({
    outcome: 'succeeded',
    toVersion: patch,
  });
  expect((await baton.status('two')).wanted.served).toBe(true);
});

it('a rollback halts the channel, and the cluster does not take that patch again', async () => {
  await baton.json('rollback', 'one');
  await expect.poll(channel).toMatchObject({ halt: { reason: `one went back from ${patch} to ${first}` } });
  await baton.json('channel', 'resume', '1.34');
  await afterTwoLooks();
  expect(await standings()).toEqual([`${first} held`, `${patch} current`, `${patch} current`]);
  expect((await channel()).halt).toBeUndefined();
});

it('a minor means its newest patch, and the same request stays the same when that changes', async () => {
  expect(await baton.json('plan', 'one', '--to', '1.34')).toMatchObject({ toVersion: patch });
  const { clusters } = await baton.json('fleet', 'roll', '-l', 'env=prod', '--to', '1.34', '--dry-run');
  expect(clusters.map(({ toVersion }) => toVersion)).toEqual([patch, patch, patch]);
  const report = await baton.roll('one', { id: 'newest', version: '1.34' });
  expect(report).toMatchObject({ outcome: 'succeeded', toVersion: patch });

  await baton.json('channel', 'halt', '1.34');
  markStable(mirror, 'v1.34.4');
  expect(await baton.roll('one', { id: 'newest', version: 'v1.34' })).toEqual(report);
  expect(await baton.refusal('roll', 'one', '--id', 'newest', '--to', patch)).toContain('is taken');
});

it('the list is shown as old once the mirror is gone', async () => {
  await baton.json('versions');
  closeMirror();
  expect(await baton.refusal('versions')).toMatch(
    /v1\.34\.4.*warning: the list of versions on host \S+ is old, from 20/s,
  );
  expect((await channel()).warnings).toEqual([expect.stringContaining('is old')]);
});
