// deploy/haproxy/haproxy.cfg, on loopback before real terminators.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Api, using } from '../../shared/kube/api.ts';
import { onPath } from '../../shared/tools/paths.ts';
import { eventually, listen, startProcess, tempDir, writeFile } from '../support/basics.ts';
import { openReplicas, openWatch, servedBy } from '../support/replica-fronts.ts';
import { cannotRun } from '../support/skips.ts';

const haproxy = onPath('haproxy', { PATH: `${process.env.PATH}:/usr/sbin` });
const example = readFileSync(new URL('../../deploy/haproxy/haproxy.cfg', import.meta.url), 'utf8');

async function startBalancer({ a, b, c, keys }) {
  const placeholder = createServer();
  const port = await listen(placeholder);
  placeholder.close();
  const config = example
    .replace('bind :6443', `bind 127.0.0.1:${port}`)
    .replace('/etc/haproxy/kubernetes-ca.crt', keys.serverCa)
    .replace(/(server (\w)) 192\S+/g, (_, start, host) => `${start} ${{ a, b, c }[host].address}`);
  await startProcess(haproxy, ['-db', '-f', writeFile(join(tempDir(), 'haproxy.cfg'), config)]);
  return (identity) =>
    new Api({ host: '127.0.0.1', port, identity, ca: readFileSync(keys.serverCa, 'utf8') });
}

test.skipIf(cannotRun(!haproxy && 'haproxy is not on PATH'))(
  'HAProxy spares a front that forwards, and closes the connections of a front that cannot serve',
  async () => {
    const replicas = await openReplicas('a', 'b', 'c');
    const { a, b, c, write } = replicas;
    const connect = await startBalancer(replicas);
    // A request that a front forwards would hide which front took it. The lineup is each front's own.
    const admin = await replicas.certificate({ commonName: 'admin', group: 'system:masters' });
    const follow = (each, peers, more) => each.follow(peers, { lineup: { id: each.host }, ...more });
    for (const each of [a, b, c]) await follow(each, []);
    const frontInUse = () => using(connect(admin), async (api) => (await api.json('/baton/lineup')).id);
    const uses = (hosts) =>
      eventually(async () =>
        expect(new Set(await Promise.all([1, 2, 3, 4, 5, 6].map(frontInUse)))).toEqual(new Set(hosts)),
      );
    await uses('abc');

    const watches = {};
    await eventually(async () => {
      const api = connect();
      onTestFinished(() => api.close());
      const host = await servedBy({ api });
      watches[host] ??= await openWatch(api);
      expect(Object.keys(watches)).toHaveLength(3);
    });
    await follow(a, [c], { divert: true });
    b.server.stall();
    await uses('c');
    const version = write();
    await eventually(() =>
      expect(watches).toMatchObject({
        a: { versions: [version], isOver: false },
        b: { isOver: true },
        c: { versions: [version], isOver: false },
      }),
    );

    await follow(a, [c]);
    await uses('ac');
  },
);
