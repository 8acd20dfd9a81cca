// @module-tag real

import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { execa } from 'execa';
import { connect } from 'nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { busAddress } from '../../shared/bus/address.ts';
import { connectionOptions } from '../../shared/bus/options.ts';
import { standingOf } from '../../shared/contract/conditions.ts';
import { signalProcess } from '../../shared/system/signals.ts';
import { sleep } from '../../shared/system/time.ts';
import { allReports, smallStack, startRoll, untouched } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

const prod = { name: 'prod', stack: smallStack, labels: { env: 'prod' } };
let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
});
afterAll(() => baton?.destroy());

/** A command's exit code, with the fields of its JSON. */
async function answer(...args) {
  const { exitCode, stdout } = await baton.run(...args, '--json');
  return { exitCode, ...JSON.parse(stdout) };
}

/** A cluster file that no later one of that name overwrites. */
function fileAs(label, spec) {
  const path = baton.layout.path(`${label}.yaml`);
  renameSync(baton.file(spec), path);
  return path;
}

const taken = { exitCode: 1, errorCode: 'IdTaken' };

describe('baton apply', () => {
  it('applies each of several files, and a cluster named "no" has kubeconfigs that Go can read', async () => {
    const results = await baton.json('apply', '-f', baton.file({ name: 'no' }), '-f', baton.file(prod));
    expect(results).toMatchObject(
      ['no', 'prod'].map((name) => ({ name, action: 'create', status: { ready: true } })),
    );
    for (const [verb, field] of [
      ['kubeconfig', 'current-context'],
      ['get', 'name'],
    ])
      expect(parse((await baton.run(verb, 'no')).stdout, { version: '1.1' })[field]).toBe('no');
  });

  it('applies no file if one is refused, and names those that it left out', async () => {
    const files = [
      fileAs('bad', { name: 'bad', host: 'elsewhere' }),
      fileAs('later', { ...prod, labels: {} }),
    ];
    const { exitCode, stdout } = await baton.run('apply', ...files.flatMap((file) => ['-f', file]), '--json');
    expect([exitCode, JSON.parse(stdout)]).toMatchObject([
      1,
      [
        { name: 'bad', errorCode: 'UnknownHost' },
        { name: 'prod', errorCode: 'Cancelled' },
      ],
    ]);
    expect(await baton.refusal('apply', '-f', files[1], '-f', baton.file(prod))).toContain(
      'are both for prod',
    );
    expect((await baton.json('get', 'prod')).labels).toEqual(prod.labels);
  });

  const flagged = (flag) => ({ args: { apiserver: [flag] } });
  it.each([
    ['a downgrade', { version: 'v1.33.2' }, 'Downgrade'],
    ['a reserved flag', flagged('--secure-port=1'), 'NotAllowed'],
    ['a new service range', flagged('--service-cluster-ip-range=10.9.0.0/16'), 'BadSpec'],
    ['a minor too far', { version: 'v1.35.12' }, 'VersionSkew'],
    ['an unknown backup target', { backup: { copyTo: 'nowhere' } }, 'BadSpec'],
    ['a new cluster with a reserved flag', { name: 'new', ...flagged('--secure-port=1') }, 'NotAllowed'],
    [
      'a new cluster on a port that is held',
      () => ({ name: 'new', port: baton.record('no').front.port }),
      'PortTaken',
    ],
  ])('with --diff answers as it does without, for %s', async (_, change, errorCode) => {
    const file = baton.file({ ...prod, ...(typeof change === 'function' ? change() : change) });
    const foreseen = await untouched(baton, 'prod', () => answer('apply', '-f', file, '--diff'));
    const real = await answer('apply', '-f', file);
    expect(foreseen).toMatchObject({
      exitCode: real.exitCode,
      errorCode,
      error: (real.report ?? real).error,
    });
    expect(real.exitCode).not.toBe(0);
  });

  it('with --diff passes a sound file, and creates nothing', async () => {
    expect(await baton.apply({ ...prod, version: versions.new }, '--diff')).toMatchObject({ action: 'roll' });
    expect(await baton.apply({ name: 'new' }, '--diff')).toMatchObject({ action: 'create' });
    expect(await baton.json('status')).toMatchObject({
      clusters: [{ name: 'no' }, { name: 'prod' }],
      stored: [],
    });
  });
});

