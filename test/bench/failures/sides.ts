// The three things that are upgraded. Each starts on the older version, and gives its `endpoint`, `forward` and `back`.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { loopback } from '../../../shared/system/ports.ts';
import { addressOf, obstacle, Rig, three } from '../../replicas/rig.ts';
import { programsOf } from '../../support/programs.ts';
import { balanceByHand, haproxyEnv } from '../balanced.ts';
import { cluster } from '../stage.ts';
import { newer, older } from './rows.ts';

/** The newer server emulates the older minor, since only then can the upgrade be undone and repeated. */
const upgradesBy = (baton, name) => ({
  forward: () => baton.json('roll', name, '--to', newer, '--reversible'),
  back: () => baton.json('rollback', name),
});

async function oneHost(stage, { store, front }) {
  const baton = await stage.baton(
    { version: older, store: { kind: store }, front },
    { config: { bounds: { watch: '0s' } } },
  );
  return { endpoint: baton.endpoint(cluster), ...upgradesBy(baton, cluster) };
}

/** Runs the manual's HAProxy in the hosts' network. It listens on a socket from this network, where the clients are. */
async function startBalancer(rig) {
  const [config, ca] = ['haproxy.cfg', 'ca.crt'].map((file) => join(rig.hub.dir, file));
  writeFileSync(ca, rig.credential.ca);
  writeFileSync(
    config,
    readFileSync(new URL('../../../deploy/haproxy/haproxy.cfg', import.meta.url), 'utf8')
      .replace('bind :6443', 'bind fd@3')
      .replace('/etc/haproxy/kubernetes-ca.crt', ca)
      .replace(/(server (\w)) 192\S+/g, (_, start, host) => `${start} ${addressOf(host)}:${rig.spec.port}`),
  );
  const listener = createServer().listen(0, loopback);
  await once(listener, 'listening');
  const { port } = listener.address();
  const stdio = ['ignore', 'ignore', 'ignore', listener._handle.fd];
  rig.hub.daemon('haproxy', 'haproxy', ['-db', '-f', config], { env: haproxyEnv, stdio });
  listener.close();
  return { ...rig.credential, host: loopback, port };
}

async function threeHosts(stage) {
  if (obstacle) throw new Error(obstacle);
  // A test host has no route out.
  for (const tool of [['etcd'], ['etcdutl'], ['kubernetes', older], ['kubernetes', newer]])
    await programsOf(...tool);
  const rig = new Rig();
  stage.defer(() => rig.destroy());
  await rig.start({});
  await rig.create({ hosts: three, version: older });
  await rig.serving(three);
  return { endpoint: await startBalancer(rig), ...upgradesBy(rig.desk, rig.cluster) };
}

async function haproxy(stage, { store }) {
  const { 'kube-apiserver': program } = await programsOf('kubernetes', newer);
  const baton = await stage.baton({ version: older, store: { kind: store } });
  const restart = await balanceByHand(stage, baton);
  const flags = [`--emulated-version=${/\d+\.\d+/.exec(older)[0]}`];
  return {
    endpoint: baton.endpoint(cluster),
    forward: () => restart({ program, flags }),
    back: () => restart(),
  };
}

export const sides = { 'one-host': oneHost, 'three-hosts': threeHosts, haproxy };
