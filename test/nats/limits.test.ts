// @module-tag real
// @module-tag offline
// What a login that is limited to some clusters can read. A roll of a cluster that does not exist gives a real report.
import { setTimeout as sleep } from 'node:timers/promises';
import { consumerOpts, createInbox } from 'nats';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Client } from '../../shared/client/client.ts';
import { streams, subjects } from '../../shared/contract/subjects.ts';
import { eventually } from '../support/basics.ts';
import { Logins, natsVersions } from '../support/logins.ts';

const { reports, events, requests, fleetReports } = streams;
const secret = 'only-for-billing';
const own = subjects.report('prod', '*');

async function all(items) {
  const found = [];
  for await (const each of items) found.push(each);
  return found;
}

describe.each(natsVersions)('on %s nats-server', (_, version) => {
  let logins;
  let scheduler;
  let service;
  let admin;
  let limited;

  async function publishAbout(cluster, id) {
    await admin.roll(cluster, { id, reason: id });
    const event = { id, cluster, phase: 'waiting', at: new Date().toISOString() };
    await scheduler.jetstream().publish(subjects.event(cluster, id), JSON.stringify(event));
  }

  beforeAll(async () => {
    logins = await Logins.write(version, { flags: ['--roller', 'ci=prod,staging'] });
    await logins.startServer();
    service = logins.startService('scheduler', 'roll-scheduler');
    scheduler = await logins.connect('scheduler');
    [admin, limited] = await Promise.all(
      ['operator-admin', 'roller-ci'].map((login) => Client.connect(logins.address(login))),
    );
    await eventually(() => admin.ask('list', {}));
    await publishAbout('prod', 'r1');
    await publishAbout('staging', 'r2');
    await publishAbout('billing', secret);
    await scheduler.jetstream().publish(subjects.fleetReport('f1'), JSON.stringify({ reason: secret }));
    const { consumers } = await (await logins.connect('operator-admin')).jetstreamManager();
    await consumers.add(reports, { durable_name: 'audit', ack_policy: 'explicit' });
  });
  afterAll(async () => {
    await Promise.all([admin?.close(), limited?.close()]);
    await logins?.destroy();
  });

  const get = (stream, body) => [`$JS.API.STREAM.MSG.GET.${stream}`, body];
  const push = (subject, config, more = {}) => [
    `$JS.API.CONSUMER.${subject}`,
    (inbox) => ({
      stream_name: reports,
      config: { ack_policy: 'none', deliver_subject: inbox, ...config },
      ...more,
    }),
  ];

  /** Makes a call, and returns all that comes to its inbox within a moment. */
  async function answersTo(login, subject, body) {
    const nats = await logins.connect(login);
    const [inbox, heard] = [createInbox(logins.address(login).inboxPrefix), []];
    nats.subscribe(inbox, {
      callback(_, message) {
        const data = /"data":"(.*?)"/.exec(message.string())?.[1] ?? '';
        heard.push(message.subject, message.string(), Buffer.from(data, 'base64').toString());
      },
    });
    const payload = typeof body === 'function' ? body(inbox) : body;
    nats.publish(subject, typeof payload === 'string' ? payload : JSON.stringify(payload), { reply: inbox });
    return { heard: () => heard.join('\n') };
  }

  const routes = {
    'the last report': get(reports, { last_by_subj: subjects.report('billing', '*') }),
    'the last of all reports': get(reports, { last_by_subj: subjects.report('*', '*') }),
    'the last event': get(events, { last_by_subj: subjects.event('billing', secret) }),
    'the last request': get(requests, { last_by_subj: subjects.from('*', subjects.request('billing')) }),
    "a fleet's report": get(fleetReports, { last_by_subj: subjects.fleetReport('f1') }),
    'a report by its number': get(reports, { seq: 3 }),
    'a request by its number': get(requests, { seq: 3 }),
    'the next report': get(reports, { seq: 3, next_by_subj: '>' }),
    'a second spelling of the field': get(reports, {
      last_by_subj: own,
      LAST_BY_SUBJ: subjects.report('billing', '*'),
    }),
    'a field that is given twice': get(
      reports,
      `{"last_by_subj":"${own}","last_by_subj":"baton.rolls.report.billing.*"}`,
    ),
    "the stream's subjects": [`$JS.API.STREAM.INFO.${reports}`, { subjects_filter: '>' }],
    'a consumer without a filter': push(`CREATE.${reports}`, {}),
    'a consumer of the other cluster': push(`CREATE.${reports}`, {
      filter_subject: subjects.report('billing', '*'),
    }),
    'a second spelling of the filter': push(`CREATE.${reports}`, {
      filter_subject: own,
      Filter_Subject: 'baton.rolls.report.>',
    }),
    'a second spelling of the config': push(
      `CREATE.${reports}`,
      { filter_subject: own },
      { Config: { filter_subject: 'baton.rolls.report.>' } },
    ),
    'a list of filters': push(`CREATE.${reports}`, {
      filter_subjects: [own, subjects.report('billing', '*')],
    }),
    "another login's consumer": [`$JS.API.CONSUMER.MSG.NEXT.${reports}.audit`, { batch: 3 }],
  };

  it('no call shows it another cluster, although each of them shows that to a login without limits', {
    tags: ['ci'],
  }, async () => {
    const ask = (login) =>
      Promise.all(
        Object.entries(routes).map(async ([name, call]) => ({ name, ...(await answersTo(login, ...call)) })),
      );
    const showing = (answers) =>
      answers.filter(({ heard }) => heard().includes(secret)).map(({ name }) => name);
    const refused = await ask('roller-ci');
    await limited.findReport('prod', 'r1');
    await sleep(500);
    const granted = await ask('reader-viewer');
    await expect.poll(() => showing(granted)).toEqual(Object.keys(routes));
    expect(showing(refused)).toEqual([]);
    expect(refused[0].heard()).toContain('may read only about prod, staging');
  });

  it("it cannot pull from another login's consumer by an acknowledgement, nor look at it, take it over or remove it", async () => {
    const { consumers } = await scheduler.jetstreamManager();
    const theirs = await consumers.add(reports, { durable_name: 'theirs', ack_policy: 'explicit' });
    const next = [`$JS.ACK.${reports}.theirs.1.1.1.1.0`, '+NXT'];
    const pulled = await answersTo('roller-ci', ...next);
    const mine = (await (await logins.connect('roller-ci')).jetstreamManager()).consumers;
    for (const attempt of [
      () => mine.info(reports, 'theirs'),
      () => mine.add(reports, { durable_name: 'theirs', ack_policy: 'explicit', filter_subject: own }),
      () => mine.delete(reports, 'theirs'),
    ])
      await expect(attempt()).rejects.toThrow('may read only about');
    expect(await consumers.info(reports, 'theirs')).toMatchObject({
      config: theirs.config,
      delivered: theirs.delivered,
    });
    expect(pulled.heard()).toBe('');
    await expect
      .poll((await answersTo('reader-viewer', ...next)).heard)
      .toContain(subjects.report('prod', 'r1'));
  });

  it('a name that is too long is refused, and does not cost the scheduler its connection', async () => {
    const config = { filter_subject: own, name: 'n'.repeat(5000) };
    const { heard } = await answersTo('roller-ci', ...push(`CREATE.${reports}`, config));
    await expect.poll(heard).toContain('"code":403');
  });

  it('it cannot get a message directly, even from a stream that allows that', async () => {
    await (await scheduler.jetstreamManager()).streams.update(reports, { allow_direct: true });
    const nats = await logins.connect('roller-ci');
    await expect(nats.request(`$JS.API.DIRECT.GET.${reports}`, '{"seq":3}')).rejects.toThrow(
      'Permissions Violation',
    );
  });

  it('a subscription to everything brings its own clusters alone', async () => {
    const [nats, heard] = [await logins.connect('roller-ci'), []];
    nats.subscribe('baton.rolls.>', { callback: (_, { subject }) => heard.push(subject) });
    await nats.flush();
    await publishAbout('billing', 'live');
    await publishAbout('prod', 'live');
    await expect.poll(() => heard).toEqual([subjects.report('prod', 'live'), subjects.event('prod', 'live')]);
  });

  it("it reads its own clusters with JetStream's usual calls", async () => {
    const nats = await logins.connect('roller-ci');
    const manager = await nats.jetstreamManager();
    const last = (stream, subject) => manager.streams.getMessage(stream, { last_by_subj: subject });
    expect((await last(reports, subjects.report('prod', 'r1'))).json()).toMatchObject({ id: 'r1' });
    expect((await last(requests, subjects.from('*', subjects.request('staging')))).json()).toMatchObject({
      id: 'r2',
    });
    for await (const message of await nats.jetstream().subscribe(own, consumerOpts().orderedConsumer())) {
      expect(message.json()).toMatchObject({ id: 'r1' });
      break;
    }
    const take = async (count) => {
      const ids = [];
      for await (const { id } of limited.unreadReports('mine', { cluster: 'prod' }))
        if (ids.push(id) === count) return ids;
    };
    expect([await take(2), await take(1)]).toEqual([['r1', 'live'], ['live']]);
  });

  it('the typed client and the command line show all of its clusters, and refuse any other', async () => {
    const ids = async (items) => (await all(items)).map(({ cluster, id }) => `${cluster} ${id}`).sort();
    const wanted = ['prod live', 'prod r1', 'staging r2'];
    expect(await ids(limited.reports(undefined, undefined, { range: 'past' }))).toEqual(wanted);
    expect(await ids(limited.events(undefined, undefined, { range: 'past' }))).toEqual(wanted);
    expect(await ids(limited.reports(undefined, undefined, { range: 'past', last: 1 }))).toEqual([
      'prod live',
    ]);
    expect(await ids(JSON.parse((await logins.run('roller-ci', 'reports', '--json')).stdout))).toEqual(
      wanted,
    );
    for (const read of [
      () => limited.findReport('billing', secret),
      () => limited.follow('billing', secret),
      () => limited.unreadReports('everything').next(),
      () => limited.fleetReports({ range: 'all' }).next(),
    ])
      await expect(read()).rejects.toMatchObject({ code: 'NotAllowed' });
    expect(await logins.run('roller-ci', 'reports', 'billing')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('may read only about prod, staging'),
    });
  });

  it('it follows its own rolls, also while the scheduler is away', async () => {
    const early = limited.follow('prod', 'waited');
    expect(JSON.parse((await logins.run('roller-ci', 'roll', 'prod', '--json')).stdout)).toMatchObject({
      login: 'roller-ci',
    });
    service.kill('SIGTERM');
    await service;
    await expect(limited.findReport('prod', 'r1')).rejects.toThrow('roll-scheduler does not answer');
    await limited.request('prod', { id: 'waited', kind: 'cluster' });
    const late = limited.follow('prod', 'waited');
    logins.startService('scheduler', 'roll-scheduler');
    expect(await Promise.all([early, late])).toMatchObject(
      Array(2).fill({ id: 'waited', login: 'roller-ci' }),
    );
  });
});
