// @module-tag real

import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:tls';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { slotApi } from '../../shared/host/access.ts';
import { caNames } from '../../shared/host/keys.ts';
import { serverPort } from '../../shared/host/record.ts';
import { Api, using } from '../../shared/kube/api.ts';
import { eventsIn } from '../../shared/kube/watch.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { sleep } from '../../shared/system/time.ts';
import {
  addCustomResource,
  addNotes,
  expectOnlySlot,
  lightMix,
  notes,
  smallStack,
  startRoll,
  unnoticed,
  untouched,
} from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { startTouchyClients } from '../support/touchy-clients.ts';
import { fromNow, openSocketWatch, openWatch } from '../support/watches.ts';

let baton;
const specOf = (kind, rest) => ({
  name: kind,
  store: { kind },
  stack: smallStack,
  featureGates: { CBORServingAndStorage: true },
  ...rest,
});
const terminators = (cluster) => baton.processes(`terminator-${cluster}`);

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s', streams: '90s' } });
  await Promise.all(['kine', 'etcd'].map((kind) => baton.apply(specOf(kind))));
});
afterAll(() => baton?.destroy());

describe.each(['kine', 'etcd'])('on %s', (cluster) => {
  it('an upgrade is noticed by no client, and every watch lives through it', async () => {
    const things = await addCustomResource(baton, cluster, 'things');
    const [secrets, events] = ['secrets', 'events'].map((name) => `/api/v1/namespaces/default/${name}`);
    const watch = async (collection, accept, more = '') =>
      openWatch(baton.endpoint(cluster), (await fromNow(baton, cluster, collection)) + more, accept);
    const socketWatch = async (collection, accept, more = '') =>
      openSocketWatch(baton.endpoint(cluster), (await fromNow(baton, cluster, collection)) + more, accept);
    const cbor = 'application/cbor';
    const protobuf = 'application/vnd.kubernetes.protobuf';
    const quiet = {
      json: await watch(secrets),
      custom: await watch(things),
      uncached: await watch(events),
      table: await watch(secrets, 'application/json;as=Table;v=v1;g=meta.k8s.io'),
      protobuf: await watch(secrets, protobuf),
      cbor: await watch(secrets, cbor),
      socket: await socketWatch(secrets),
    };
    const busy = await Promise.all([
      ...[protobuf, cbor].map((accept) => watch(notes, accept, '&labelSelector=note')),
      ...[undefined, protobuf, cbor].map((accept) => socketWatch(notes, accept, '&labelSelector=note')),
    ]);
    const touchy = await startTouchyClients(baton, cluster);
    onTestFinished(touchy.abandon);

    const written = [];
    const report = await unnoticed(
      baton,
      cluster,
      async () => {
        let ended;
        const rolling = baton.roll(cluster, { version: versions.new }).finally(() => {
          ended = true;
        });
        while (!ended) {
          written.push(`note-${written.length}-end`);
          await addNotes(baton, cluster, written.at(-1));
        }
        return rolling;
      },
      { ...lightMix, dozing: 10 },
    );
    expect(report).toMatchObject({
      outcome: 'succeeded',
      streamsCut: 0,
      watchesEnded: 0,
      watchesMoved: 16,
      drained: 0,
    });
    expect(report).not.toHaveProperty('pauseSeconds');
    expect(report.warnings ?? []).not.toContainEqual(expect.stringContaining('handover'));
    for (const slot of ['a', 'b']) expect(report.requests[slot][200]).toBeGreaterThan(0);
    expect((await touchy.finish()).errors).toEqual([]);
    for (const each of busy) await expect.poll(() => each.raw.match(/note-\d+-end/g)).toEqual(written);

    const create = (collection, body) =>
      baton.kube(cluster, collection, { method: 'POST', body: { metadata: { name: 'after' }, ...body } });
    await create(secrets);
    await create(events, { involvedObject: { namespace: 'default' } });
    await create(things, { apiVersion: 'example.test/v1', kind: 'Kthings' });
    for (const each of [quiet.json, quiet.custom, quiet.uncached, quiet.socket])
      await expect.poll(each.names).toEqual(['ADDED after']);
    for (const each of [quiet.protobuf, quiet.cbor])
      await expect
        .poll(() => each.raw.match(/ADDED|BOOKMARK|ERROR|after/g)?.toSorted())
        .toEqual(['ADDED', 'after']);
    quiet.socket.socket.ping('still there?');
    expect(String(await once(quiet.socket.socket, 'pong'))).toBe('still there?');
    quiet.socket.socket.close();
    await expect.poll(() => quiet.socket.state).toBe('ended');
    await expect.poll(quiet.table.events).toMatchObject([
      {
        object: { columnDefinitions: expect.arrayContaining([expect.objectContaining({ name: 'Name' })]) },
      },
    ]);
    await expectOnlySlot(baton, cluster, 'b');
  });

  it('a server that crashes fails no new request', async () => {
    const server = baton.member(cluster, 'kube-apiserver');
    const api = new Api(baton.endpoint(cluster));
    onTestFinished(() => api.close());
    await api.json('/version');
    await awaitExit(server.instance, 0);

    // A request every 100 ms meets each stage of the restart.
    const answers = [];
    const isBack = () => {
      const { ready, instance } = baton.member(cluster, 'kube-apiserver') ?? {};
      return ready && instance.pid !== server.instance.pid;
    };
    while (!isBack()) {
      const body = { metadata: { name: `held-${answers.length}` } };
      answers.push(
        api.fetch(notes, { method: 'POST', body, timeoutMs: 0 }),
        api.fetch(`${notes}?labelSelector=none`, { timeoutMs: 0 }),
      );
      await sleep(100);
    }
    expect(new Set((await Promise.all(answers)).map(({ status }) => status))).toEqual(new Set([200, 201]));
  });

  it('a canary gets its share, and a client reads its own writes throughout', async () => {
    const api = new Api(baton.endpoint(cluster));
    onTestFinished(() => api.close());
    const roll = startRoll(baton, cluster, { canary: '50%', canaryFor: '10s', soak: '2s' });
    await roll.reached('^canary: 50% of the requests go to slot');
    for (let turn = 0; !roll.events.at(-1).startsWith('soaking'); turn++) {
      const name = `own-${turn}`;
      await api.json(notes, { method: 'POST', body: { metadata: { name, labels: { own: name } } } });
      expect((await api.json(`${notes}?labelSelector=own%3D${name}`)).items).toHaveLength(1);
      await api.json(`${notes}/${name}`);
    }
    const { outcome, canary, requests, to } = await roll.report;
    expect(outcome).toBe('succeeded');
    for (const slot of ['a', 'b']) expect(canary.requests[slot][200]).toBeGreaterThan(0);
    expect(requests[to][200]).toBeGreaterThan(canary.requests[to][200]);
  });
});

