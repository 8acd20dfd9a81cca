// @module-tag real
// @module-tag offline
// Who a report says has asked. The hosts are simulated, and the rest is real.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { headers } from 'nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Bus } from '../../shared/bus/connection.ts';
import { Client } from '../../shared/client/client.ts';
import { subjects } from '../../shared/contract/subjects.ts';
import { simulateHost } from '../bench/simulated-hosts.ts';
import { planOf } from '../rolls/support.ts';
import { eventually } from '../support/basics.ts';
import { Logins, natsVersions } from '../support/logins.ts';

const flags = ['--roller', 'ci=prod,absent', 'release'];
const claim = subjects.from('operator-admin', subjects.request('absent'));
/** What a host answers in a pause, a soak and a fleet roll. */
const steerable = {
  preview: planOf('v1.33.4', 'v1.33.5'),
  keepPaused: { kubeconfig: '/state/preview' },
  checkWatches: {},
  history: [],
  vitals: { restarted: [], complaints: [] },
};
const body = (fields) => JSON.stringify({ kind: 'cluster', ...fields });

/** Starts a server and a scheduler. Returns a typed client for each login, and what closes them. */
async function start(logins, config = undefined) {
  await logins.startServer(config);
  logins.startService('scheduler', 'roll-scheduler');
  const [admin, ci, release] = await Promise.all(
    ['operator-admin', 'roller-ci', 'roller-release'].map((login) => Client.connect(logins.address(login))),
  );
  await eventually(() => admin.ask('list', {}));
  return { admin, ci, release, close: () => Promise.all([admin, ci, release].map((each) => each.close())) };
}

const doctor = async (logins, login) =>
  (await logins.run(login, 'doctor')).stdout.match(/^\w+ +login .*/m)?.[0];

