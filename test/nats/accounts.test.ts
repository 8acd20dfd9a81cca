// @module-tag real
// @module-tag offline

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { consumerOpts, headers } from 'nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { Bus } from '../../shared/bus/connection.ts';
import { Client } from '../../shared/client/client.ts';
import { streams } from '../../shared/contract/subjects.ts';
import { sleep } from '../../shared/system/time.ts';
import { eventually } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { Logins, natsVersions, withNats } from '../support/logins.ts';
import { natsCli } from '../support/nats.ts';

const roles = ['--roller', 'ci=prod', '--operator', 'admin', 'team=prod'];
const kept = [...Object.values(streams), 'KV_BATON_CLUSTERS', 'KV_BATON_QUEUES'];

/** What only the scheduler may publish to. */
const schedulers = [
  'baton.rolls.report.other.aimed',
  'baton.rolls.event.other.aimed',
  'baton.fleets.report.aimed',
  '$KV.BATON_CLUSTERS.aimed',
  'baton.host.south.slot-placer.aimed',
  'baton.reply.north.aimed',
  '_BATON.scheduler.aimed',
  'baton.from.aimed.rolls.request.other',
  'baton.from.aimed.api.list',
  'baton.limited.aimed',
  'baton.pull.BATON_REPORTS.aimed',
  '$JS.ACK.BATON_REQUESTS.aimed.1.1.1.1.0',
  '$JS.API.STREAM.PURGE.BATON_REPORTS',
];
const otherClusters = ['baton.rolls.request.aimed', 'baton.api.delete.aimed'];

let consumers = 0;

/** Has the server, or a service, publish to `target` in each way that a login can ask for. Refusals are expected. */
async function aimAt(nats, target) {
  const create = (stream, config) => {
    const name = `c${++consumers}`;
    const body = { stream_name: stream, config: { durable_name: name, ack_policy: 'explicit', ...config } };
    return nats.request(`$JS.API.CONSUMER.DURABLE.CREATE.${stream}.${name}`, JSON.stringify(body)).then(
      () => name,
      () => name,
    );
  };
  const asked = [
    '$JS.API.INFO',
    '$SRV.PING',
    'baton.api.list',
    'baton.services.ping',
    'baton.rolls.request.prod',
  ];
  for (const subject of asked) nats.publish(subject, '{}', { reply: target });
  const traced = headers();
  traced.set('Nats-Trace-Dest', target);
  nats.publish('baton.services.ping', '', { headers: traced });
  // A consumer delivers only while someone listens.
  const listener = nats.subscribe(target, { callback() {} });
  for (const stream of [streams.events, streams.reports]) {
    const puller = await create(stream, {});
    nats.publish(`$JS.API.CONSUMER.MSG.NEXT.${stream}.${puller}`, '1', { reply: target });
    nats.publish(`$JS.ACK.${stream}.${puller}.1.1.1.1.0`, '+NXT', { reply: target });
    await create(stream, { deliver_subject: target, idle_heartbeat: 1e8 });
  }
  return listener;
}

/** Aims at each target, and returns what arrived: at the witnesses, and in the streams. */
async function harmDone(nats, targets, { scheduler, witnesses }) {
  const manager = await scheduler.jetstreamManager();
  const stored = async () => {
    const infos = await Promise.all(kept.map((name) => manager.streams.info(name, { subjects_filter: '>' })));
    return infos.flatMap(({ config, state }) =>
      Object.keys(state.subjects ?? {}).map((subject) => `${config.name} has ${subject}`),
    );
  };
  const before = await stored();
  const heard = new Set();
  const listeners = [[scheduler, '>'], ...witnesses].flatMap(([witness, subject]) =>
    // A delivery shows the subject under which its message was stored, so each target has its own listener.
    (subject === '>' ? targets.filter((each) => each.includes('aimed')) : [subject]).map((each) =>
      witness.subscribe(each.replace('aimed', '*'), {
        callback: (_, message) =>
          /aimed|\.known\./.test(message.subject) && heard.add(`${each} heard ${message.subject}`),
      }),
    ),
  );
  await Promise.all([scheduler, ...witnesses.map(([witness]) => witness)].map((each) => each.flush()));
  for (const target of targets) listeners.push(await aimAt(nats, target));
  await sleep(1000);
  for (const each of listeners) each.unsubscribe();
  const after = await stored();
  // The login's own requests are refused with reports.
  const own =
    /^(BATON_REQUESTS has baton(.from.[\w-]+)?.rolls.request|BATON_(REPORTS|EVENTS) has [\w.]+|KV_BATON_QUEUES has \S+)\.prod\b/;
  return [
    ...heard,
    ...after.filter((each) => !before.includes(each) && !own.test(each)),
    ...before.filter((each) => !after.includes(each)).map((each) => `no longer: ${each}`),
  ];
}

