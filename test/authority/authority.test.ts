// @module-tag real
// @module-tag offline

import { copyFileSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { argumentsOf, programOf } from '../../shared/system/procfs.ts';
import { sleep } from '../../shared/system/time.ts';
import { listen } from '../support/basics.ts';
import { eventually, mergePatch } from '../support/cluster.ts';
import { examplePath } from '../support/examples.ts';
import { Installation, versions } from '../support/installation.ts';
import { startKubeadm } from '../support/kubeadm.ts';
import { programsOf } from '../support/programs.ts';

const group = '/apis/baton.internal/v1alpha1';
const rbac = '/apis/rbac.authorization.k8s.io/v1';
const plurals = {
  KcpInstallation: 'kcpinstallations',
  HostInstall: 'hostinstalls',
  HostRelease: 'hostreleases',
};
let baton;
/** A control plane that Baton does not run. It also holds the objects. */
let legacy;
let config;
let token;

const post = (path, body) => legacy.kube(path, { method: 'POST', body });
const create = (kind, name, spec) =>
  post(`${group}/${plurals[kind]}`, {
    apiVersion: 'baton.internal/v1alpha1',
    kind,
    metadata: { name },
    spec,
  });
const read = (name, kind = 'KcpInstallation') => legacy.kube(`${group}/${plurals[kind]}/${name}`);
const statusOf = (name, kind) => expect.poll(async () => (await read(name, kind)).status);
const readiness = (name) => expect.poll(async () => (await read(name)).status?.conditions[0].reason);
const file = (name) => baton.layout.path(name);

function kubeconfig(name, server) {
  const clusters = [
    { name: 'api', cluster: { server, 'certificate-authority-data': btoa(legacy.endpoint.ca) } },
  ];
  const contexts = [{ name: 'api', context: { cluster: 'api', user: 'api' } }];
  writeFileSync(
    file(name),
    JSON.stringify({
      clusters,
      contexts,
      users: [{ name: 'api', user: { token } }],
      'current-context': 'api',
    }),
  );
  return file(name);
}

async function restartWith(changes) {
  baton.configure({ ...config, ...changes });
  await baton.kill('host-authority');
  await baton.up();
}

beforeAll(async () => {
  baton = new Installation();
  legacy = await startKubeadm(file('kubeadm'));
  const documents = (name) =>
    parseAllDocuments(readFileSync(examplePath(name), 'utf8')).map((each) => each.toJS());
  await post(`${rbac}/clusterroles`, documents('authority-role')[0]);
  await post(`${rbac}/clusterrolebindings`, {
    metadata: { name: 'authority' },
    roleRef: { kind: 'ClusterRole', name: 'baton-host-authority' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'default' }],
  });
  token = (await post('/api/v1/namespaces/default/serviceaccounts/default/token', { spec: {} })).status.token;

  mkdirSync(file('programs'));
  for (const [name, path] of Object.entries(await programsOf('kubernetes', versions.old)))
    copyFileSync(path, join(file('programs'), name));
  const { port } = legacy.endpoint;
  const slots = {
    a: { port, command: [programOf(legacy.pids[0]), ...argumentsOf(legacy.pids[0])] },
    b: { port: 1, command: ['/bin/true'] },
  };
  writeFileSync(file('backend'), `127.0.0.1:${port}\n`);
  const front = ['/bin/sh', '-c', 'echo >>"$0"; cat "$1"', file('asked'), file('backend')];
  config = {
    host: 'north',
    programDirs: [file('programs')],
    bounds: { leaseStale: '5s' },
    authority: { kubeconfig: kubeconfig('authority.kubeconfig', `https://127.0.0.1:${port}`) },
    installations: {
      legacy: { front, slots, kubeconfig: file('kubeadm/super-admin.conf'), watch: [file('backend')] },
    },
  };
  baton.configure(config);
  await baton.up();
  // After the controller has started, which must wait for them.
  for (const crd of documents('crds'))
    await post('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', crd);
  await eventually(() => read('host-kcp'));
});
afterAll(async () => {
  await baton?.run('down');
  await legacy?.stop();
  await baton?.destroy();
});

