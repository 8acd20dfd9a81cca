// @module-tag real

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { keeperOf } from '../../shared/bus/accounts.ts';
import { busAddress } from '../../shared/bus/address.ts';
import { Bus } from '../../shared/bus/connection.ts';
import { Client } from '../../shared/client/client.ts';
import { catalog } from '../../shared/tools/catalog.ts';
import { tempDir } from '../support/basics.ts';
import { allReports, eventually, smallStack, unnoticed } from '../support/cluster.ts';
import { batonPath, Installation } from '../support/installation.ts';
import { anotherRelease } from '../support/package.ts';
import { oldNats } from '../support/programs.ts';

const usual = catalog['nats-server'].defaultVersion;

/** This build as a release whose nats-server is the old one. */
function releaseWithOldNats() {
  const program = anotherRelease(tempDir(), '0.0.1');
  for (const file of readdirSync(dirname(program))) {
    const path = join(dirname(program), file);
    if (file.endsWith('.js')) writeFileSync(path, readFileSync(path, 'utf8').replaceAll(usual, oldNats));
  }
  return program;
}

async function natsVersion({ layout }) {
  const bus = await Bus.connect(busAddress(layout, 'operator', {}), 'test');
  const { version } = bus.nats.info;
  await bus.close();
  return `v${version}`;
}

it("baton host upgrade brings Baton's own NATS up to date once that has read a copy of the streams, and a rollback keeps it", async () => {
  const baton = Object.assign(new Installation(), { program: releaseWithOldNats() });
  onTestFinished(() => Object.assign(baton, { program: batonPath }).destroy());
  await baton.json('host', 'install', '--runner', 'process', '--account', userInfo().username);
  baton.client = await Client.connect(busAddress(baton.layout, 'operator', {}));
  await baton.apply({ name: 'prod', stack: smallStack });
  const report = await baton.roll('absent');
  const expectWhole = (version) =>
    eventually(async () => {
      expect(await natsVersion(baton)).toBe(version);
      expect(await allReports(baton, 'absent')).toEqual([report]);
      expect(await baton.status('prod')).toMatchObject({ ready: true, wanted: { served: true } });
    });
  await expectWhole(oldNats);

  // The running server has the stream open, and no other server can read it.
  const meta = baton.layout.path(
    'nats',
    'jetstream',
    keeperOf('BATON_REPORTS'),
    'streams',
    'BATON_REPORTS',
    'meta.inf',
  );
  const intact = readFileSync(meta);
  writeFileSync(meta, 'damaged');
  baton.program = batonPath;
  expect(await baton.refusal('host', 'upgrade')).toMatch(/failed on a copy of NATS's data: .* runs on/s);
  writeFileSync(meta, intact);
  await expectWhole(oldNats);

  await unnoticed(baton, 'prod', () => baton.json('host', 'upgrade'));
  await expectWhole(usual);

  await baton.json('host', 'rollback');
  await baton.kill('nats-server');
  await expectWhole(usual);
});
