import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { connect, createServer } from 'node:tls';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { planKeys } from '../../services/slot-placer/keys/plan.ts';
import { permissionsOf } from '../../shared/bus/roles.ts';
import { answerRequest, issue, newSigningRequest } from '../../shared/control-plane/pki/certificates.ts';
import { newGeneration } from '../../shared/control-plane/pki/generations.ts';
import { expiryOf } from '../../shared/host/certificates.ts';
import { idsIn } from '../../shared/host/credential-files.ts';
import { credentialsOf, forgetExpired, noteIssued, noteRevoked } from '../../shared/host/credentials.ts';
import { caNames } from '../../shared/host/keys.ts';
import { Layout } from '../../shared/host/layout.ts';
import { readIfPresent } from '../../shared/system/files.ts';
import { listen, minimalSpec, refusal, tempDir, writeFile } from '../support/basics.ts';

/** A cluster as it may be adopted: one RSA CA serves for all three. */
async function adopted({ days = 3650, constraints = 'CA:TRUE', spec = {} } = {}) {
  const layout = new Layout(tempDir());
  const pki = (file) => layout.pki('prod', file);
  const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
    type: 'pkcs1',
    format: 'pem',
  });
  const { stdout } = await execa('openssl', [
    ...[
      'req',
      '-x509',
      '-subj',
      '/CN=kubernetes',
      '-days',
      `${days}`,
      '-key',
      writeFile(layout.path('key'), key),
    ],
    ...['-config', writeFile(layout.path('empty')), '-addext', `basicConstraints=critical,${constraints}`],
  ]);
  for (const name of Object.values(caNames)) {
    writeFile(pki(`${name}.crt`), `${stdout}\n`);
    writeFile(pki(`${name}.key`), key);
  }
  const slot = { spec: { ...minimalSpec, ...spec } };
  const record = { name: 'prod', activeSlot: 'a', slots: { a: slot }, members: [] };
  async function rotate(generation, accepted = [generation]) {
    const former = { cluster: 'prod', generation: generation - 1, read: (file) => readIfPresent(pki(file)) };
    for (const [file, content] of Object.entries(await newGeneration('ca', generation, former)))
      writeFile(pki(file), content);
    slot.keys = { ca: { issuer: accepted[0], accepted } };
  }
  const plan = () =>
    planKeys({ name: 'prod', host: { layout }, record }, { kind: 'rotate', of: 'ca' }, slot.spec);
  return { layout, pki, record, rotate, plan };
}

test('after two rotations, a peer that trusts any one of the CAs accepts the server and its client certificates', async () => {
  const { pki, rotate } = await adopted();
  await rotate(1);
  await rotate(2);
  const server = await issue(pki('server-ca.2'), { commonName: 'server', hosts: ['127.0.0.1'] });
  const client = await issue(pki('client-ca.2'), { commonName: 'client', forEarlierCas: true });
  for (const generation of ['', '.1', '.2']) {
    const options = ({ pem }, ca) => ({
      cert: pem,
      key: pem,
      ca: readFileSync(pki(`${ca}${generation}.crt`)),
    });
    const listener = createServer({ ...options(server, 'client-ca'), requestCert: true }, (socket) =>
      socket.end('hello'),
    );
    const port = await listen(listener);
    expect(await text(connect({ host: '127.0.0.1', port, ...options(client, 'server-ca') }))).toBe('hello');
  }
});

test('a CA that may not sign its successor holds the rotation up before the new CA is used', async () => {
  const { rotate, plan } = await adopted({ constraints: 'CA:TRUE,pathlen:0' });
  await rotate(1, [0, 1]);
  expect((await plan()).checks).toMatchObject([{ name: 'crossSigning', level: 'advisory' }]);
});

test.each(['k3s', 'custom'])('a rotation of %s is refused by name', async (distribution) => {
  const { plan } = await adopted({ spec: { distribution } });
  expect(await refusal(plan())).toMatchObject({
    code: 'NotAllowed',
    message: expect.stringContaining(distribution),
  });
});

test('a CA in its last year gets a warning that names the remedy, until its successor issues', async () => {
  const { layout, record, rotate } = await adopted({ days: 300 });
  expect(expiryOf(layout, record).warning).toContain('baton rotate prod ca');
  await rotate(1);
  const { warning, authoritiesExpireAt } = expiryOf(layout, record);
  expect(warning).toBeUndefined();
  expect(Date.parse(authoritiesExpireAt) - Date.now()).toBeGreaterThan(3000 * 24 * 3.6e6);
});

test('a signing request is answered only if it was signed with its own key', async () => {
  const { pki } = await adopted();
  const { signingRequest, key } = await newSigningRequest();
  const answer = (request) => answerRequest(pki('client-ca'), request, { commonName: 'alice' }, 60_000);
  expect(new X509Certificate(await answer(signingRequest)).subject).toBe('CN=alice');
  const bytes = Buffer.from(signingRequest.replace(/-----.*-----/g, ''), 'base64');
  bytes[bytes.length - 1] ^= 1;
  for (const bad of [bytes.toString('base64'), key, ''])
    expect(await refusal(answer(bad))).toMatchObject({
      code: 'BadRequest',
      message: expect.stringMatching(/^signingRequest: expected/),
    });
});

test('an expired credential is not listed, and its entries go a month later', async () => {
  const { layout, pki, record } = await adopted();
  for (const days of [1, -1, -40]) {
    const { signingRequest } = await newSigningRequest();
    const pem = await answerRequest(
      pki('client-ca'),
      signingRequest,
      { commonName: 'alice' },
      days * 24 * 3.6e6,
    );
    const entry = noteIssued(layout, record, pem, { user: `${days}`, groups: [] });
    noteRevoked(layout, 'prod', { ...entry, revokedAt: entry.issuedAt });
  }
  forgetExpired(layout, 'prod');
  expect(credentialsOf(layout, record)).toMatchObject([{ user: '1', state: 'revoked' }]);
  expect(['credential', 'revoked'].map((entry) => idsIn(pki(''), entry).length)).toEqual([2, 2]);
});

test.each(['issue', 'credentials', 'revoke', 'rotate'])('only an operator of that cluster may %s', (verb) => {
  const subjectsOf = (kind) =>
    permissionsOf({ kind, name: 'x', clusters: ['prod'] }).publish.allow.filter((each) =>
      each.includes(`.${verb}`),
    );
  expect(['reader', 'roller', 'operator'].map(subjectsOf)).toEqual([[], [], [`baton.api.${verb}.prod`]]);
});
