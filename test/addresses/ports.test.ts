// @module-tag real

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { createServer } from 'node:net';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { findFreePort } from '../../shared/system/ports.ts';
import { listen } from '../support/basics.ts';
import { writeCloudProvider } from '../support/cloud-provider.ts';
import {
  allReports,
  beginUpload,
  eventually,
  expectOnlySlot,
  smallStack,
  untouched,
} from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { endpointVia, knock, unnoticedAt } from './support.ts';

const host = '127.0.0.1';
let baton;

beforeAll(async () => {
  baton = new Installation();
  const command = [writeCloudProvider(baton.layout.path('cloud.sh'))];
  baton.configure({ bounds: { watch: '0s' }, cloudProviders: { test: { command } } });
  await baton.up();
});
afterAll(() => baton?.destroy());

async function create(name, more = {}) {
  const spec = { name, stack: smallStack, ...more };
  await baton.apply(spec);
  return { spec, old: baton.record(name).front, port: await findFreePort() };
}

const remove = (name) => baton.json('delete', name, '--purge', '--yes');
const kubeconfigOf = (name) => readFileSync(baton.layout.pki(name, 'admin.kubeconfig'), 'utf8');
const heldPorts = (name) =>
  JSON.parse(readFileSync(baton.layout.path('ports.json'), 'utf8')).holds.flatMap(
    ({ cluster, purpose, port }) => (cluster === name && purpose === 'front' ? port : []),
  );

for (const front of ['terminate', 'passthrough'])
  it(`a ${front} front moves to another port and address, and the old port serves until finalize`, {
    tags: front === 'terminate' ? 'ci' : [],
  }, async () => {
    const { spec, old, port } = await create(front, { front });
    const advertiseAddress = '198.51.100.7';

    await unnoticedAt(baton, front, old, () => baton.apply({ ...spec, port, advertiseAddress }));
    const advertised = `${advertiseAddress}:${port}`;
    expect((await allReports(baton, front)).at(-1)).toMatchObject({
      advertised,
      endpoints: [advertised],
      endpointsNotAdvertisedPolls: 0,
    });
    expect(await baton.status(front)).toMatchObject({
      ready: true,
      port,
      advertised,
      formerFronts: [old],
      wanted: { served: true },
    });
    expect(kubeconfigOf(front)).toContain(`server: https://${host}:${port}\n`);
    expect(heldPorts(front)).toEqual([port, old.port]);
    expect(await endpointVia(baton, front, old)).toEqual([advertised]);

    const onOld = connect(`https://${host}:${old.port}`, { ca: baton.endpoint(front).ca });
    await once(onOld, 'remoteSettings');
    const names = onOld.socket.getPeerCertificate().subjectaltname;
    for (const address of [old.advertiseAddress, advertiseAddress]) expect(names).toContain(address);
    const toldToGo = once(onOld, 'goaway');
    await unnoticedAt(baton, front, { port }, () => baton.json('finalize', front));
    await toldToGo;
    expect(await knock(host, old.port)).toBe('ECONNREFUSED');
    expect((await baton.status(front)).formerFronts).toBeUndefined();
    expect(heldPorts(front)).toEqual([port]);
    await remove(front);
  });

it('a port in use, a port of another member and an address that the host lacks are refused before any change', async () => {
  const { spec, old, port } = await create('refusing');
  const cases = [
    [{ port: await listen(createServer()) }, 'the port is in use'],
    [{ port: baton.record(spec.name).shared.ports.etcd }, 'is held by cluster refusing'],
    [{ bindAddress: '198.51.100.7' }, 'the host does not have that address'],
  ];
  await untouched(baton, spec.name, async () => {
    for (const [change, why] of cases)
      for (const flags of [['--diff'], []])
        expect(await baton.refusal('apply', '-f', baton.file({ ...spec, ...change }), ...flags)).toContain(
          why,
        );
  });

  // A roll that is undone leaves nothing of its port.
  await baton.refusal('apply', '-f', baton.file({ ...spec, port, args: { apiserver: ['--no-such-flag'] } }));
  await expectOnlySlot(baton, spec.name, 'a');
  await eventually(async () => expect(await knock(host, port)).toBe('ECONNREFUSED'));
  expect(heldPorts(spec.name)).toEqual([old.port]);
  expect(await baton.refusal('finalize', spec.name)).toContain('nothing to finalize');
  await remove(spec.name);
});

it('add-ons follow a new port, both ports outlast a boot and a restore, and a rollback returns to the old one', async () => {
  const { spec, old, port } = await create('kept', { stack: [...smallStack, 'cloudControllerManager'] });
  const { name } = spec;
  const addonDials = (wanted) =>
    eventually(() =>
      expect(
        readFileSync(baton.layout.slot(name, undefined, 'cloud-controller-manager', 'kubeconfig'), 'utf8'),
      ).toContain(`:${wanted}\n`),
    );
  const bothServe = (advertised) =>
    eventually(async () => {
      for (const each of [port, old.port])
        expect(await endpointVia(baton, name, { port: each })).toEqual([
          `${old.advertiseAddress}:${advertised}`,
        ]);
      expect(await baton.status(name)).toMatchObject({ ready: true, port: advertised });
    });

  await baton.apply({ ...spec, port });
  await addonDials(port);
  expect(await baton.apply(spec)).toMatchObject({ action: 'none' });
  await baton.json('down');
  await baton.up();
  await bothServe(port);
  const backup = await baton.json('backup', name);

  await baton.json('rollback', name);
  await addonDials(old.port);
  await bothServe(old.port);
  expect(kubeconfigOf(name)).toContain(`:${old.port}\n`);

  await baton.json('restore', name, '--from', backup.name, '--yes');
  await bothServe(old.port);
  await remove(name);
});

it('a request that is under way on the old port at a finalize is answered', async () => {
  const { spec, old, port } = await create('patient');
  await baton.apply({ ...spec, port });
  const atOld = Object.assign(Object.create(baton), {
    endpoint: (name) => ({ ...baton.endpoint(name), port: old.port }),
  });
  const endUpload = await beginUpload(atOld, spec.name);
  const finalized = baton.json('finalize', spec.name);
  await eventually(async () => expect(await knock(host, old.port)).toBe('ECONNREFUSED'));
  expect(await endUpload()).toBe(201);
  await finalized;
  await remove(spec.name);
});
