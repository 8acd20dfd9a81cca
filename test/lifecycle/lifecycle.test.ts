// @module-tag real

import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { createServer } from 'node:net';
import { AuthenticationV1Api, AuthorizationV1Api, KubeConfig } from '@kubernetes/client-node';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { canBind } from '../../shared/system/ports.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import { sleep } from '../../shared/system/time.ts';
import { expectOnlySlot, pidsOf, processesUsing, unnoticed, untouched } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

const onKine = { name: 'one', store: { kind: 'kine' } };
const onEtcd = { name: 'two', front: 'passthrough', store: { kind: 'etcd' } };
const kept = '/api/v1/namespaces/default/configmaps/kept';
let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { leaseStale: '8s' } });
  await Promise.all([baton.apply(onKine), baton.apply(onEtcd)]);
  for (const { name } of [onKine, onEtcd]) {
    await baton.kube(name, '/api/v1/namespaces/default/configmaps', {
      method: 'POST',
      body: { metadata: { name: 'kept' } },
    });
  }
});
afterAll(() => baton?.destroy());

const readiness = async (cluster) => (await baton.status(cluster)).conditions[0].reason;

function kubeconfigFrom(text) {
  const config = new KubeConfig();
  config.loadFromString(text);
  return config;
}

describe('a new cluster', { tags: 'ci' }, () => {
  it('serves from slot a, with its members started in order', async () => {
    const status = await baton.json('status', 'one');
    expect(status).toMatchObject({ ready: true, activeSlot: 'a', version: versions.old });
    expect(status.members.map(({ name, slot }) => `${name} ${slot}`)).toEqual([
      'postgres undefined',
      'kine a',
      'kube-apiserver a',
      'kube-controller-manager a',
      'kube-scheduler a',
    ]);
    expect(status.conditions.map(({ type, status, reason }) => `${type} ${status} ${reason}`)).toEqual([
      'Ready True Serving',
      'Rolling False Steady',
      'Drifted False NoDrift',
      'LeaseStale False LeaseFresh',
    ]);
  });

  it('is listed with the five services, each a process of its own', async () => {
    const { clusters, services } = await baton.json('status');
    expect(clusters.map(({ name }) => name)).toEqual(['one', 'two']);
    expect(services.map(({ name }) => name)).toEqual(serviceNames.toSorted());
    expect(new Set(services.map(({ pid }) => pid)).size).toBe(5);
  });

  it('gives a self-contained admin kubeconfig that points at the front', async () => {
    const config = kubeconfigFrom((await baton.run('kubeconfig', 'one')).stdout);
    expect(config.getCurrentCluster().server).toBe(`https://127.0.0.1:${baton.record('one').front.port}`);
    const { status } = await config.makeApiClient(AuthenticationV1Api).createSelfSubjectReview({ body: {} });
    expect(status.userInfo.groups).toContain('baton:admins');
  });

  it.each([
    ['kube-scheduler', { verb: 'list', resource: 'pods' }, { verb: 'list', resource: 'secrets' }],
    ['kube-controller-manager', { verb: 'watch', resource: 'pods' }, { verb: 'create', resource: 'pods' }],
  ])('gives %s only the rights that it needs', async (name, needed, other) => {
    const api = kubeconfigFrom(
      readFileSync(baton.layout.slot('one', 'a', `${name}.kubeconfig`), 'utf8'),
    ).makeApiClient(AuthorizationV1Api);
    const may = async (resourceAttributes) =>
      (await api.createSelfSubjectAccessReview({ body: { spec: { resourceAttributes } } })).status.allowed;
    expect([await may(needed), await may(other)]).toEqual([true, false]);
  });

  it("shows its members' logs", async () => {
    const logs = await baton.json('logs', 'one', '--member', 'kine', '-n', '500');
    expect(logs).toMatchObject([
      { name: 'kine', slot: 'a', lines: expect.arrayContaining([expect.stringContaining('Kine available')]) },
    ]);
  });
});