it("a new slot's kine keeps up with the old slot's writes, so that streaming lists begin on it", async () => {
  const cluster = 'kine';
  await unnoticed(baton, cluster, async () => {
    const roll = startRoll(baton, cluster, { pause: true, version: versions.new });
    await roll.reached('^paused');
    const record = baton.record(cluster);
    const green = { ...baton.endpoint(cluster), port: serverPort(record, record.roll.to) };
    for (let turn = 0; turn < 20; turn++) {
      // A write of its own among the other slot's is what makes its revision stick.
      await using(new Api(green), (api) =>
        api.json(notes, { method: 'POST', body: { metadata: { generateName: 'green-' } } }),
      );
      await sleep(100);
      const query =
        'watch=true&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan';
      const list = await openWatch(green, `/api/v1/resourcequotas?${query}`);
      await expect.poll(list.events, { interval: 10 }).not.toEqual([]);
      expect(list.events()[0].type).toBe('BOOKMARK');
      list.close();
    }
    await baton.json('abort', cluster);
    await roll.report;
  });
});

describe('a terminating front', () => {
  const cluster = 'etcd';
  const spec = (rest) =>
    specOf(cluster, {
      version: baton.record(cluster).slots[baton.record(cluster).activeSlot].spec.version,
      ...rest,
    });

  it('aborts a roll whose canary fails requests that the old slot answers', async () => {
    const api = new Api({ ...baton.endpoint(cluster), identity: undefined });
    onTestFinished(() => api.close());
    const args = [
      'apply',
      '-f',
      baton.file(spec({ args: { apiserver: ['--anonymous-auth=false'] } })),
      '--canary',
      '20%',
    ];
    let ended;
    const applying = untouched(baton, cluster, () => baton.refusal(...args)).finally(() => {
      ended = true;
    });
    while (!ended) await api.fetch('/version');
    expect(await applying).toMatch(
      /failed [1-9]\d* of \d+ requests as a canary, and slot . 0 of \d+ \(CanaryFailed\)/,
    );
  });

  it('keeps a watch that began with the present state, without repeating that', async () => {
    const watch = await openWatch(
      baton.endpoint(cluster),
      `${notes}?watch=true&resourceVersion=0&fieldSelector=metadata.name%3Dstate`,
    );
    await addNotes(baton, cluster, 'state');
    expect(await baton.roll(cluster)).toMatchObject({ watchesMoved: 1, watchesEnded: 0 });
    await baton.kube(cluster, `${notes}/state`, { method: 'DELETE' });
    await expect.poll(watch.names).toEqual(['ADDED state', 'DELETED state']);
  });

  it('goes on with a watch that the server has dropped for falling behind, and misses nothing', async () => {
    const api = new Api(baton.endpoint('etcd'));
    onTestFinished(() => api.close());
    const path = await fromNow(baton, 'etcd', notes);
    const unread = await api.open(path, { timeoutMs: 0 });
    const names = [];
    const isDropped = async () =>
      /^apiserver_terminated_watchers_total.*configmaps/m.test((await api.fetch('/metrics')).body);
    const create = (data) => {
      names.push(`burst-${names.length}`);
      return api.json(notes, {
        method: 'POST',
        body: { metadata: { name: names.at(-1), labels: { burst: '' } }, data },
      });
    };
    while (!(await isDropped())) {
      expect(names.length).toBeLessThan(300);
      for (let count = 0; count < 20; count++) await create({ filling: 'x'.repeat(200_000) });
    }
    await create({});

    const seen = [];
    for await (const { object } of eventsIn(unread, path))
      if (seen.push(object.metadata.name) === names.length) break;
    expect(seen).toEqual(names);
    await api.json(`${notes}?labelSelector=burst`, { method: 'DELETE' });
  });

  it('serves, and takes a renewed certificate, with no service running; and is started again if it dies', async () => {
    const before = terminators(cluster);
    await unnoticed(baton, cluster, async () => {
      await baton.kill('nats-server', ...serviceNames);
      const file = baton.layout.slot(cluster, baton.record(cluster).activeSlot, 'apiserver.pem');
      await issueTo(file, baton.layout.pki(cluster, caNames.server), {
        commonName: 'renewed',
        hosts: ['127.0.0.1'],
      });
      const served = async () => {
        const socket = connect(baton.endpoint(cluster));
        await once(socket, 'secureConnect');
        const { serialNumber } = socket.getPeerCertificate();
        socket.destroy();
        return serialNumber;
      };
      await expect.poll(served).toBe(new X509Certificate(readFileSync(file)).serialNumber);
      await baton.up();
      await expect.poll(() => baton.status(cluster)).toMatchObject({ ready: true });
    });
    expect(terminators(cluster)).toEqual(before);

    await baton.kill(`terminator-${cluster}`);
    await expect.poll(() => baton.kube(cluster, '/version')).toHaveProperty('gitVersion');
    expect(terminators(cluster)).toHaveLength(1);
  });

  it('leaves the store out of the relay, so that the server works while the relay is dead', async () => {
    await baton.kill('front-agent', 'relay');
    await using(slotApi(baton.layout, baton.record(cluster)), (api) =>
      api.json(notes, { method: 'POST', body: { metadata: { name: 'no-relay' } } }),
    );
    await baton.up();
    await expect.poll(() => baton.kube(cluster, `${notes}/no-relay`)).toHaveProperty('metadata');
  });

  it('holds requests at a boot, from before the server has started', async () => {
    await baton.json('down');
    await baton.up();
    await expect.poll(() => terminators(cluster), { interval: 10 }).toHaveLength(1);
    const health = () => using(new Api(baton.endpoint(cluster)), (api) => api.fetch('/readyz'));
    await expect.poll(async () => (await health()).status, { interval: 10 }).toBeGreaterThanOrEqual(500);
    await baton.kube(cluster, notes, {
      method: 'POST',
      body: { metadata: { name: 'at-boot' } },
      timeoutMs: 0,
    });
    await expect.poll(() => baton.status(cluster)).toMatchObject({ ready: true });
  });

  it('goes and comes by a roll that keeps the port', async () => {
    const { front } = baton.record(cluster);
    await unnoticed(baton, cluster, () => baton.apply(spec({ front: 'passthrough' })));
    await expect.poll(() => terminators(cluster)).toEqual([]);
    expect(await baton.refusal('roll', cluster, '--canary', '10%')).toContain('needs `front: terminate`');

    expect(await baton.apply(spec(), '--diff')).toMatchObject({ action: 'none' });

    await unnoticed(baton, cluster, () => baton.apply(spec({ front: 'terminate' })));
    expect(terminators(cluster)).toHaveLength(1);
    expect(baton.record(cluster).front).toEqual(front);
  });

  it('ends with its cluster', async () => {
    await baton.json('delete', cluster);
    await expect.poll(() => terminators(cluster)).toEqual([]);
  });
});
