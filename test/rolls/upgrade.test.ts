// @module-tag real
// @module-tag ci

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect } from 'nats';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { standardMix } from '../../shared/kube/load/load.ts';
import { http2 } from '../../shared/kube/load/transports.ts';
import { eventsIn } from '../../shared/kube/watch.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { sleep } from '../../shared/system/time.ts';
import { addCustomResource, eventually, expectOnlySlot, unnoticed, untouched } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

const cluster = 'prod';
let baton;

beforeAll(async () => {
  baton = await Installation.start();
  await baton.apply({ name: cluster, store: { kind: 'kine' } });
});
afterAll(() => baton?.destroy());

/** Watches as an informer does, until `stop`. It rejects if a watch cannot resume. */
async function keepWatching(transport, path, stop, seen) {
  let version = '';
  while (!stop.aborted) {
    try {
      const { status, body } = await transport.send({
        method: 'GET',
        path: `${path}&watch=true&resourceVersion=${version}`,
      });
      if (status !== 200) throw new Error(`the watch was answered ${status}`);
      for await (const event of eventsIn(body, path)) {
        version = event.object.metadata.resourceVersion;
        seen(event);
      }
    } catch (error) {
      if (error.status === 410) version = '';
      else if (!stop.aborted) throw error;
    }
  }
}

/** The README's roll: nothing of Baton's but the subjects and `baton env`. */
async function rollWithPlainClient(request, onEvent) {
  const { NATS_URL, NATS_USER, NATS_PASSWORD } = await baton.json('env');
  const nats = await connect({ servers: NATS_URL, user: NATS_USER, pass: NATS_PASSWORD });
  nats.subscribe(`baton.rolls.event.${cluster}.${request.id}`, {
    callback: (_, message) => onEvent(message.json()),
  });
  const reports = nats.subscribe(`baton.rolls.report.${cluster}.${request.id}`, { max: 1 });
  nats.publish(`baton.rolls.request.${cluster}`, JSON.stringify(request));
  for await (const message of reports) {
    await nats.close();
    return message.json();
  }
}

