import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { isolate } from '../../shared/control-plane/distributions/k3s/isolation.ts';
import { Api, using } from '../../shared/kube/api.ts';
import { acceptsConnections, findFreePort } from '../../shared/system/ports.ts';
import { becomes } from '../../shared/system/time.ts';
import { programVersion } from '../../shared/tools/index.ts';
import { eventually } from './cluster.ts';
import { versions } from './installation.ts';
import { installStandIn } from './k3s/install.ts';
import { programsOf } from './programs.ts';

/** Puts an old and a new k3s under `dir`: those that BATON_TEST_K3S names (`PATH` or `OLD:NEW`), or else the stand-in. */
export async function k3sUnderTest(dir) {
  const named = process.env.BATON_TEST_K3S?.split(':');
  async function place(age, real) {
    const path = join(dir, age, 'k3s');
    mkdirSync(join(dir, age), { recursive: true });
    if (real) copyFileSync(real, path);
    else await installStandIn(join(dir, age), `${versions[age]}+k3s1`);
    return { path, version: await programVersion(path) };
  }
  return { old: await place('old', named?.[0]), new: await place('new', named?.at(-1)) };
}

/** A k3s that Baton does not run, on a kine of its own. */
export async function startByHand(dir, program, dsn, flags = []) {
  const [port, apiserverPort, kinePort] = [await findFreePort(), await findFreePort(), await findFreePort()];
  const quiet = { stdio: 'ignore', reject: false };
  const kineArgs = [`--listen-address=127.0.0.1:${kinePort}`, '--metrics-bind-address=0'];
  const kine = execa((await programsOf('kine')).kine, kineArgs, { ...quiet, env: { KINE_ENDPOINT: dsn } });
  await becomes(() => acceptsConnections(kinePort), 60_000);

  const { launcher, env } = isolate({
    file: (name) => join(dir, name),
    record: { name: 'by-hand' },
    slot: 'a',
  });
  writeFileSync(join(dir, 'password'), 'chosen-long-ago');
  const args = [
    ...[
      'server',
      '--disable-agent',
      `--data-dir=${dir}/data`,
      `--token-file=${dir}/password`,
      `--datastore-endpoint=http://127.0.0.1:${kinePort}`,
    ],
    ...[
      '--bind-address=127.0.0.1',
      `--https-listen-port=${port}`,
      `--apiserver-port=${apiserverPort}`,
      '--node-ip=192.0.2.1',
    ],
    ...[
      '--kube-apiserver-arg=endpoint-reconciler-type=none',
      '--disable=traefik',
      '--egress-selector-mode=cluster',
    ],
    ...flags,
  ];
  const server = execa({ ...quiet, env })`${[...launcher, program, ...args]}`;

  const read = (file) => readFileSync(join(dir, 'data/server/tls', file), 'utf8');
  const kube = async (path, options = {}) => {
    const api = new Api({
      host: '127.0.0.1',
      port,
      ca: read('server-ca.crt'),
      identity: read('client-admin.crt') + read('client-admin.key'),
    });
    return using(api, () => api.json(path, options));
  };
  await eventually(() => kube('/api/v1/namespaces/default/serviceaccounts/default'));
  return {
    port,
    kube,
    tokenFile: join(dir, 'data/server/token'),
    stopCommand: `kill ${server.pid} ${kine.pid}`,
    async stop() {
      for (const each of [server, kine]) each.kill();
      await Promise.all([server, kine]);
    },
  };
}
