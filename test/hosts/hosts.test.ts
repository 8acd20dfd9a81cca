// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag ci

import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { eventually } from '../support/cluster.ts';
import { TestHost } from '../support/host/host.ts';
import { HostedInstallation } from '../support/host/installation.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { versions } from '../support/installation.ts';
import { natsCli } from '../support/nats.ts';
import { programsOf } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';

const obstacle = whyNoHost();
const logins = { first: 'scheduler', second: 'scheduler', north: 'host-north', south: 'host-south' };
const natsAddress = '198.51.100.1';
const stack = ['store', 'front', 'server'];
const machines = {};
let desk;
let out;

describe.skipIf(cannotRun(obstacle))(
  'NATS, two schedulers and two hosts, each on a machine of its own',
  () => {
    beforeAll(async () => {
      const hub = await TestHost.start('hub');
      desk = machines.hub = new HostedInstallation(hub);
      out = join(hub.dir, 'nats');
      await hub.run('ip', ['address', 'add', `${natsAddress}/32`, 'dev', 'lo']);
      await desk.json(
        'nats-config',
        '--url',
        `tls://${natsAddress}:4222`,
        '--out',
        out,
        '--host',
        'north',
        'south',
      );
      hub.daemon('nats', 'sh', [
        '-c',
        'cd "$0" && exec "$1" -c nats.conf',
        join(out, 'server'),
        (await programsOf('nats-server'))['nats-server'],
      ]);
      desk.env.BATON_NATS_LOGIN = join(out, 'operator-admin');

      for (const [index, [name, login]] of Object.entries(logins).entries()) {
        const host = await TestHost.start(name);
        machines[name] = new HostedInstallation(host);
        await hub.link(`198.18.${index}.1`, host, `198.18.${index}.2`, `eth${index}`);
        await host.run('ip', ['route', 'add', natsAddress, 'via', `198.18.${index}.1`]);
        cpSync(join(out, login), machines[name].layout.path('nats-login'), { recursive: true });
        await machines[name].up();
      }
    });
    afterAll(async () => {
      for (const machine of Object.values(machines)) {
        await machine.host.destroy();
        await machine.destroy();
      }
    });

    const hostOf = async (name) => (await desk.json('status', name)).host;

    it('a cluster goes to the host that its file names, or else to the one with the fewest', async () => {
      await desk.apply({ name: 'named', host: 'north', stack });
      await desk.apply({ name: 'placed', stack });
      expect([await hostOf('named'), await hostOf('placed')]).toEqual(['north', 'south']);
      expect(await desk.json('hosts')).toMatchObject([
        { name: 'north', up: true, cordoned: false, clusters: ['named'] },
        { name: 'south', up: true, cordoned: false, clusters: ['placed'] },
      ]);
    });

    it('a cordoned host gets no new cluster', async () => {
      for (const host of ['north', 'south']) await desk.json('hosts', 'cordon', host);
      const { exitCode, stderr } = await desk.run('apply', '-f', desk.file({ name: 'late', stack }));
      expect([exitCode, stderr]).toEqual([
        1,
        expect.stringContaining('north is cordoned; south is cordoned'),
      ]);
      await desk.json('hosts', 'uncordon', 'south');
      await desk.apply({ name: 'late', stack });
      expect(await hostOf('late')).toBe('south');
      expect((await desk.run('hosts', 'cordon', 'west')).stderr).toContain(
        'there is no host "west", only: north, south',
      );
    });

    it('the nats CLI alone lists the services, drives a roll with one scheduler gone, and reads its report', async () => {
      const env = { ...(await desk.json('env')), HOME: desk.host.dir };
      const nats = async (...args) => (await desk.host.run(natsCli, args, { env, stdin: 'ignore' })).stdout;
      const listed = JSON.parse(await nats('micro', 'ls', '--json'));
      expect(
        listed
          .filter(({ name }) => name === 'baton-slot-placer')
          .map(({ metadata }) => metadata.host)
          .sort(),
      ).toEqual(['north', 'south']);
      expect(listed).toHaveLength(10);

      await machines.first.json('down');
      await nats(
        'request',
        'baton.rolls.request.named',
        JSON.stringify({ id: 'r1', kind: 'cluster', version: versions.new }),
      );
      const stored = await eventually(() =>
        nats('stream', 'get', 'BATON_REPORTS', '--last-for', 'baton.rolls.report.named.r1', '--json'),
      );
      expect(JSON.parse(atob(JSON.parse(stored).data))).toMatchObject({
        outcome: 'succeeded',
        toVersion: versions.new,
      });
    });
  },
);