it('a healthy roll never shows as not Ready or as Drifted', async () => {
  let report;
  const rolled = baton.roll('no').then((ended) => {
    report = ended;
  });
  const seen = [];
  for (; !report; await sleep(20)) seen.push(await baton.status('no'));
  await rolled;
  expect(report).toMatchObject({ outcome: 'succeeded' });
  expect(seen.filter(({ roll }) => roll?.phase === 'retiring').length).toBeGreaterThan(3);
  expect(seen.filter((status) => !['ready', 'switching'].includes(standingOf(status)))).toEqual([]);
});

describe('a part that is stopped by a signal', () => {
  const member = (name) => () => baton.member('no', name).instance;
  const own = (name) => () => baton.processes(name)[0];

  it.each([
    ['kube-apiserver', member('kube-apiserver'), 'no is not Ready: kube-apiserver (pid'],
    ['etcd', member('etcd'), 'no is not Ready: etcd (pid'],
    ['kube-scheduler', member('kube-scheduler'), 'kube-scheduler (pid'],
    [
      'the terminator',
      own('terminator-no'),
      'no is not Ready: the front has no backend: the terminator (pid',
    ],
    ['the relay', own('relay'), 'no is not Ready: the front has no backend: the relay (pid'],
    ['slot-placer', own('slot-placer'), 'slot-placer on host'],
    ['host-authority', own('host-authority'), 'the state of no is unknown: host-authority on host'],
  ])('is named by status and by doctor: %s', async (name, find, words) => {
    await expect.poll(() => baton.status('no')).toMatchObject({ ready: true, unresponsive: [] });
    const id = find();
    signalProcess(id, 'SIGSTOP');
    const [one, all, doctor] = await Promise.all([
      baton.run('status', 'no'),
      baton.run('status'),
      baton.run('doctor', '--json'),
    ]).finally(() => signalProcess(id, 'SIGCONT'));
    expect(one.stdout).toContain(words);
    expect(all.stdout).toMatch(new RegExp(`${name} \\(pid \\d+\\) is stopped|no answer from .*${name}`));
    const problems = JSON.parse(doctor.stdout).filter(({ status }) => status === 'problem');
    expect([doctor.exitCode, problems.map(({ found }) => found).join()]).toEqual([
      1,
      expect.stringContaining(name),
    ]);
  });
});

it('a deleted cluster and a directory without a record are listed for as long as they are stored', async () => {
  await baton.json('delete', 'no');
  mkdirSync(baton.layout.cluster('stray', 'pki'), { recursive: true });
  writeFileSync(baton.layout.pki('stray', 'server-ca.key'), 'a key');
  const { clusters, stored } = await baton.json('status');
  expect([clusters, stored]).toMatchObject([
    [{ name: 'prod' }],
    [
      { cluster: 'no', why: 'deleted', path: baton.layout.cluster('no') },
      { cluster: 'stray', why: 'unrecorded' },
    ],
  ]);
  const [{ host }] = stored;
  expect((await baton.run('status')).stdout).toContain(`baton delete no --purge --host ${host}`);
  await baton.json('delete', 'no', '--purge', '--yes', '--host', host);
  expect(existsSync(baton.layout.cluster('no'))).toBe(false);
  expect((await baton.json('status')).stored).toMatchObject([{ cluster: 'stray' }]);
  expect(await answer('delete', 'no', '--purge', '--yes', '--host', host)).toMatchObject({
    exitCode: 1,
    errorCode: 'UnknownCluster',
  });
});

it('an abort in a soak that cannot be undone says so, and what serves', async () => {
  const roll = startRoll(baton, 'prod', { soak: '10m' });
  await roll.reached('^soaking');
  const { exitCode, stdout } = await baton.run('abort', 'prod');
  expect([exitCode, stdout]).toEqual([
    1,
    expect.stringContaining(`the abort undid nothing: slot b serves ${versions.old}`),
  ]);
  expect(stdout).not.toContain('undefined');
  await roll.report;
});

it('output that cannot be written is a failure', async () => {
  const { exitCode, stderr } = await execa(
    'sh',
    ['-c', '"$0" "$1" kubeconfig prod > /dev/full', baton.node, baton.program],
    {
      env: baton.env,
      reject: false,
    },
  );
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining('ENOSPC')]);
});