describe('a roll to the next minor on kine and Postgres, under load', () => {
  const seen = { phases: [], slices: [], marks: new Set(), customStatuses: [], holders: [] };
  let before;
  let report;

  beforeAll(async () => {
    before = baton.record(cluster);
    const customPaths = await Promise.all(
      Array.from({ length: 25 }, (_, index) => addCustomResource(baton, cluster, `thing${index}s`)),
    );
    const transport = http2(baton.endpoint(cluster), () => {});
    const stop = new AbortController();
    const watch = (path, each) => keepWatching(transport, path, stop.signal, each);
    const readCustomResources = async () => {
      for (let turn = 0; !stop.signal.aborted; turn++) {
        const { status, body } = await transport.send({
          method: 'GET',
          path: `${customPaths[turn % customPaths.length]}?resourceVersion=0`,
        });
        await text(body);
        seen.customStatuses.push(status);
        await sleep(5);
      }
    };
    const reading = readCustomResources();
    const watching = Promise.all([
      watch(
        '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices?fieldSelector=metadata.name=kubernetes',
        (event) => seen.slices.push(event),
      ),
      watch(
        '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases?fieldSelector=metadata.name=kube-controller-manager',
        ({ object }) =>
          seen.holders.push({
            holder: object.spec.holderIdentity,
            oldAlive: isAlive(before.members.find(({ name }) => name === 'kube-controller-manager').instance),
          }),
      ),
      ...Array.from({ length: 50 }, (_, index) =>
        watch('/api/v1/namespaces/default/configmaps?fieldSelector=metadata.name=mark', () =>
          seen.marks.add(index),
        ),
      ),
    ]);

    const labels = { app: 'web' };
    const deployment = {
      metadata: { name: 'web' },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'none' }] } },
      },
    };
    const createAsOldControllersStop = async () => {
      await eventually(() => expect(baton.member(cluster, 'kube-controller-manager', 'a')).toBeUndefined());
      await baton.kube(cluster, '/apis/apps/v1/namespaces/default/deployments', {
        method: 'POST',
        body: deployment,
      });
    };
    const request = {
      id: 'to-1-34',
      kind: 'cluster',
      version: '1.34.3',
      requestedBy: 'ci',
      reason: 'a "quoted" reason',
    };
    [report] = await unnoticed(
      baton,
      cluster,
      () =>
        Promise.all([
          rollWithPlainClient(request, ({ phase }) => seen.phases.push(phase)),
          createAsOldControllersStop(),
        ]),
      standardMix,
    );

    await baton.kube(cluster, '/api/v1/namespaces/default/configmaps', {
      method: 'POST',
      body: { metadata: { name: 'mark' } },
    });
    await Promise.race([watching, eventually(() => expect(seen.marks.size).toBe(50))]);
    stop.abort();
    await reading;
    transport.close();
    await watching;
  });

  it('succeeds, and reports each step in order', async () => {
    expect(report).toMatchObject({
      id: 'to-1-34',
      kind: 'cluster',
      cluster,
      outcome: 'succeeded',
      from: 'a',
      to: 'b',
      fromVersion: versions.old,
      toVersion: versions.new,
      requestedBy: 'ci',
      reason: 'a "quoted" reason',
      relet: [],
      nodes: 0,
      idleDeferred: false,
      nodeReadyTransitions: [],
      blindSeconds: 0,
      frontBackend: `127.0.0.1:${baton.record(cluster).slots.b.ports.server}`,
    });
    expect(report).not.toHaveProperty('error');
    const times = ['startedAt', 'greenReadyAt', 'persistedAt', 'flippedAt', 'oldStoppedAt', 'doneAt'].map(
      (field) => report[field],
    );
    expect(times.join()).toMatch(/^([\d-]+T[\d:.]+Z,?){6}$/);
    expect(times).toEqual(times.toSorted());
    expect([...new Set(seen.phases)]).toEqual([
      'waiting',
      'checking',
      'backingUp',
      'placing',
      'committing',
      'retiring',
      'watching',
      'done',
    ]);
    await expectOnlySlot(baton, cluster, 'b');
  });

  it("keeps the kine that the request did not name, and Postgres's process", () => {
    const after = baton.record(cluster);
    expect(after.slots.b.programs.kine).toEqual(before.slots.a.programs.kine);
    expect(after.members[0]).toEqual(before.members[0]);
    const { path } = after.slots.b.programs['kube-apiserver'];
    expect(report.digests['kube-apiserver']).toBe(
      `sha256:${execFileSync('sha256sum', [path], { encoding: 'utf8' }).slice(0, 64)}`,
    );
  });

  it('first takes a private backup that holds the data', () => {
    expect(statSync(report.backup).mode & 0o777).toBe(0o700);
    expect(readdirSync(report.backup)).toEqual(['identity.json', 'kine.pgdump', 'manifest.json']);
    const restore = join(dirname(before.shared.programs.pg_dump.path), 'pg_restore');
    const sql = execFileSync(restore, ['--file=-', join(report.backup, 'kine.pgdump')], {
      encoding: 'utf8',
      maxBuffer: 1 << 28,
    });
    expect(sql).toContain('/registry/example.test/thing0s/one');
  });

  it("never shows an empty endpoint, or a slot's port", () => {
    const { advertiseAddress, port } = before.front;
    expect(seen.slices.length).toBeGreaterThan(0);
    for (const { type, object } of seen.slices) {
      expect(type).toBe('ADDED');
      expect(object).toMatchObject({ endpoints: [{ addresses: [advertiseAddress] }], ports: [{ port }] });
    }
    expect(report).toMatchObject({
      endpoints: [`${advertiseAddress}:${port}`],
      endpointsNotAdvertisedPolls: 0,
    });
  });

  it('stops the old server without SIGKILL under 50 open watches, each of which resumes', () => {
    expect(report).toMatchObject({ oldKilled: false, drained: 0 });
    expect(seen.marks.size).toBe(50);
  });

  it('answers every read of many custom resources', () => {
    expect(new Set(seen.customStatuses)).toEqual(new Set([200]));
  });

  it('clears each lease once its holder is dead, so that work made meanwhile is done without an expiry', async () => {
    expect(report.leases.map(({ lease }) => lease)).toEqual(['kube-controller-manager', 'kube-scheduler']);
    const [{ from, to }] = report.leases;
    expect([...new Set(seen.holders.map(({ holder }) => holder))]).toEqual([from, '', to]);
    expect(seen.holders.filter(({ holder, oldAlive }) => holder !== from && oldAlive)).toEqual([]);
    const sets = await baton.kube(cluster, '/apis/apps/v1/namespaces/default/replicasets');
    expect(sets.items).toHaveLength(1);
  });

  it('refuses to go back down the minor, and names the backup', async () => {
    const refusal = await untouched(baton, cluster, () => baton.roll(cluster, { version: versions.old }));
    expect(refusal).toMatchObject({
      outcome: 'refused',
      errorCode: 'VersionSkew',
      error: expect.stringContaining(report.backup),
    });
  });

  it('leaves the database password out of arguments, logs, streams and the record', async () => {
    const password = readFileSync(baton.layout.pki(cluster, 'postgres.password'), 'utf8');
    const holders = execFileSync('grep', ['-rlF', '-f', '-', baton.layout.root], {
      input: password,
      encoding: 'utf8',
    });
    expect(holders.trim()).toBe(baton.layout.pki(cluster, 'postgres.password'));
    for (const { instance } of baton.record(cluster).members) {
      expect(readFileSync(`/proc/${instance.pid}/cmdline`, 'utf8')).not.toContain(password);
    }
  });
});
