// @module-tag real
// @module-tag offline

import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { findFreePort } from '../../shared/system/ports.ts';
import { addNotes, eventually, notesIn, smallStack, unnoticed } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { programsOf } from '../support/programs.ts';

const cluster = 'prod';
const members = [];
let baton;

const fileWith = (chosen, fields) => ({
  name: cluster,
  stack: smallStack,
  store: { kind: 'etcd', external: { endpoints: chosen.map(({ url }) => url) } },
  ...fields,
});
const serversFlag = () =>
  baton.member(cluster, 'kube-apiserver').args.find((arg) => arg.startsWith('--etcd-servers='));

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  const { etcd } = await programsOf('etcd');
  const freeUrl = async () => `http://127.0.0.1:${await findFreePort()}`;
  for (const name of ['a', 'b', 'c']) members.push({ name, url: await freeUrl(), peer: await freeUrl() });
  for (const member of members) {
    const args = [
      `--name=${member.name}`,
      `--data-dir=${baton.layout.path('own-etcd', member.name)}`,
      ...['listen-client', 'advertise-client'].map((flag) => `--${flag}-urls=${member.url}`),
      ...['listen-peer', 'initial-advertise-peer'].map((flag) => `--${flag}-urls=${member.peer}`),
      `--initial-cluster=${members.map(({ name, peer }) => `${name}=${peer}`)}`,
      '--watch-progress-notify-interval=5s',
    ];
    member.process = execa(etcd, args, { stdio: 'ignore', reject: false });
  }
  await baton.apply(fileWith(members));
  await addNotes(baton, cluster, 'kept');
});
afterAll(async () => {
  await baton?.run('down');
  for (const { process } of members) process?.kill('SIGKILL');
  await Promise.all(members.map(({ process }) => process));
  await baton?.destroy();
});

describe("a cluster on the user's etcd of three members", () => {
  it('gives its server every endpoint, and shares none with another cluster', async () => {
    expect(serversFlag()).toBe(`--etcd-servers=${members.map(({ url }) => url)}`);
    expect(
      await baton.refusal('apply', '-f', baton.file(fileWith([members[2]], { name: 'twin' }))),
    ).toContain('prod already keeps its data in that etcd');
  });

  it('is backed up while its first member is frozen', async () => {
    members[0].process.kill('SIGSTOP');
    expect(await baton.json('backup', cluster)).toMatchObject({ name: expect.any(String) });
  });

  it('serves, and rolls unnoticed, while that member is dead', async () => {
    members[0].process.kill('SIGKILL');
    await eventually(async () => expect(await notesIn(baton, cluster)).toEqual(['kept']));
    await addNotes(baton, cluster, 'later');
    expect(await unnoticed(baton, cluster, () => baton.roll(cluster))).toMatchObject({
      outcome: 'succeeded',
    });
  });

  it('drops that member from its list by a roll, but takes no list that is all new', async () => {
    const living = members.slice(1);
    expect(await baton.apply(fileWith(living))).toMatchObject({ action: 'roll' });
    expect(serversFlag()).toBe(`--etcd-servers=${living.map(({ url }) => url)}`);
    expect(await baton.refusal('apply', '-f', baton.file(fileWith([members[0]])))).toContain(
      'store.external',
    );
    expect(await notesIn(baton, cluster)).toEqual(['kept', 'later']);
  });
});