describe('a store', () => {
  /** Whether the store answers one gRPC call at all. */
  function answers(port, identity) {
    return new Promise((resolve) => {
      const session = connect(`https://127.0.0.1:${port}`, {
        cert: identity,
        key: identity,
        rejectUnauthorized: false,
      }).on('error', () => {});
      const stream = session.request({
        ':method': 'POST',
        ':path': '/etcdserverpb.Maintenance/Status',
        'content-type': 'application/grpc',
      });
      const finish = (answered) => () => {
        session.destroy();
        resolve(answered);
      };
      stream
        .on('response', finish(true))
        .on('error', finish(false))
        .on('close', finish(false))
        .end(Buffer.alloc(5));
    });
  }

  it.each([
    ['one', 'kine'],
    ['two', 'etcd'],
    ['two', 'storeRoute'],
  ])(
    "of cluster %s answers on its %s port only to the server's own certificate",
    async (cluster, purpose) => {
      const { shared, slots } = baton.record(cluster);
      const port = { ...shared.ports, ...slots.a.ports }[purpose];
      const identities = [
        undefined,
        baton.endpoint(cluster).identity,
        readFileSync(baton.layout.slot(cluster, 'a', 'store-client.pem')),
      ];
      expect(await Promise.all(identities.map((identity) => answers(port, identity)))).toEqual([
        false,
        false,
        true,
      ]);
    },
  );

  it('on Postgres asks for the password, and keeps its files private', async () => {
    const client = new pg.Client({
      host: '127.0.0.1',
      port: baton.record('one').shared.ports.postgres,
      user: 'baton',
      password: 'guess',
      database: 'kine',
    });
    await expect(client.connect()).rejects.toThrow('password authentication failed');
    for (const path of [
      baton.layout.cluster('one', 'postgres'),
      baton.layout.pki('one', ''),
      baton.layout.relaySocket,
    ]) {
      expect(statSync(path).mode & 0o077).toBe(0);
    }
  });
});

describe('baton apply', { tags: 'ci' }, () => {
  it('does nothing if nothing changed, and changes labels without a roll', () =>
    untouched(baton, 'two', async () => {
      expect(await baton.apply({ ...onEtcd, version: '1.33.4' })).toMatchObject({ action: 'none' });
      expect(await baton.apply({ ...onEtcd, labels: { env: 'prod' } })).toMatchObject({ action: 'update' });
      expect(await baton.json('get', 'two')).toMatchObject({
        version: versions.old,
        labels: { env: 'prod' },
      });
    }));

  it('only shows the change with --diff', () =>
    untouched(baton, 'two', async () => {
      const { changes } = await baton.apply({ ...onEtcd, version: versions.new }, '--diff');
      expect(changes).toContainEqual({ field: 'version', from: versions.old, to: versions.new });
    }));

  it.each([
    [{ version: 'v1.33.2' }, 1, '--allow-downgrade'],
    [{ distribution: 'k3s', version: 'v1.33.4+k3s1' }, 2, 'distribution is fixed'],
    [
      { args: { apiserver: ['--audit-log-path=/etc/audit.log'] } },
      1,
      'outside the directories that this host allows',
    ],
    [{ args: { scheduler: ['--leader-elect=false'] } }, 1, "--leader-elect is Baton's to set"],
    [{ name: 'three', version: 'v1.33.99' }, 1, 'v1.33.99'],
    [{ name: 'three', host: 'elsewhere' }, 1, 'elsewhere'],
  ])('refuses %j', (change, code, cause) =>
    untouched(baton, 'two', async () => {
      const { exitCode, all } = await baton.run('apply', '-f', baton.file({ ...onEtcd, ...change }));
      expect({ exitCode, all }).toEqual({ exitCode: code, all: expect.stringContaining(cause) });
      expect(await baton.client.ask('list', {})).toEqual(['one', 'two']);
    }),
  );

  it('leaves nothing of a cluster that cannot start', async () => {
    const { exitCode, stderr } = await baton.run(
      'apply',
      '-f',
      baton.file({ name: 'three', args: { apiserver: ['--no-such-flag=1'] } }),
    );
    expect({ exitCode, stderr }).toEqual({
      exitCode: 1,
      stderr: expect.stringContaining('unknown flag: --no-such-flag'),
    });
    expect(processesUsing(baton.layout.cluster('three'))).toEqual([]);
    expect(existsSync(baton.layout.cluster('three'))).toBe(false);
    expect(await baton.client.ask('list', {})).toEqual(['one', 'two']);
  });
});

describe('rolls', () => {
  it('run at once for two clusters of one host, by apply and by request, and no client notices', async () => {
    const old = baton.record('one').members.filter(({ slot }) => slot);
    const [same, { report: upgrade }] = await unnoticed(baton, 'one', () =>
      unnoticed(baton, 'two', () =>
        Promise.all([baton.json('roll', 'one'), baton.apply({ ...onEtcd, version: versions.new })]),
      ),
    );
    expect(same.startedAt < upgrade.doneAt && upgrade.startedAt < same.doneAt).toBe(true);
    await expectOnlySlot(baton, 'one', 'b');
    await expectOnlySlot(baton, 'two', 'b');

    // A roll to the same version really replaces the processes, and needs no backup.
    expect(same).toMatchObject({ outcome: 'succeeded', fromVersion: versions.old, toVersion: versions.old });
    expect(same).not.toHaveProperty('backup');
    expect(old.filter(({ instance }) => isAlive(instance))).toEqual([]);
    expect(statSync(`${upgrade.backup}/etcd.snapshot`).size).toBeGreaterThan(0);
    expect(await baton.json('get', 'two')).toMatchObject({ version: versions.new });
  });

  it('replace a port that something else has taken, and say so', async () => {
    const taken = baton.record('one').slots.a.ports.server;
    const stranger = createServer().listen(taken, '127.0.0.1');
    onTestFinished(() => stranger.close());
    const report = await baton.roll('one');
    expect(report).toMatchObject({
      outcome: 'succeeded',
      relet: [`server ${taken} -> ${baton.record('one').slots.a.ports.server}`],
    });
    expect(existsSync(`${baton.layout.memberLog('one', 'a', 'kine')}.1`)).toBe(true);
  });
});