async function frozen(pid, work) {
  process.kill(pid, 'SIGSTOP');
  try {
    await work();
  } finally {
    process.kill(pid, 'SIGCONT');
  }
}

describe('an installation that Baton does not run', () => {
  it('gets host-kcp, made from what is observed, with printer columns; `baton status` says the same', {
    tags: 'ci',
  }, async () => {
    const frontBackend = `127.0.0.1:${legacy.endpoint.port}`;
    const status = { activeSlot: 'a', frontBackend, message: 'slot a is serving' };
    await statusOf('host-kcp').toMatchObject({ ...status, observedGeneration: 1 });
    expect((await read('host-kcp')).spec).toEqual({
      host: 'north',
      installation: 'legacy',
      selectedSlot: 'a',
      frontBackend,
    });
    const table = await legacy.kube(`${group}/kcpinstallations`, {
      headers: { accept: 'application/json;as=Table;g=meta.k8s.io;v=v1' },
    });
    expect(table.rows[0].cells.slice(0, 6)).toEqual([
      'host-kcp',
      'north',
      'True',
      'Serving',
      'a',
      frontBackend,
    ]);
    expect((await baton.json('status')).hosts).toMatchObject([
      { installations: [{ name: 'legacy', ...status }] },
    ]);
  });

  it('is in the status although host-authority answers late', async () => {
    baton.signal('host-authority', 'SIGSTOP');
    const hosts = baton.client.ask('hosts', {});
    await sleep(3500);
    baton.signal('host-authority', 'SIGCONT');
    expect(await hosts).toMatchObject([{ installations: [{ name: 'legacy' }] }]);
  });

  it('is Rolling while another slot is selected, and only the conditions that changed get a new time', async () => {
    const before = (await read('host-kcp')).status.conditions;
    await legacy.kube(`${group}/kcpinstallations/host-kcp`, mergePatch({ spec: { selectedSlot: 'b' } }));
    await statusOf('host-kcp').toMatchObject({
      observedGeneration: 2,
      message: 'slot b is selected, and slot a is active',
    });
    const after = (await read('host-kcp')).status.conditions;
    expect(
      after.map(({ lastTransitionTime }, index) => lastTransitionTime === before[index].lastTransitionTime),
    ).toEqual([false, false, true, true]);

    writeFileSync(file('backend'), '127.0.0.1:1');
    await statusOf('host-kcp').toMatchObject({ activeSlot: 'b', message: 'slot b of legacy is not running' });
    writeFileSync(file('backend'), `127.0.0.1:${legacy.endpoint.port}`);
    await readiness('host-kcp').toBe('Rolling');
    await legacy.kube(`${group}/kcpinstallations/host-kcp`, { method: 'DELETE' });
    await readiness('host-kcp').toBe('Serving');
  });

  it('is unreadable while its front cannot be asked, with the error in the log alone', async () => {
    renameSync(file('backend'), file('gone'));
    await statusOf('host-kcp').toMatchObject({
      message: "the host cannot be read: see host-authority's log",
      conditions: ['False', 'Unknown', 'Unknown', 'Unknown'].map((status) => ({
        status,
        reason: 'AuthorityUnreadable',
      })),
    });
    expect(readFileSync(baton.layout.serviceLog('host-authority'), 'utf8')).toContain('No such file');
    renameSync(file('gone'), file('backend'));
    await readiness('host-kcp').toBe('Serving');
  });

  it('shows a frozen controller as LeaseStale, and its recovery', async () => {
    await frozen(legacy.pids[1], () => readiness('host-kcp').toBe('LeaseStale'));
    await readiness('host-kcp').toBe('Serving');
  });
});

