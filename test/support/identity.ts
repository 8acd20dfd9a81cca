// Small real servers for an apiserver to call: an OIDC issuer and webhooks. Each can be made to fail.
import { generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { stringify } from 'yaml';
import { ensureCa, issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { Api, using } from '../../shared/kube/api.ts';

/** Writes a file that a cluster file may name. */
export function userFile(baton, name, content) {
  mkdirSync(baton.layout.path('files'), { recursive: true });
  writeFileSync(baton.layout.path('files', name), typeof content === 'string' ? content : stringify(content));
  return baton.layout.path('files', name);
}

/** `answer` gets the path and the body, and gives JSON, a bare status, or nothing so that the caller hangs. */
export async function startHttps(baton, answer) {
  const stem = baton.layout.path('outside-ca');
  await ensureCa(stem, 'outside');
  const pem = readFileSync(
    await issueTo(`${stem}.pem`, stem, { commonName: 'outside', hosts: ['127.0.0.1'] }),
  );
  const server = createServer({ cert: pem, key: pem }, async (request, response) => {
    const body = request.method === 'POST' ? await json(request).catch(() => ({})) : undefined;
    const result = answer(request.url.replace(/\?.*/, ''), body);
    if (typeof result === 'number') response.writeHead(result).end();
    else if (result)
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(result));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const ca = readFileSync(`${stem}.crt`, 'utf8');
  return {
    url: `https://127.0.0.1:${server.address().port}`,
    ca,
    caFile: userFile(baton, 'outside-ca.crt', ca),
    close: () => server.close().closeAllConnections(),
  };
}

/** An OIDC issuer that signs tokens for the audience `kubernetes`. It answers 503 at the paths in `down`. */
export async function startIssuer(baton) {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const issuer = await startHttps(baton, (path) => {
    if (issuer.down.includes(path)) return 503;
    if (path === '/keys')
      return { keys: [{ ...publicKey.export({ format: 'jwk' }), kid: 'one', alg: 'RS256' }] };
    return { issuer: issuer.url, jwks_uri: `${issuer.url}/keys` };
  });
  let issued = 0;
  /** Each differs, so that no server has it in its cache. */
  function token(more = {}) {
    const claims = {
      iss: issuer.url,
      aud: 'kubernetes',
      sub: 'ada',
      exp: Math.round(Date.now() / 1000) + 3600,
      jti: `${++issued}`,
      ...more,
    };
    const signed = [{ alg: 'RS256', kid: 'one' }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    return `${signed}.${sign('sha256', Buffer.from(signed), privateKey).toString('base64url')}`;
  }
  return Object.assign(issuer, { down: [], token });
}

/** The status that the front gives a client who shows only a token. */
export function statusWith(baton, cluster, token) {
  return using(new Api({ ...baton.endpoint(cluster), identity: undefined }), async (api) => {
    const { status } = await api.fetch('/api', {
      headers: { authorization: `Bearer ${token}` },
      timeoutMs: 30_000,
    });
    return status;
  });
}
