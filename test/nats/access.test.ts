// @module-tag real
// @module-tag offline
// @module-tag ci

import { cpSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { connect, Events } from 'nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { connectionOptions } from '../../shared/bus/options.ts';
import { Client } from '../../shared/client/client.ts';
import { newSigningRequest } from '../../shared/control-plane/pki/certificates.ts';
import { findLogin } from '../../shared/host/login.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { Installation, versions } from '../support/installation.ts';
import { startNats } from '../support/nats.ts';
import { checkout } from '../support/package.ts';
import { natsPy } from '../support/python.ts';

const [desk, scheduler, north] = [new Installation(), new Installation(), new Installation()];
const out = desk.layout.path('nats-config');
const stack = ['store', 'front', 'server'];
let port;
let stopNats;

const writeConfig = (...hosts) =>
  desk.json(
    'nats-config',
    '--url',
    `tls://127.0.0.1:${port}`,
    '--out',
    out,
    '--host',
    ...hosts,
    '--operator',
    'admin',
    'team=other',
    '--roller',
    'ci=prod',
  );

function as(login, ...args) {
  desk.env.BATON_NATS_LOGIN = join(out, login);
  return desk.run(...args);
}

beforeAll(async () => {
  port = await findFreePort();
  await writeConfig('north', 'south');
  stopNats = await startNats(join(out, 'server'), port);
  for (const [baton, login] of [
    [scheduler, 'scheduler'],
    [north, 'host-north'],
  ]) {
    cpSync(join(out, login), baton.layout.path('nats-login'), { recursive: true });
    await baton.json('up', '--detach', '--no-restart');
  }
  const { exitCode, all } = await as('operator-admin', 'apply', '-f', desk.file({ name: 'prod', stack }));
  if (exitCode !== 0) throw new Error(all);
});
afterAll(async () => {
  await stopNats?.();
  for (const baton of [north, scheduler, desk]) await baton.destroy();
});

/** A plain client with a role's login. `denied` lists the subjects that the server has refused it. */
async function plainClient(login) {
  const nats = await connect(
    connectionOptions(findLogin(desk.layout, { BATON_NATS_LOGIN: join(out, login) }).address),
  );
  onTestFinished(() => nats.close());
  const denied = [];
  void (async () => {
    for await (const { type, permissionContext } of nats.status())
      if (type === Events.Error) denied.push(permissionContext?.subject);
  })();
  return { nats, denied };
}

describe('with the config from baton nats-config', () => {
  it("each machine runs its role's services, and no secret is in the server's config", async () => {
    const { services } = JSON.parse((await as('reader-viewer', 'status', '--json')).stdout);
    expect(services.filter(({ host }) => host === 'north').map(({ name }) => name)).toEqual([
      'front-agent',
      'host-authority',
      'slot-placer',
      'tenant-watcher',
    ]);
    expect(services.filter(({ host }) => host !== 'north').map(({ name }) => name)).toEqual([
      'roll-scheduler',
    ]);
    const seed = join(out, 'host-north', 'seed.nk');
    expect(statSync(seed).mode & 0o777).toBe(0o600);
    expect(readFileSync(join(out, 'server', 'nats.conf'), 'utf8')).not.toContain(readFileSync(seed, 'utf8'));
  });

  it.each([
    ['host-south', 'command another host', 'baton.host.north.slot-placer.delete'],
    ['host-south', 'answer for another host', 'baton.reply.north.x'],
    ['host-south', 'announce itself as another host', 'baton.services.pong.north'],
    ['host-south', 'forge a report', 'baton.rolls.report.prod.x'],
    ['host-south', 'ask for a roll', 'baton.rolls.request.prod'],
    ['host-south', "write the scheduler's state", '$KV.BATON_CLUSTERS.prod'],
    ['operator-admin', 'command a host', 'baton.host.north.slot-placer.delete'],
    ['operator-admin', 'forge a report', 'baton.rolls.report.prod.x'],
    ['operator-admin', 'purge the reports', '$JS.API.STREAM.PURGE.BATON_REPORTS'],
    ['operator-admin', 'have its requests delivered elsewhere', '$JS.API.CONSUMER.CREATE.BATON_REQUESTS'],
  ])('%s cannot %s', async (login, _, subject) => {
    const { nats, denied } = await plainClient(login);
    nats.publish(subject, '{}');
    await expect.poll(() => denied).toEqual([subject]);
  });

  it.each([
    ['host-south', 'baton.host.north.>'],
    ['host-south', 'baton.reply.north.>'],
    ['host-south', '_INBOX.>'],
    ['host-south', '>'],
    ['operator-admin', 'baton.host.>'],
    ['operator-admin', 'baton.api.>'],
    ['operator-team', '_BATON.operator.admin.>'],
  ])('%s cannot listen on %s', async (login, subject) => {
    const { nats, denied } = await plainClient(login);
    nats.subscribe(subject, { callback() {} });
    await expect.poll(() => denied).toEqual([subject]);
  });

  it('a host that claims to be another is not listed', async () => {
    const { nats } = await plainClient('host-south');
    const claim = (host) =>
      nats.publish('baton.services.pong.south', JSON.stringify({ name: 'claimed', host, pid: 1 }));
    nats.subscribe('baton.services.ping', { callback: () => ['north', 'south'].forEach(claim) });
    await nats.flush();
    const claimed = async () =>
      JSON.parse((await as('reader-viewer', 'status', '--json')).stdout).services.filter(
        ({ name }) => name === 'claimed',
      );
    await expect.poll(claimed).toEqual([{ name: 'claimed', host: 'south', pid: 1 }]);
  });

  it('a roller rolls its cluster', async () => {
    expect(await as('roller-ci', 'roll', 'prod')).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/succeeded.*login +roller-ci/s),
    });
  });

  it('the Python example creates a cluster, rolls it and reads its reports, with a login for that cluster alone', async () => {
    const env = { ...JSON.parse((await as('operator-team', 'env', '--json')).stdout), PYTHONPATH: natsPy };
    const example = join(checkout, 'deploy', 'examples', 'create-and-roll.py');
    const { stdout } = await execa('python3', [example, 'other', versions.old, versions.new], { env });
    expect(stdout.split('\n')).toEqual([
      'apply: create',
      `roll: succeeded, and other serves ${versions.new}`,
      'create by operator-team: succeeded',
      'roll by operator-team: succeeded',
    ]);
  });

  it("a credential, its revocation and a delete each have their caller's login", async () => {
    const client = await Client.connect(
      findLogin(desk.layout, { BATON_NATS_LOGIN: join(out, 'operator-team') }).address,
    );
    onTestFinished(() => client.close());
    const { signingRequest } = await newSigningRequest();
    const { id } = await client.ask('issue', { cluster: 'other', signingRequest, requestedBy: 'someone' });
    expect(await client.credentials('other')).toMatchObject([
      { id, login: 'operator-team', requestedBy: 'someone' },
    ]);
    await client.ask('revoke', { cluster: 'other', ids: [id] });
    await client.delete('other');
    const trail = JSON.parse((await as('reader-viewer', 'reports', '--author', 'team', '--json')).stdout);
    expect(trail.map(({ action, login }) => [action, login])).toEqual(
      ['create', undefined, 'revoke', 'delete'].map((action) => [action, 'operator-team']),
    );
  });

  it.each([
    ['roller-ci', ['delete', 'prod']],
    ['roller-ci', ['roll', 'other']],
    ['operator-team', ['delete', 'prod']],
    ['operator-team', ['logs', 'prod']],
    ['operator-team', ['hosts', 'cordon', 'north']],
    ['reader-viewer', ['roll', 'prod']],
  ])('%s may not %j', async (login, args) => {
    expect(await as(login, ...args)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('this NATS login may not publish to baton.'),
    });
  });

  it("a call for another cluster is refused under the subject of one's own", async () => {
    const { nats } = await plainClient('operator-team');
    const call = { call: 'one', timeoutMs: 1000, input: { cluster: 'prod', purge: true } };
    expect(
      (await nats.request('baton.api.delete.other', JSON.stringify(call), { timeout: 10_000 })).json(),
    ).toMatchObject({ failure: { code: 'NotAllowed' } });
    expect(north.record('prod').state).toBe('running');
  });

  it('a later run keeps the keys, and leaves out whom it does not name', async () => {
    const read = (...path) => readFileSync(join(out, ...path), 'utf8');
    const before = [read('host-north', 'seed.nk'), read('host-north', 'ca.crt')];
    expect((await writeConfig('north', 'east')).revoked).toEqual(['host-south']);
    expect([read('host-north', 'seed.nk'), read('host-north', 'ca.crt')]).toEqual(before);
    await stopNats();
    stopNats = await startNats(join(out, 'server'), port);
    expect(await as('host-south', 'service', 'slot-placer')).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(/slot-placer: NATS .* refused the login/),
    });
    await expect
      .poll(async () => (await as('operator-admin', 'status', 'prod')).stdout)
      .toContain('prod is Ready');
  });
});
