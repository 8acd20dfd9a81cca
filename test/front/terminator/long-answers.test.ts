import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, constants } from 'node:http2';
import { createServer, get } from 'node:https';
import { expect, onTestFinished, test } from 'vitest';
import { sleep } from '../../../shared/system/time.ts';
import { listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';

const bodyFor = (path) => Buffer.alloc(1_500_000, path);
const digest = (data) => createHash('sha256').update(data).digest('hex');

test('long answers that share memory reach slow and quick clients unmixed, while others are broken off', async () => {
  const keys = await makeKeys();
  const [pem, ca] = [readFileSync(keys.serving), readFileSync(keys.serverCa)];
  const server = createServer({ cert: pem, key: pem }, ({ url }, response) => {
    const body = bodyFor(url);
    for (let at = 0; at < body.length; at += 50_000) response.write(body.subarray(at, at + 50_000));
    response.end();
  });
  const { host, port } = await openFront(keys, await listen(server));
  const session = connect(`https://${host}:${port}`, { ca });
  onTestFinished(() => session.destroy());

  async function fetchOne(_, number) {
    const path = `/${number}`;
    const body =
      number % 2 === 0
        ? session.request({ ':path': path })
        : (await once(get({ host, port, path, ca, agent: false }), 'response'))[0];
    const chunks = [];
    for await (const chunk of body) {
      if (chunks.push(chunk) % 20 === 0) await sleep(number);
      if (number % 5 === 0 && chunks.length === 3) return body.close?.(constants.NGHTTP2_CANCEL);
    }
    expect(digest(Buffer.concat(chunks))).toBe(digest(bodyFor(path)));
  }
  await Promise.all(Array.from({ length: 24 }, fetchOne));
});
