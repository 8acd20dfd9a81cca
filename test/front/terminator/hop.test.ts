import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { hopHeaders, hopName } from '../../../services/front-agent/terminator/hop.ts';
import { idOfSerial } from '../../../shared/host/credential-files.ts';
import { eventually } from '../../support/basics.ts';
import { openReplicas, openWatch } from '../../support/replica-fronts.ts';

/** Front `a` sends everything to `b`. */
async function setUp() {
  const replicas = await openReplicas('a', 'b');
  await replicas.a.follow([replicas.b], { divert: true });
  return replicas;
}

const seenBy = (api, headers) => api.json('/api/v1/pods', { headers: { host: 'kubernetes', ...headers } });

test('a server learns the same of each kind of client through two fronts as through one', async () => {
  const { a, b, keys, certificate } = await setUp();
  const claims = { 'x-remote-user': 'bob', 'x-remote-extra-scope': 'all', 'x-forwarded-for': '192.0.2.7' };
  const jane = await certificate({ commonName: 'jäne', group: ['one', 'two'] });
  const proxy = await certificate({ commonName: 'gateway' }, keys.requestHeaderCa);
  for (const [identity, headers, shown, user] of [
    [undefined, claims, undefined, undefined],
    [undefined, { authorization: 'Bearer x' }, undefined, undefined],
    [jane, claims, 'CN=proxy', Buffer.from('jäne').toString('latin1')],
    [proxy, claims, 'CN=proxy', 'bob'],
    [readFileSync(keys.serving, 'utf8'), claims, 'CN=server', undefined],
  ]) {
    const direct = await seenBy(b.client(identity), headers);
    expect([direct.certificate, direct.headers['x-remote-user']]).toEqual([shown, user]);
    expect(await seenBy(a.client(identity), headers)).toEqual(direct);
  }
});

test('a stream such as exec passes through two fronts', async () => {
  const { a, keys } = await setUp();
  const { host, port } = a.front;
  const headers = { connection: 'Upgrade', upgrade: 'echo' };
  const path = '/api/v1/namespaces/x/pods/y/exec';
  const [, socket] = await once(
    get({ host, port, path, headers, ca: readFileSync(keys.serverCa) }),
    'upgrade',
  );
  socket.write('hello');
  expect(String(await once(socket, 'data'))).toBe('hello');
  socket.destroy();
  expect(await a.front.open({ backend: a.backend })).toMatchObject({ open: 0 });
});

test('only a front can speak for a client, and no server sees its header', async () => {
  const { b, keys, certificate } = await setUp();
  const user = { name: 'root', groups: [], uids: [], fingerprint: '' };
  const headers = Object.fromEntries([
    hopHeaders({ hops: 1, address: '192.0.2.7', identity: { user, validUntil: Date.now() + 60_000 } }),
  ]);
  /** Asks for the name that fronts ask for, which is in no certificate. */
  async function asHop(identity) {
    const { host, port } = b.front;
    const tls = { cert: identity, key: identity, servername: hopName, rejectUnauthorized: false };
    const [answer] = await once(get({ host, port, headers, agent: false, ...tls }), 'response');
    return json(answer);
  }
  const own = readFileSync(keys.proxy, 'utf8');
  const trusted = await asHop(own);
  expect(trusted.headers).toMatchObject({ 'x-remote-user': 'root', 'x-forwarded-for': '192.0.2.7' });
  // An aggregator has the fronts' certificate too.
  const aggregated = await seenBy(b.client(own), headers);
  expect(aggregated.headers['x-remote-user']).toBeUndefined();
  expect(JSON.stringify([trusted, aggregated])).not.toContain('baton-hop');
  for (const identity of [
    undefined,
    await certificate({ commonName: 'proxy' }),
    await certificate({ commonName: 'gateway' }, keys.requestHeaderCa),
  ])
    expect(await asHop(identity)).toMatchObject({ kind: 'Status', code: 503 });
});

test('a credential that only the receiving front knows to be revoked loses its watch and its name', async () => {
  const { a, b, certificate } = await setUp();
  const pem = await certificate({ commonName: 'jane' });
  const [watch, other] = [await openWatch(a.client(pem)), await openWatch(a.api)];
  writeFileSync(
    join(b.revocations, `revoked-${idOfSerial(new X509Certificate(pem).serialNumber)}.json`),
    '{}',
  );
  await b.front.review({});
  await eventually(() => expect(watch.isOver).toBe(true));
  const seen = await seenBy(a.client(pem));
  expect([seen.certificate, seen.headers['x-remote-user'], other.isOver]).toEqual([
    'CN=server',
    undefined,
    false,
  ]);
});
