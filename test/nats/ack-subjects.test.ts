// @module-tag real
// @module-tag offline
// @module-tag ci

import { AckPolicy, connect, consumerOpts, Events } from 'nats';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Bus } from '../../shared/bus/connection.ts';
import { serveLimitedReads } from '../../shared/bus/limited-reads.ts';
import { serverSettings } from '../../shared/bus/server-config.ts';
import { inboxOf } from '../../shared/contract/role.ts';
import { streams, subjects } from '../../shared/contract/subjects.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { tempDir } from '../support/basics.ts';
import { startNats } from '../support/nats.ts';

const viewer = { kind: 'reader', name: 'viewer' };
const report = subjects.report('prod', 'r1');

/** A server with Baton's accounts and streams, and the scheduler's client beside a reader's. */
async function start(secondForm, domain, reader = viewer) {
  const [dir, port] = [tempDir(), await findFreePort()];
  const users = [{ kind: 'scheduler' }, reader].map((role) => ({
    role,
    login: { user: role.kind, password: 'test' },
  }));
  const settings = serverSettings(users, dir, false);
  const config = {
    ...settings,
    jetstream: { ...settings.jetstream, domain },
    feature_flags: { js_ack_fc_v2: secondForm },
  };
  onTestFinished(await startNats(dir, port, config));
  const [admin, nats] = await Promise.all(
    users.map(({ role }) =>
      connect({ servers: `127.0.0.1:${port}`, user: role.kind, pass: 'test', inboxPrefix: inboxOf(role) }),
    ),
  );
  onTestFinished(() => Promise.all([admin.close(), nats.close()]));
  const scheduler = await Bus.connect(
    { url: `127.0.0.1:${port}`, user: 'scheduler', password: 'test' },
    'test',
  );
  onTestFinished(() => scheduler.close());
  serveLimitedReads(scheduler);
  await scheduler.confirmSubscriptions();
  const manager = await admin.jetstreamManager();
  await manager.streams.add({ name: streams.reports, subjects: [report] });
  await manager.streams.add({ name: streams.requests, subjects: ['request'] });
  const denied = [];
  void (async () => {
    for await (const { type, permissionContext } of nats.status())
      if (type === Events.Error) denied.push(permissionContext?.subject);
  })();
  return { admin, manager, nats, denied };
}

describe.each([
  ['first', false, undefined, 9],
  ['second', true, undefined, 11],
  ['second, with a domain', true, 'hub', 11],
])('with ack subjects of the form: %s', (_, secondForm, domain, tokens) => {
  const durable = { durable_name: 'mine', ack_policy: AckPolicy.Explicit };

  it.each([undefined, ['prod']])('a reader with the limit %j acknowledges a report', async (clusters) => {
    const { admin, nats } = await start(secondForm, domain, { ...viewer, clusters });
    await admin.jetstream().publish(report, '{}');
    await (await nats.jetstreamManager()).consumers.add(streams.reports, {
      ...durable,
      filter_subject: report,
    });
    const message = await (await nats.jetstream().consumers.get(streams.reports, 'mine')).next();
    expect(message.msg.reply.split('.')).toHaveLength(tokens);
    expect(await message.ackAck()).toBe(true);
  });

  it("a reader answers the server's flow control, and so gets a long history", async () => {
    const { admin, nats, denied } = await start(secondForm, domain, { ...viewer, clusters: ['prod'] });
    for (let count = 0; count < 100; count++) await admin.jetstream().publish(report, Buffer.alloc(100_000));
    const options = consumerOpts().orderedConsumer().bindStream(streams.reports);
    let count = 0;
    for await (const _ of await nats.jetstream().subscribe(report, options)) if (++count === 100) break;
    expect(denied).toEqual([]);
  });

  it("a reader cannot acknowledge the scheduler's requests", async () => {
    const { admin, manager, nats, denied } = await start(secondForm, domain);
    await admin.jetstream().publish('request', '{}');
    await manager.consumers.add(streams.requests, durable);
    const { reply } = (await (await admin.jetstream().consumers.get(streams.requests, 'mine')).next()).msg;
    const acks = [reply, `$JS.ACK.${streams.requests}.mine.${streams.reports}.1.1.0.0`];
    for (const subject of acks) nats.publish(subject);
    await expect.poll(() => denied).toEqual(acks);
  });
});