describe.each(natsVersions)('on %s nats-server', (_, version) => {
  describe('with the config from baton nats-config', () => {
    let logins;
    let clients;
    let host;
    beforeAll(async () => {
      logins = await Logins.write(version, { flags });
      clients = await start(logins);
      host = await Bus.connect(logins.address('host-north'), 'test');
      await simulateHost(host, 'north', ['prod'], steerable);
      await eventually(() => clients.admin.get('prod'));
    });
    afterAll(async () => {
      await Promise.all([host?.close(), clients?.close()]);
      await logins?.destroy();
    });

    it('a plain publish has its login, whatever its note, its fields and its headers claim', async () => {
      const nats = await logins.connect('roller-ci');
      const claimed = headers();
      for (const _ of ['one', 'two']) claimed.append('Nats-Request-Info', '{"acc":"baton-operator-admin"}');
      const plain = { id: 'plain', watch: '0s', requestedBy: 'operator-admin' };
      nats.publish(subjects.request('prod'), body(plain), { headers: claimed });
      nats.publish(subjects.request('prod'), body({ id: 'field', login: 'operator-admin' }));
      expect(await clients.ci.follow('prod', 'plain')).toMatchObject({
        outcome: 'succeeded',
        login: 'roller-ci',
        requestedBy: 'operator-admin',
      });
      expect(await clients.ci.follow('prod', 'field')).toMatchObject({
        errorCode: 'BadRequest',
        login: 'roller-ci',
      });
      await expect(clients.ci.ask('abort', { cluster: 'prod', login: 'baton' })).rejects.toThrow(
        'unknown field "login"',
      );
    });

    it("a login cannot publish under another's name, nor add that to its own subject", async () => {
      const nats = await logins.connect('roller-release');
      for (const subject of [claim, subjects.from('operator-admin', 'baton.api.whoami')])
        await expect(nats.request(subject, '{}')).rejects.toThrow('Permissions Violation');
      nats.publish(subjects.request(claim), body({ id: 'nested' }));
      const cluster = claim.replaceAll('.', '_');
      expect(await clients.admin.follow(cluster, 'nested')).toMatchObject({ login: 'roller-release' });
    });

    it("each kind of refusal has its own sender's login, and a repeat keeps the first", async () => {
      const { admin, ci } = clients;
      expect(await ci.roll('absent', { id: 'r1' })).toMatchObject({
        errorCode: 'UnknownCluster',
        login: 'roller-ci',
      });
      await admin.request('absent', { id: 'r1', kind: 'cluster' });
      await admin.request('absent', { id: 'r1', kind: 'cluster', now: true });
      (await logins.connect('roller-release')).publish(subjects.request('absent'), 'no JSON');
      const found = [];
      for await (const { errorCode, login } of admin.reports('absent', undefined, { range: 'all' }))
        if (found.push([errorCode, login]) === 3) break;
      expect(found).toEqual([
        ['UnknownCluster', 'roller-ci'],
        ['IdTaken', 'operator-admin'],
        ['BadRequest', 'roller-release'],
      ]);
    });

    it('a report says who promoted its roll, and who called off one that was queued', async () => {
      const { admin, ci, release } = clients;
      const paused = ci.roll('prod', { id: 'paused', pause: true, watch: '0s' });
      for await (const { phase } of ci.events('prod', 'paused', { range: 'all' }))
        if (phase === 'paused') break;
      await ci.request('prod', { id: 'queued', kind: 'cluster' });
      await eventually(() => release.ask('abort', { cluster: 'prod', id: 'queued', requestedBy: 'ada' }));
      await admin.ask('promote', { cluster: 'prod' });
      expect(await ci.follow('prod', 'queued')).toMatchObject({
        login: 'roller-ci',
        decisions: [{ verb: 'abort', login: 'roller-release', requestedBy: 'ada' }],
      });
      expect(await paused).toMatchObject({
        outcome: 'succeeded',
        login: 'roller-ci',
        decisions: [{ verb: 'promote', login: 'operator-admin' }],
      });
    });

    it('a fleet roll and its rolls have the login that started it, and the fleet says who steered it', async () => {
      const { admin, release } = clients;
      await release.ask('rollFleet', {
        id: 'f1',
        selector: '!legacy',
        to: ['v1.33.5'],
        roll: { soak: '1h' },
      });
      for await (const { phase } of admin.events('prod', 'fleet-f1', { range: 'all' }))
        if (phase === 'soaking') break;
      await admin.ask('steerFleet', { id: 'f1', action: 'pause' });
      await release.ask('steerFleet', { id: 'f1', action: 'resume' });
      await admin.ask('promote', { cluster: 'prod' });
      expect(await admin.follow('prod', 'fleet-f1')).toMatchObject({ login: 'roller-release' });
      const fleets = admin.fleetReports({ range: 'all' });
      expect((await fleets.next()).value).toMatchObject({
        login: 'roller-release',
        decisions: [
          { verb: 'pause', login: 'operator-admin' },
          { verb: 'resume', login: 'roller-release' },
        ],
      });
      await fleets.return();
      const { stdout } = await logins.run(
        'reader-viewer',
        'reports',
        '--author',
        'release',
        '--outcome',
        'succeeded',
      );
      expect(stdout.split('\n').slice(1)).toEqual([
        expect.stringMatching(/ prod +fleet-f1 +roll .* roller-release .* promote by operator-admin/),
        expect.stringMatching(
          / f1 +fleet .* roller-release .* pause by operator-admin, resume by roller-release/,
        ),
      ]);
    });

    it('a plain call needs no input that has a default, or that its subject gives', async () => {
      const nats = await logins.connect('operator-admin');
      const call = async (subject, text) =>
        (await nats.request(`baton.api.${subject}`, text, { timeout: 30_000 })).json();
      expect(await call('get.prod', '')).toMatchObject({ output: { name: 'prod' } });
      expect(await call('get.prod', '{"cluster":"other"}')).toMatchObject({
        failure: { code: 'NotAllowed' },
      });
      expect((await call('delete.prod', '{"prune":true}')).failure.message).toContain(
        'unknown field "prune"',
      );
      const { output } = await call('rotate.prod', '{"of":"ca","watch":"0s"}');
      expect(await clients.admin.follow('prod', output.id)).toMatchObject({
        action: 'rotate',
        login: 'operator-admin',
      });
      expect(await clients.admin.rotate('prod', 'ca', { watch: '0s' })).toMatchObject({ action: 'rotate' });
      expect(await doctor(logins, 'roller-ci')).toMatch(/^ok .* roller-ci/);
    });
  });

  it('without the accounts, no report has a login, although a client may publish to any subject', async () => {
    const logins = await Logins.write(version, { flags });
    onTestFinished(() => logins.destroy());
    const { tls, jetstream, accounts } = JSON.parse(
      readFileSync(join(logins.serverDir, 'nats.conf'), 'utf8'),
    );
    const users = Object.values(accounts).flatMap((account) => account.users.map(({ nkey }) => ({ nkey })));
    const { ci, close } = await start(logins, { tls, jetstream, authorization: { users } });
    onTestFinished(close);
    const nats = await logins.connect('roller-ci');
    nats.publish(claim, body({ id: 'claimed' }));
    const answer = await nats.request(subjects.from('operator-admin', 'baton.api.whoami'), '{}', {
      timeout: 30_000,
    });
    expect(answer.json()).toEqual({ status: 'done', output: {} });
    expect(await ci.roll('absent', { requestedBy: 'ci' })).not.toHaveProperty('login');
    expect(await ci.findReport('absent', 'claimed')).toBeUndefined();
    expect(await doctor(logins, 'roller-ci')).toMatch(/^warn.* reports have no login/);
  });

  it('a config whose accounts do not name the login works, and after a new one the same streams gain logins', async () => {
    const logins = await Logins.write(version, { flags });
    onTestFinished(() => logins.destroy());
    const path = join(logins.serverDir, 'nats.conf');
    const { port, ...config } = JSON.parse(
      readFileSync(path, 'utf8')
        .replace(/baton\.from\.[\w-]+\./g, 'baton.')
        .replaceAll('whoami', 'unknownVerb'),
    );
    const { release, close } = await start(logins, config);
    onTestFinished(close);
    const before = await release.roll('absent', { id: 'before' });
    expect(before).not.toHaveProperty('login');
    expect(await doctor(logins, 'roller-release')).toMatch(/^warn.* reports have no login/);
    await logins.stopServer();
    await logins.rewrite();
    await logins.startServer();
    await eventually(() => release.ask('whoami', {}));
    expect(await release.roll('absent', { id: 'after' })).toMatchObject({ login: 'roller-release' });
    expect(await release.findReport('absent', 'before')).toEqual(before);
  });
});
