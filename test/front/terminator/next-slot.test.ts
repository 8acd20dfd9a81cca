import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { issueTo } from '../../../shared/control-plane/pki/certificates.ts';
import { Api } from '../../../shared/kube/api.ts';
import { eventually, listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';

/** A front that has served a user, and a next slot with a proxy certificate of its own. */
async function setUp() {
  const keys = await makeKeys();
  const [pem, dir] = [readFileSync(keys.serving), dirname(keys.serving)];
  const issue = (name, ca) => issueTo(join(dir, `${name}.pem`), join(dir, ca), { commonName: name });
  const shown = [];
  const nameOn = (socket) => socket.getPeerCertificate().subject.CN;
  const slot = (name) =>
    createServer(
      { cert: pem, key: pem, requestCert: true, rejectUnauthorized: false },
      ({ socket }, response) => response.end(`${name} from ${nameOn(socket)}`),
    );
  const front = await openFront(keys, await listen(slot('a')));
  const port = await listen(slot('b').on('secureConnection', (socket) => shown.push(nameOn(socket))));
  const next = ['b', port, { keys: { ...keys, proxy: await issue('renewed', 'proxies') } }];
  const [ca, identity] = [keys.serverCa, await issue('jane', 'ca')].map((path) => readFileSync(path, 'utf8'));
  const api = new Api({ host: front.host, port: front.port, ca, identity });
  onTestFinished(() => api.close());
  const ask = async () => (await api.fetch('/version')).body;
  expect(await ask()).toBe('a from proxy');
  return { front, next, shown, ask };
}

test("a front connects to the next slot beforehand, with that slot's certificate, and needs no handshake at the switch", async () => {
  const { front, next, shown, ask } = await setUp();
  await front.prepare(front.courseTo(...next));
  await eventually(() => expect(shown).toEqual(['renewed']));
  expect(await ask()).toBe('a from proxy');
  await front.follow(...next);
  expect([await ask(), shown]).toEqual(['b from renewed', ['renewed']]);
});

test("a canary's connection under the old slot's certificate does not outlast the switch", async () => {
  const { front, next, ask } = await setUp();
  await front.canary({ ...front.courseTo(...next).active, share: 1 });
  expect(await ask()).toBe('b from proxy');
  await front.follow(...next);
  expect(await ask()).toBe('b from renewed');
});
