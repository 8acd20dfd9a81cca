// @module-tag real
// @module-tag offline

// These change the addresses of the network namespace in which the file runs.

import { once } from 'node:events';
import { createServer } from 'node:net';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { sleep } from '../../shared/system/time.ts';
import { toolSettings } from '../../shared/tools/index.ts';
import { eventually, pidsOf, smallStack } from '../support/cluster.ts';
import { example } from '../support/examples.ts';
import { Installation } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';
import { endpointVia, knock, unnoticedAt } from './support.ts';

const [first, second, bridge] = ['10.1.0.1', '10.2.0.1', '172.17.0.1'];
const [name, port] = ['prod', 6443];
const spec = { name, port, stack: smallStack, bindAddress: '0.0.0.0' };
const ip = (words) => execa('ip', words.split(' '));
let baton;

async function giveHost(...addresses) {
  await ip('address flush dev eth0');
  for (const address of addresses) await ip(`address add ${address}/24 dev eth0`);
}

const servesAt = (host, advertised = host) =>
  eventually(async () => expect(await endpointVia(baton, name, { host })).toEqual([`${advertised}:${port}`]));
const statusBecomes = (wanted) =>
  eventually(async () => expect(await baton.status(name)).toMatchObject(wanted));
const socketsBecome = (...addresses) =>
  eventually(async () =>
    expect((await baton.relay.find(name)).sockets).toEqual(addresses.map((address) => ({ address, port }))),
  );

describe.skipIf(cannotRun(process.getuid() !== 0 && 'only root can change addresses'))(
  'a host with a network',
  () => {
    beforeAll(async () => {
      for (const words of ['link add peer type veth peer name eth0', 'link set eth0 up', 'link set peer up'])
        await ip(words);
      const bare = example('host-config').distributions['bare-apiserver'];
      bare.command[0] = bare.command[0].replace('/opt', toolSettings().cacheDir);
      baton = await Installation.start({ bounds: { watch: '0s' }, distributions: { bare } });
    });
    beforeEach(() => giveHost(first));
    afterEach(() => baton.json('delete', name, '--purge', '--yes'));
    afterAll(() => baton?.destroy());

    it('one port goes from one address to all and on to another, and no request fails', async () => {
      await giveHost(first, second);
      await baton.apply({ ...spec, bindAddress: first });

      const other = createServer().listen(port, '127.0.0.9');
      await once(other, 'listening');
      expect(await baton.refusal('apply', '-f', baton.file(spec), '--diff')).toContain('the port is in use');
      other.close();

      await unnoticedAt(baton, name, { host: first }, async () => {
        await baton.apply(spec);
        await servesAt('127.0.0.1', first);
      });
      await socketsBecome('0.0.0.0');

      await unnoticedAt(baton, name, { host: first }, () => baton.apply({ ...spec, bindAddress: second }));
      await unnoticedAt(baton, name, { host: second }, async () => {
        await baton.json('finalize', name);
        await expect(endpointVia(baton, name, { host: '127.0.0.1' })).rejects.toMatchObject({
          code: expect.stringMatching(/^ECONN|EPIPE/),
        });
      });
      await servesAt(second);
      await socketsBecome(second);
      expect(await knock(first, port)).toBe('ECONNREFUSED');
    });

    it.each(['terminate', 'passthrough'])(
      'a guessed address follows the host behind a %s front, without NATS or a restart',
      async (front) => {
        await baton.apply({ ...spec, front });
        const pids = pidsOf(baton, name);
        await giveHost();
        await statusBecomes({
          ready: false,
          message: expect.stringContaining(`lost the advertised address ${first}`),
        });

        await baton.kill('nats-server');
        await unnoticedAt(baton, name, {}, async () => {
          await giveHost(second);
          await servesAt(second);
        });
        expect(pidsOf(baton, name)).toEqual(pids);
        await baton.up();
        await statusBecomes({ ready: true, advertised: `${second}:${port}`, wanted: { served: true } });
      },
    );

    it('a guessed address outlasts a link that is down for a moment, and returns after a longer loss', async () => {
      await baton.apply(spec);
      await ip(`address add ${bridge}/24 dev peer`);
      await giveHost();
      await statusBecomes({ ready: false });
      await sleep(5000);
      expect(baton.record(name).front.advertiseAddress).toBe(first);
      await servesAt(bridge);
      await giveHost(second, first);
      await servesAt(first);
      await ip('address flush dev peer');
    });

    it('a custom server is restarted to follow the host, and takes a named address by a roll', async () => {
      const custom = { name, port, bindAddress: '0.0.0.0', distribution: 'custom', custom: 'bare' };
      await baton.apply(custom);
      await giveHost(second);
      await servesAt(second);
      await giveHost(second, first);
      await baton.apply({ ...custom, advertiseAddress: first });
      for (const host of [first, second]) await servesAt(host, first);
    });

    it('a host that boots with only a bridge advertises that, until its first interface has an address', async () => {
      await baton.apply(spec);
      await baton.json('down');
      await giveHost();
      await ip(`address add ${bridge}/24 dev peer`);
      await baton.up();
      await servesAt(bridge);
      await giveHost(second);
      await servesAt(second);
      await servesAt(bridge, second);
      await ip('address flush dev peer');
      await statusBecomes({ ready: true });
    });

    it('a named address stays, and is not Ready only if the host has had it and lost it', async () => {
      await baton.apply(spec);
      expect(await baton.apply({ ...spec, advertiseAddress: first })).toMatchObject({ action: 'none' });
      // A file that leaves the address out does not make it a guess.
      await baton.apply({ ...spec, sans: ['api.example.test'] });
      await giveHost(second);
      await statusBecomes({
        ready: false,
        message: expect.stringContaining(`lost the advertiseAddress ${first}`),
      });

      const forwarded = '203.0.113.7';
      await baton.apply({ ...spec, advertiseAddress: forwarded });
      await statusBecomes({ ready: true, advertised: `${forwarded}:${port}` });
    });

    it('a repair gives another bindAddress to a cluster whose host has booted without the old one', async () => {
      await baton.apply({ ...spec, bindAddress: first });
      await baton.json('down');
      await giveHost(second);
      await baton.up();
      await statusBecomes({
        ready: false,
        message: expect.stringContaining(`lost the bindAddress ${first}`),
      });

      await baton.apply({ ...spec, bindAddress: second }, '--repair');
      await servesAt(second);
      await statusBecomes({ ready: true });
    });
  },
);