/** Leaves a report and an event for consumers to deliver. */
async function seed(run, scheduler) {
  const report = async () => JSON.parse((await run('roll', 'known', '--id', 'r1', '--json')).stdout);
  await eventually(async () => expect(await report()).toMatchObject({ errorCode: 'UnknownCluster' }));
  const event = { id: 'r2', cluster: 'known', phase: 'waiting', at: new Date().toISOString() };
  await scheduler.jetstream().publish('baton.rolls.event.known.r2', JSON.stringify(event));
}

async function start(logins, config = undefined) {
  await logins.startServer(config);
  logins.startService('scheduler', 'roll-scheduler');
  logins.startService('host-north', 'host-authority');
  const scheduler = await logins.connect('scheduler');
  await seed((...args) => logins.run('operator-admin', ...args), scheduler);
  const witnesses = [
    [await logins.connect('host-south'), 'baton.host.south.>'],
    [await logins.connect('operator-team'), 'baton.rolls.report.other.aimed'],
  ];
  return { scheduler, witnesses };
}

describe.each(natsVersions)('on %s nats-server', (_, version) => {
  describe('with the config from baton nats-config', () => {
    let logins;
    let watchers;
    beforeAll(async () => {
      logins = await Logins.write(version, { flags: roles });
      watchers = await start(logins);
    });
    afterAll(() => logins?.destroy());

    it.each([
      ['reader-viewer', [...schedulers, ...otherClusters]],
      ['roller-ci', [...schedulers, ...otherClusters]],
      ['operator-admin', schedulers],
      ['host-north', [...schedulers.filter((each) => !each.includes('north')), ...otherClusters]],
    ])('%s can have nothing land where it may not publish', async (login, targets) => {
      expect(await harmDone(await logins.connect(login), targets, watchers)).toEqual([]);
    });

    it("a reader cannot draw requests away from the scheduler's consumer", async () => {
      const reader = await logins.connect('reader-viewer');
      await aimAt(reader, `$JS.API.CONSUMER.MSG.NEXT.${streams.requests}.roll-scheduler`);
      await sleep(500);
      const { consumers } = await watchers.scheduler.jetstreamManager();
      expect((await consumers.info(streams.requests, 'roll-scheduler')).num_waiting).toBeLessThan(2);
    });

    it("a roller cannot pass off another cluster's event or report as a request", async () => {
      const client = await Client.connect(logins.address('roller-ci'));
      onTestFinished(() => client.close());
      await aimAt(await logins.connect('roller-ci'), 'baton.rolls.request.prod');
      await sleep(500);
      await client.roll('prod', { id: 'behind' });
      const admin = await Client.connect(logins.address('operator-admin'));
      onTestFinished(() => admin.close());
      const clusters = new Set();
      for await (const { cluster } of admin.reports(undefined, undefined, { range: 'past' }))
        clusters.add(cluster);
      expect([...clusters]).toEqual(['known', 'prod']);
      expect(await admin.findReport('known', 'r2')).toBeUndefined();
    });

    it('a plain client hears a report live, and reads it through a push consumer', async () => {
      const nats = await logins.connect('operator-admin', { inboxPrefix: undefined });
      const live = nats.subscribe('baton.rolls.report.prod.plain', { max: 1 });
      nats.publish('baton.rolls.request.prod', JSON.stringify({ id: 'plain', kind: 'cluster' }));
      const first = async (messages) => (await messages[Symbol.asyncIterator]().next()).value.json();
      expect(await first(live)).toMatchObject({ id: 'plain' });
      const pushed = await nats
        .jetstream()
        .subscribe('baton.rolls.report.prod.plain', consumerOpts().orderedConsumer());
      expect(await first(pushed)).toMatchObject({ id: 'plain' });
    });

    it.each(['roller-ci', 'scheduler'])('the typed client works with the login %s', async (login) => {
      const client = await Client.connect(logins.address(login));
      onTestFinished(() => client.close());
      expect(await client.roll('prod', { id: login })).toMatchObject({ errorCode: 'UnknownCluster' });
      expect((await client.services(1000)).map(({ name }) => name).sort()).toEqual([
        'host-authority',
        'roll-scheduler',
      ]);
      const take = async (count) => {
        const ids = [];
        for await (const { id } of client.unreadReports(login, { cluster: 'prod' }))
          if (ids.push(id) === count) return ids;
      };
      const [, second] = await take(2);
      expect(await take(1)).toEqual([second]);
    });

    it('a login succeeds although its client takes four seconds over the handshake', async () => {
      const slow = createServer((client) => {
        const server = createConnection(logins.port, '127.0.0.1');
        for (const each of [client, server]) each.on('error', () => {});
        server.pipe(client);
        setTimeout(() => client.pipe(server), 4000);
      }).listen(0, '127.0.0.1');
      onTestFinished(() => void slow.close());
      await once(slow, 'listening');
      const url = `tls://127.0.0.1:${slow.address().port}`;
      const bus = await Bus.connect({ ...logins.address('host-south'), url }, 'test');
      expect(bus.connected).toBe(true);
      await bus.close();
    });

    it('the nats CLI does what the manual shows', async () => {
      const env = JSON.parse((await logins.run('operator-admin', 'env', '--json')).stdout);
      const nats = async (...args) =>
        (await execa(natsCli, args, { env: { ...env, HOME: logins.out }, stdin: 'ignore', all: true })).all;
      expect(await nats('micro', 'ls')).toMatch(/baton-host-authority.*baton-roll-scheduler/s);
      expect(await nats('request', 'baton.api.list', '{}')).toContain('"status":"done"');
      expect(await nats('request', 'baton.rolls.request.prod', '{"id":"cli","kind":"cluster"}')).toContain(
        streams.requests,
      );
      const last = (stream, subject) => nats('stream', 'get', stream, '--last-for', subject);
      expect(await last(streams.requests, 'baton.from.operator-admin.rolls.request.prod')).toContain('"cli"');
      await expect.poll(() => last(streams.reports, 'baton.rolls.report.prod.cli')).toContain('refused');
      await nats('consumer', 'add', streams.reports, 'mine', '--pull', '--defaults');
      await nats('consumer', 'rm', streams.reports, 'mine', '--force');
    });
  });

  it('the same permissions in one account let a reader spoil a report, so the checks above can fail', async () => {
    const logins = await Logins.write(version, { flags: roles });
    onTestFinished(() => logins.destroy());
    const { tls, jetstream, accounts } = JSON.parse(
      readFileSync(join(logins.serverDir, 'nats.conf'), 'utf8'),
    );
    const users = Object.values(accounts).flatMap((account) => account.users);
    const watchers = await start(logins, { tls, jetstream, authorization: { users } });
    const [target] = schedulers;
    expect(await harmDone(await logins.connect('reader-viewer'), [target], watchers)).toEqual(
      expect.arrayContaining([`${target} heard ${target}`, `${streams.reports} has ${target}`]),
    );
  });

  it("with the NATS of baton up, the operator can have nothing land on the scheduler's subjects", async () => {
    const baton = await Installation.start(await withNats(version));
    onTestFinished(() => baton.destroy());
    const [scheduler, operator] = await Promise.all(
      ['scheduler', 'operator'].map((user) => Bus.connect(busAddress(baton.layout, user, {}), 'test')),
    );
    onTestFinished(() => Promise.all([scheduler.close(), operator.close()]));
    await seed((...args) => baton.run(...args), scheduler.nats);
    expect(await harmDone(operator.nats, schedulers, { scheduler: scheduler.nats, witnesses: [] })).toEqual(
      [],
    );
  });
});