describe('a running cluster', () => {
  it('has a member that dies started again', async () => {
    const { instance } = baton.member('one', 'kube-apiserver');
    await awaitExit(instance, 0);
    expect(await readiness('one')).toBe('Drifted');
    await expect.poll(() => readiness('one')).toBe('Serving');
    expect(baton.member('one', 'kube-apiserver').instance.pid).not.toBe(instance.pid);
  });

  it('shows a frozen controller as a stale lease', async () => {
    const { instance } = baton.member('two', 'kube-controller-manager');
    const before = (await baton.status('two')).conditions;
    signalProcess(instance, 'SIGSTOP');
    await expect.poll(() => readiness('two')).toBe('LeaseStale');
    const { conditions } = await baton.status('two');
    await awaitExit(instance, 0);
    expect(conditions[2]).toEqual(before[2]);
    expect(conditions[3].lastTransitionTime > before[3].lastTransitionTime).toBe(true);
    await expect.poll(() => readiness('two')).toBe('Serving');
  });

  it('shows a damaged record as unreadable, and leaves the file alone', async () => {
    const path = baton.layout.record('two');
    const whole = readFileSync(path, 'utf8');
    writeFileSync(path, whole.slice(0, 100));
    const { conditions } = await baton.status('two');
    expect(readFileSync(path, 'utf8')).toBe(whole.slice(0, 100));
    writeFileSync(path, whole);
    expect(conditions.map(({ status, reason }) => `${status} ${reason}`)).toEqual(
      ['False', 'Unknown', 'Unknown', 'Unknown'].map((status) => `${status} AuthorityUnreadable`),
    );
  });

  it('keeps serving while NATS and all five services are down, and is adopted again', { tags: 'ci' }, () =>
    untouched(baton, 'one', () =>
      unnoticed(baton, 'one', async () => {
        await baton.kill('nats-server', ...serviceNames);
        await sleep(2000);
        expect((await baton.kube('two', kept)).metadata.name).toBe('kept');
        await baton.up();
        expect(await readiness('one')).toBe('Serving');
      }),
    ),
  );

  it('gets its front back when the relay is killed', async () => {
    await baton.kill('relay');
    await expect.poll(() => baton.kube('one', kept)).toHaveProperty('metadata.name', 'kept');
  });

  it('is stopped by baton down, and boots with its data while NATS stays down', async () => {
    await baton.json('down');
    expect(processesUsing(baton.layout.root)).toEqual([]);
    expect(await canBind(baton.record('one').front.port)).toBe(true);

    const services = ['slot-placer', 'front-agent'].map((name) => baton.run('service', name));
    for (const cluster of ['one', 'two'])
      await expect.poll(() => baton.kube(cluster, kept)).toHaveProperty('metadata.name', 'kept');
    expect(baton.processes('nats-server')).toEqual([]);
    for (const service of services) service.kill('SIGTERM');
    expect((await Promise.all(services)).map(({ exitCode }) => exitCode)).toEqual([0, 0]);
    await baton.up();
    await expect.poll(() => Promise.all(['one', 'two'].map(readiness))).toEqual(['Serving', 'Serving']);
    expect(await baton.json('reports', 'one')).toMatchObject([{ action: 'create' }, { to: 'b' }, {}]);
  });

  it('keeps its data and its port when it is deleted, until it is purged', { tags: 'ci' }, async () => {
    const { port } = baton.record('one').front;
    await baton.json('delete', 'one');
    expect([pidsOf(baton, 'one'), processesUsing(baton.layout.cluster('one'))]).toEqual([[], []]);
    expect((await baton.json('status')).clusters.map(({ name }) => name)).toEqual(['two']);
    expect(await baton.roll('one')).toMatchObject({ outcome: 'refused', errorCode: 'ClusterDeleted' });

    expect(await baton.apply(onKine)).toMatchObject({ action: 'start', status: { port } });
    expect((await baton.kube('one', kept)).metadata.name).toBe('kept');

    await baton.json('delete', 'one', '--purge', '--yes');
    expect([existsSync(baton.layout.cluster('one')), await canBind(port)]).toEqual([false, true]);
    expect(await baton.roll('one')).toMatchObject({ outcome: 'refused', errorCode: 'UnknownCluster' });
  });
});
