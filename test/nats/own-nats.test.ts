// @module-tag real
// @module-tag offline

import { writeFileSync } from 'node:fs';
import { connect } from 'nats';
import { describe, expect, it, onTestFinished } from 'vitest';
import { newSeed, publicKeyOf } from '../../shared/bus/nkeys.ts';
import { ensureCa, issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { eventually } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { operatorMode, startNats } from '../support/nats.ts';

function installation() {
  const baton = new Installation();
  onTestFinished(() => baton.destroy());
  const file = (name, text) => {
    writeFileSync(baton.layout.path(name), text);
    return baton.layout.path(name);
  };
  return { baton, file };
}

async function serve(baton, config, name = 'server') {
  const port = await findFreePort();
  const stop = await startNats(baton.layout.path(name), port, {
    jetstream: { store_dir: 'data' },
    ...config,
  });
  onTestFinished(stop);
  return { url: `nats://127.0.0.1:${port}`, stop };
}

/** A request goes through the stream, the scheduler's buckets and the reports, and comes back refused. */
async function expectRoundTrip(baton, id = 'one') {
  const report = async () => JSON.parse((await baton.run('roll', 'nosuch', '--id', id, '--json')).stdout);
  await expect.poll(report).toMatchObject({ id, outcome: 'refused', errorCode: 'UnknownCluster' });
}

async function runServices(baton) {
  const running = ['roll-scheduler', 'slot-placer'].map((name) => baton.run('service', name));
  await expectRoundTrip(baton);
  await expect.poll(() => baton.json('hosts')).toMatchObject([{ up: true }]);
  return async () => {
    for (const service of running) service.kill('SIGTERM');
    for (const service of running) expect(await service).toMatchObject({ exitCode: 0 });
  };
}

async function certificates(baton) {
  const stem = baton.layout.path('ca');
  await ensureCa(stem, 'ca');
  const server = await issueTo(baton.layout.path('server.pem'), stem, {
    commonName: 'nats',
    hosts: ['127.0.0.1'],
  });
  const client = await issueTo(baton.layout.path('client.pem'), stem, { commonName: 'baton' });
  return {
    ca: `${stem}.crt`,
    client,
    tls: { cert_file: server, key_file: server, ca_file: `${stem}.crt`, verify: true },
  };
}

describe("a user's own NATS works, and the services stop cleanly", () => {
  it.each([
    ['a token', () => [{ authorization: { token: 'planted' } }, { NATS_TOKEN: 'planted' }]],
    [
      'an nkey',
      ({ file }) => {
        const seed = newSeed();
        return [
          { authorization: { users: [{ nkey: publicKeyOf(seed) }] } },
          { NATS_NKEY: file('seed', `${seed}\r\n`) },
        ];
      },
    ],
    [
      'a creds file',
      ({ file }) => {
        const { config, creds } = operatorMode();
        return [config, { NATS_CREDS: file('creds', creds) }];
      },
    ],
    [
      'mutual TLS',
      async ({ baton }) => {
        const { ca, client, tls } = await certificates(baton);
        return [{ tls }, { NATS_CA: ca, NATS_CERT: client, NATS_KEY: client }];
      },
    ],
    [
      'a JetStream domain',
      () => [{ jetstream: { store_dir: 'data', domain: 'hub' } }, { NATS_JS_DOMAIN: 'hub' }],
    ],
  ])('with %s', async (_, prepare) => {
    const made = installation();
    const [config, env] = await prepare(made);
    Object.assign(made.baton.env, env, { NATS_URL: (await serve(made.baton, config)).url });
    await (await runServices(made.baton))();
  });

  it('with a stream that was made beforehand, which keeps its settings', async () => {
    const { baton } = installation();
    baton.env.NATS_URL = (await serve(baton, {})).url;
    const nats = await connect({ servers: baton.env.NATS_URL });
    onTestFinished(() => nats.close());
    const { streams } = await nats.jetstreamManager();
    await streams.add({ name: 'BATON_REPORTS', subjects: ['baton.rolls.report.>'], max_msgs: 5000 });
    await (await runServices(baton))();
    expect(await streams.info('BATON_REPORTS')).toMatchObject({
      config: { max_msgs: 5000 },
      state: { messages: 1 },
    });
  });

  it('on three nodes with replicated streams, also when one is lost', async () => {
    const { baton } = installation();
    const routes = [await findFreePort(), await findFreePort(), await findFreePort()].map(
      (port) => `127.0.0.1:${port}`,
    );
    const servers = [];
    for (const [index, listen] of routes.entries()) {
      const cluster = { name: 'three', listen, routes: routes.map((route) => `nats://${route}`) };
      servers.push(await serve(baton, { server_name: `n${index}`, cluster }, `n${index}`));
    }
    baton.env.NATS_URL = servers.map(({ url }) => url).join();
    baton.configure({ natsReplicas: 3 });
    const stop = await runServices(baton);

    const nats = await connect({ servers: servers.map(({ url }) => url) });
    const { streams } = await nats.jetstreamManager();
    const all = await eventually(() => streams.list().next());
    await nats.close();
    expect(new Set(all.map(({ config }) => config.num_replicas))).toEqual(new Set([3]));
    await servers[
      Number(all.find(({ config }) => config.name === 'BATON_REQUESTS').cluster.leader[1])
    ].stop();
    await expectRoundTrip(baton, 'two');
    await stop();
  });
});

describe('a wrong setting stops a service with its name and the cause, and not its value', () => {
  it.each([
    [{ NATS_TOKEN: 'planted-wrong' }, 'refused the login: check NATS_TOKEN'],
    [{ NATS_TOKEN: undefined, NATS_NKEY: 'planted-seed' }, 'the file that NATS_NKEY names cannot be read'],
    [{ NATS_TOKEN: undefined, NATS_CREDS: '/etc/passwd' }, 'NATS_CREDS names holds no NATS credentials'],
    [{ NATS_USER: 'planted-user' }, 'NATS_USER and NATS_TOKEN are set'],
    [{ NATS_JS_DOMAIN: 'planted' }, 'check NATS_JS_DOMAIN'],
    [{ NATS_URL: 'nats://me:planted@127.0.0.1:1' }, 'NATS_URL must be'],
  ])('%j', async (env, words) => {
    const { baton } = installation();
    Object.assign(
      baton.env,
      { NATS_URL: (await serve(baton, { authorization: { token: 'right' } })).url, NATS_TOKEN: 'right' },
      env,
    );
    const { exitCode, all } = await baton.run('service', 'roll-scheduler');
    expect([exitCode, all]).toEqual([2, expect.stringContaining(words)]);
    expect(all).toContain('baton: roll-scheduler: ');
    expect(all).not.toContain('planted');
  });

  it('a server without TLS where TLS was asked for, an unknown CA, or replicas on one server', async () => {
    const { baton } = installation();
    const { tls } = await certificates(baton);
    const [plain, secured] = [await serve(baton, {}), await serve(baton, { tls }, 'secured')];
    baton.configure({ natsReplicas: 3 });
    for (const [url, words] of [
      [plain.url.replace('nats:', 'tls:'), 'offers no TLS'],
      [secured.url, 'check NATS_CA'],
      [plain.url, 'natsReplicas needs a NATS cluster'],
    ]) {
      baton.env.NATS_URL = url;
      expect(await baton.run('service', 'roll-scheduler')).toMatchObject({
        exitCode: 2,
        stderr: expect.stringContaining(words),
      });
    }
  });
});
