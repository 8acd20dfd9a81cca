import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { expect, onTestFinished, test } from 'vitest';
import { Api } from '../../../shared/kube/api.ts';
import { listen } from '../../support/basics.ts';
import { makeKeys, openFront } from '../../support/terminator.ts';

test('after a switch, a list waits until the new slot knows of the writes that the old one answered', async () => {
  const keys = await makeKeys();
  const pem = readFileSync(keys.serving);
  let revision = 0;
  let looks = 0;
  // Stand-ins. The second learns of a write only when it has been asked three times.
  const slot = (answer) =>
    listen(
      createServer({ cert: pem, key: pem }, ({ method }, response) =>
        response.end(JSON.stringify({ metadata: { resourceVersion: String(answer(method)) } })),
      ),
    );
  const blue = await slot((method) => (method === 'POST' ? ++revision : revision));
  const green = await slot(() => (++looks > 3 ? revision : 0));
  const front = await openFront(keys, blue);
  const api = new Api({ host: front.host, port: front.port, ca: readFileSync(keys.serverCa, 'utf8') });
  onTestFinished(() => api.close());

  await api.json('/api/v1/pods', { method: 'POST' });
  await front.follow('b', green, { slotsLag: true });
  expect((await api.json('/api/v1/pods')).metadata.resourceVersion).toBe('1');
});