describe('an id', () => {
  const first = ['roll', 'prod', '--id', 'r1', '--now'];
  const fleet = ['fleet', 'roll', '-l', 'env=prod', '--id', 'f1', '--to'];

  it('is refused to another request while its roll runs, and the same request follows that roll', async () => {
    expect(await answer(...first, '--pause')).toMatchObject({ exitCode: 0, phase: 'paused' });
    expect(await answer(...first, '--to', versions.new)).toMatchObject(taken);
    for (const again of [[...first, '--pause', '--reason', 'again'], first.slice(0, -1)])
      expect(await answer(...again)).toMatchObject({ exitCode: 0, id: 'r1', phase: 'paused' });
    await baton.json('promote', 'prod');
  });

  it('is refused to every other kind of request once its roll has ended', () =>
    untouched(baton, 'prod', async () => {
      const report = await baton.client.findReport('prod', 'r1');
      expect(await baton.json(...first, '--pause')).toEqual(report);
      for (const other of [
        [...first, '--to', versions.new],
        ['rollback', 'prod', '--id', 'r1'],
        ['rollback', 'prod', '--id', 'r1', '--local'],
      ])
        expect(await answer(...other)).toMatchObject(taken);

      const spec = { ...(await baton.json('get', 'prod')), version: versions.new };
      const { name: backup } = await baton.json('backup', 'prod');
      for (const call of [
        () =>
          baton.client.ask('apply', { spec, id: 'r1', dryRun: false, allowDowngrade: false, repair: false }),
        () => baton.client.ask('restore', { cluster: 'prod', backup, id: 'r1' }),
        () => baton.roll('prod', { id: 'r1', version: versions.new }),
      ])
        await expect(call()).rejects.toMatchObject({ code: 'IdTaken' });
    }));

  it.each([{ version: 'v1.33.5' }, { colour: 'blue' }])(
    'gives a plain NATS client that sends %j a refusal of its own',
    async (fields) => {
      const nats = await connect(connectionOptions(busAddress(baton.layout, 'operator', {})));
      onTestFinished(() => nats.close());
      const heard = nats.subscribe('baton.rolls.report.prod.r1', { max: 1 });
      nats.publish('baton.rolls.request.prod', JSON.stringify({ id: 'r1', kind: 'cluster', ...fields }));
      const refusal = (await heard[Symbol.asyncIterator]().next()).value.json();
      expect(refusal).toMatchObject({ outcome: 'refused', errorCode: 'IdTaken', takenId: 'r1' });
      expect(await baton.client.findReport('prod', refusal.id)).toEqual(refusal);
      expect(await allReports(baton, 'prod', 'r1')).toMatchObject([{ outcome: 'succeeded' }]);
    },
  );

  it('of a fleet roll is refused to another', async () => {
    const summary = await baton.json(...fleet, versions.old);
    expect(await baton.json(...fleet, versions.old)).toEqual(summary);
    expect(await answer(...fleet, versions.new, '--allow-minor')).toMatchObject(taken);
  });

  it('does not give the success of a cluster that has been purged', async () => {
    await baton.json('delete', 'prod', '--purge', '--yes');
    expect(await answer(...first, '--pause')).toMatchObject(taken);
  });

  it('nor of the cluster before it, when one of two files at once has made that name again', async () => {
    const files = ['one', 'two'].map((from) => fileAs(from, { ...prod, labels: { env: 'prod', from } }));
    const answers = await Promise.all(files.map((file) => answer('apply', '-f', file)));
    const winner = answers.findIndex(({ exitCode }) => exitCode === 0);
    expect(answers[1 - winner]).toMatchObject({ exitCode: 1, errorCode: 'Busy' });
    expect((await baton.json('get', 'prod')).labels.from).toBe(['one', 'two'][winner]);

    for (const again of [[...first, '--pause'], first.slice(0, -1), [...fleet, versions.old]])
      expect(await answer(...again)).toMatchObject(taken);
    await baton.client.request('prod', { id: 'r1', kind: 'cluster', now: true, pause: true });
    await expect
      .poll(async () => (await allReports(baton, 'prod')).at(-1))
      .toMatchObject({ takenId: 'r1', error: expect.stringContaining('an earlier cluster named prod') });
  });
});