describe("a cluster of Baton's", () => {
  beforeAll(async () => {
    await baton.apply({ name: 'prod', stack: ['store', 'front', 'server', 'controllerManager'] });
    await create('KcpInstallation', 'prod', { selectedSlot: 'b' });
    await create('KcpInstallation', 'elsewhere', { host: 'south' });
  });

  it('follows its record and not the spec, and shows a frozen controller as LeaseStale', async () => {
    await statusOf('prod').toMatchObject({ activeSlot: 'a', message: 'slot a is serving' });
    await frozen(baton.member('prod', 'kube-controller-manager').instance.pid, () =>
      readiness('prod').toBe('LeaseStale'),
    );
    await readiness('prod').toBe('Serving');
    expect((await read('elsewhere')).status).toBeUndefined();
  });

  it('shows a replaced program as Drifted until the next roll, with no timer to find it and no look in between', async () => {
    await restartWith({ bounds: { leaseStale: '1h' } });
    const asked = () => readFileSync(file('asked'), 'utf8').length;
    const isQuiet = async (ms) => asked() === (await sleep(ms).then(asked));
    await expect.poll(() => isQuiet(2000)).toBe(true);
    // Longer than a watch lasts, and than several renewals.
    expect(await isQuiet(11_000)).toBe(true);

    const program = join(file('programs'), 'kube-apiserver');
    copyFileSync(program, `${program}.new`);
    renameSync(`${program}.new`, program);
    await statusOf('prod').toMatchObject({
      message: `${program} has been replaced or removed since kube-apiserver started`,
    });
    await readiness('prod').toBe('Drifted');
    await baton.roll('prod');
    await statusOf('prod').toMatchObject({ activeSlot: 'b', message: 'slot b is serving' });
  });
});

it('HostInstall and HostRelease follow the install, and name a bad account', async () => {
  await create('HostInstall', 'north', {});
  await create('HostRelease', 'north', {});
  await create('HostRelease', 'bad', { account: '..' });
  await statusOf('north', 'HostInstall').toEqual({
    observedGeneration: 1,
    account: 'baton',
    found: false,
    steps: [],
  });
  await statusOf('bad', 'HostRelease').toMatchObject({ reason: 'BadAccount' });

  const { install, release } = await baton.json('host', 'install', '--runner', 'process');
  await statusOf('north', 'HostInstall').toEqual({ observedGeneration: 1, ...install, found: true });
  await statusOf('north', 'HostRelease').toEqual({ observedGeneration: 1, ...release });
});

it("on kcp's paths it keeps to the workspaces that are named, or writes to each object's own", async () => {
  // A stand-in for kcp: every workspace leads to the one real apiserver.
  const asked = new Set();
  const [cert, key] = ['crt', 'key'].map((ending) => readFileSync(file(`kubeadm/pki/apiserver.${ending}`)));
  const proxy = createServer({ cert, key }, (incoming, outgoing) => {
    const [, workspace, path] = /^\/clusters\/([^/]+)(.*)/.exec(incoming.url);
    const { method, headers } = incoming;
    asked.add(`${method} ${workspace}`);
    const forward = request({ ...legacy.endpoint, method, headers, path }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode)),
    );
    incoming.pipe(forward.on('error', () => outgoing.destroy()));
  });
  const everywhere = kubeconfig('kcp.kubeconfig', `https://127.0.0.1:${await listen(proxy)}/clusters/*`);
  const change = (account) =>
    mergePatch({ metadata: { annotations: { 'kcp.io/cluster': 'x7' } }, spec: { account } });

  for (const [workspaces, account, expected] of [
    [['root:team'], 'first', ['GET root:team', 'PUT root:team']],
    [undefined, 'second', ['GET *', 'PUT x7']],
  ]) {
    await restartWith({ bounds: { leaseStale: '1h' }, authority: { kubeconfig: everywhere, workspaces } });
    await legacy.kube(`${group}/hostinstalls/north`, change(account));
    await statusOf('north', 'HostInstall').toMatchObject({ account });
    await baton.kill('host-authority');
    expect([...asked].sort()).toEqual(expected);
    asked.clear();
  }
});

it('a kubeconfig that cannot be read stops host-authority at once, by the name of the setting', async () => {
  writeFileSync(file('broken'), 'token: [hunter2');
  baton.configure({ authority: { kubeconfig: file('broken') } });
  const { exitCode, stderr } = await baton.run('service', 'host-authority');
  expect([exitCode, stderr]).toEqual([
    2,
    `baton: host-authority: authority.kubeconfig: ${file('broken')} is not a kubeconfig`,
  ]);
});
