// front-agent and a replica that runs no server. The relay and the terminator run in this process.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Fronts } from '../../services/front-agent/fronts.ts';
import { startTerminator } from '../../services/front-agent/terminator/terminator.ts';
import { Layout } from '../../shared/host/layout.ts';
import { readRecord } from '../../shared/host/record.ts';
import { courseOf } from '../../shared/host/terminator/course.ts';
import { Api } from '../../shared/kube/api.ts';
import { listen, tempDir, writeFile } from '../support/basics.ts';
import { openReplicas } from '../support/replica-fronts.ts';
import { openRelay } from './relay/support.ts';

test('a former replica gets a front that forwards, once the flags and the certificates of its slot are there', async () => {
  const { b, keys, certificate } = await openReplicas('b');
  const layout = new Layout(tempDir());
  const placeholder = createServer();
  const port = await listen(placeholder);
  placeholder.close();
  const record = JSON.parse(readFileSync(new URL('../formats/2/record.json', import.meta.url), 'utf8'));
  const seat = (host, state, at) => ({
    host,
    hostname: host,
    address: '127.0.0.1',
    port: at,
    key: '',
    state,
    since: 1,
  });
  const replicas = [seat('a', 'former', port), seat('b', 'serving', b.front.port)];
  Object.assign(record, {
    members: [],
    replica: { host: 'a', since: 1, lineup: { id: record.id, epoch: 2, replicas } },
  });
  record.front.port = port;
  record.slots.b.spec.front = 'terminate';
  writeFile(layout.record('prod'), JSON.stringify(record));

  const via = join(tempDir(), 'traffic');
  const { handlers } = await startTerminator(via);
  onTestFinished(() => handlers.leave({}));
  const fronts = new Fronts(layout, await openRelay(), {
    provide: async () => via,
    follow: (present) => handlers.follow(courseOf(layout, present)),
    async dismissOthers() {},
  });
  expect(await fronts.converge('prod')).toBe(false);

  const args = [
    '--requestheader-username-headers=X-Remote-User',
    '--requestheader-group-headers=X-Remote-Group',
  ];
  writeFile(layout.memberUnit('prod', 'b', 'kube-apiserver'), JSON.stringify({ format: 1, args }));
  expect(await fronts.converge('prod')).toBe(false);

  const { named: _, ...files } = courseOf(layout, readRecord(layout, 'prod')).keys;
  for (const [name, path] of Object.entries(files)) writeFile(path, readFileSync(keys[name]));
  expect(await fronts.converge('prod')).toBe(true);

  const identity = await certificate({ commonName: 'jane' });
  const api = new Api({ host: '127.0.0.1', port, ca: readFileSync(keys.serverCa, 'utf8'), identity });
  onTestFinished(() => api.close());
  expect(await api.json('/api/v1/pods')).toMatchObject({ host: 'b', headers: { 'x-remote-user': 'jane' } });
});
