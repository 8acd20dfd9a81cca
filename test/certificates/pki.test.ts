import { X509Certificate } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect, createServer } from 'node:tls';
import { expect, test } from 'vitest';
import { ensureCa, issue, issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { listen, modeOf, refusal, tempDir } from '../support/basics.ts';

const serving = { commonName: 'server', hosts: ['127.0.0.1', 'kubernetes.default'] };
const admin = { commonName: 'admin', group: 'system:masters' };

async function newAuthority() {
  const stem = join(tempDir(), 'ca');
  await ensureCa(stem, 'test-ca');
  return stem;
}

/** What a server that trusts `stem` makes of the client, after a real handshake. */
async function handshake(stem, { server = serving, client = admin, clientStem = stem, servername } = {}) {
  const ca = readFileSync(`${stem}.crt`);
  const credentials = ({ pem }) => ({ ca, cert: pem, key: pem });
  const options = { ...credentials(await issue(stem, server)), requestCert: true, rejectUnauthorized: false };
  const listener = createServer(options, (socket) => {
    const { CN, O } = socket.getPeerCertificate().subject;
    socket.on('error', () => {}).end(socket.authorized ? `${CN} of ${O}` : 'a stranger');
  });
  const port = await listen(listener);
  return text(
    connect({ host: '127.0.0.1', port, servername, ...credentials(await issue(clientStem, client)) }),
  );
}

test('a server is trusted under its address and its name, and knows its client by name and group', async () => {
  const stem = await newAuthority();
  expect(await handshake(stem)).toBe('admin of system:masters');
  expect(await handshake(stem, { servername: 'kubernetes.default' })).toBe('admin of system:masters');
});

test('a server is not trusted under another name', async () => {
  const error = await refusal(handshake(await newAuthority(), { servername: 'other.example' }));
  expect(error.code).toBe('ERR_TLS_CERT_ALTNAME_INVALID');
});

test('a client of another CA with the same name is a stranger', async () => {
  expect(await handshake(await newAuthority(), { clientStem: await newAuthority() })).toBe('a stranger');
});

test("a client's certificate cannot serve, and a server's is a client's only if it is mutual", async () => {
  const stem = await newAuthority();
  expect((await refusal(handshake(stem, { server: admin }))).code).toBe('INVALID_PURPOSE');
  expect(await handshake(stem, { client: serving })).toBe('a stranger');
  expect(await handshake(stem, { client: { ...serving, group: 'peers', mutual: true } })).toBe(
    'server of peers',
  );
});

test('a certificate is valid for a client whose clock is behind, is no CA, and is private on disk', async () => {
  const stem = await newAuthority();
  const path = await issueTo(`${stem}-admin.pem`, stem, admin);
  const certificate = new X509Certificate(readFileSync(path));
  expect(Date.parse(certificate.validFrom)).toBeLessThan(Date.now() - 30 * 60_000);
  expect(certificate.ca).toBe(false);
  expect([path, `${stem}.key`].map(modeOf)).toEqual([0o600, 0o600]);
});

test('a CA is never replaced, even when its key is lost', async () => {
  const stem = await newAuthority();
  const before = readFileSync(`${stem}.crt`, 'utf8');
  rmSync(`${stem}.key`);
  await ensureCa(stem, 'test-ca');
  expect(readFileSync(`${stem}.crt`, 'utf8')).toBe(before);
  expect(await refusal(issue(stem, admin))).toMatchObject({
    code: 'DamagedState',
    message: expect.stringContaining(`${stem}.key is missing`),
  });
});
