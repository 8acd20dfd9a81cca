// @module-tag real
// @module-tag offline
// @module-tag root

import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { toolSettings } from '../../shared/tools/index.ts';
import { eventually } from '../support/cluster.ts';
import { documented } from '../support/examples.ts';
import { BootedHost, missingForBoot } from '../support/host/booted.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { versions } from '../support/installation.ts';
import { checkout, offlineNpm, pack } from '../support/package.ts';
import { endpointOf, unnoticedFrom } from '../support/remote-load.ts';
import { cannotRun } from '../support/skips.ts';

const { cacheDir } = toolSettings();
const obstacle =
  whyNoHost(missingForBoot()) ??
  (cacheDir === '/var/cache/baton' ? undefined : 'the page names the usual cache');
const page = readFileSync(join(checkout, 'docs/how-to/deploy.md'), 'utf8');
const machines = {};
let endpoint;

/** Runs a script as root. The machines have no network, so npm and Baton get caches that are full. */
async function on(name, script) {
  const env = {
    ...offlineNpm,
    npm_config_prefix: '/usr/local',
    // This machine may have a `baton` of its own.
    PATH: `/usr/local/bin:${process.env.PATH}`,
    BATON_CACHE_DIR: cacheDir,
    NATS_URL: undefined,
  };
  return (await machines[name].run('bash', ['-ec', script], { env, stdin: 'ignore' })).stdout;
}

/** Runs each block of commands under a heading, on the machines that its first line names. Returns what they printed. */
async function follow(heading) {
  const section = page.split(/^## /m).find((each) => each.startsWith(`${heading}\n`));
  const printed = [];
  for (const [, script, names] of section.matchAll(/```sh\n(# on (.*)\n[^`]*)```/g))
    for (const name of names.split(' and ')) printed.push(await on(name, script));
  expect(printed).not.toEqual([]);
  return printed.join('\n');
}

const operate = async (command) =>
  JSON.parse(await on('hub', `BATON_NATS_LOGIN=nats/operator-admin baton ${command} --json`));
const onNorth = async (command) => JSON.parse(await on('north', `baton ${command} --json`));
const userUnits = (command) => on('north', `systemctl --user --machine baton@ ${command}`);
const underLoad = (work) =>
  unnoticedFrom((args) => machines.north.run(process.execPath, args), endpoint, work);
const isReady = () => eventually(async () => expect((await operate('status prod')).ready).toBe(true));

describe.skipIf(cannotRun(obstacle))(
  'docs/how-to/deploy.md, followed step by step on two new machines that boot with systemd',
  () => {
    beforeAll(async () => {
      for (const name of ['hub', 'north']) machines[name] = await BootedHost.start(name);
      const { hub, north } = machines;
      await hub.outer.link('198.18.0.1', north.outer, '198.18.0.2');
      const tarball = await pack(join(hub.dir, 'source'));
      for (const name of ['hub', 'north']) {
        copyFileSync(tarball, join(machines[name].home, 'baton.tgz'));
        await on(name, 'echo 198.18.0.1 hub.example.com >>/etc/hosts');
      }
      // A stand-in: the machines have no sshd.
      await on(
        'hub',
        `printf '#!/bin/sh\\nexec cp -r "$2" ${north.home}\\n' >/usr/local/bin/scp; chmod +x /usr/local/bin/scp`,
      );
    });
    afterAll(async () => {
      for (const machine of Object.values(machines)) await machine.destroy();
    });

    it('ends with a cluster that serves, whose members and services are hardened units of an account of their own', async () => {
      await follow('Install on several hosts');
      endpoint = endpointOf(await onNorth('kubeconfig prod'));
      const { members, ready } = await operate('status prod');
      expect([ready, members.length]).toEqual([true, 5]);
      const { services, hosts } = await operate('status');
      expect(hosts).toMatchObject([
        {
          name: 'north',
          install: { account: 'baton', found: true },
          release: { selfCheck: { passed: true } },
        },
      ]);

      const uid = await on('north', 'id -u baton');
      for (const { pid } of [...members, ...services.filter(({ host }) => host === 'north')])
        expect(await on('north', `cat /proc/${pid}/status`)).toMatch(
          new RegExp(`^Uid:\\t${uid}\\t[^]*^NoNewPrivs:\\t1\\nSeccomp:\\t2$`, 'm'),
        );
      const password = await on('north', 'cat /var/lib/baton/clusters/prod/pki/postgres.password');
      for (const { pid, unit, invocationId } of members) {
        const shown = await userUnits(`show ${unit}`);
        expect(shown.split('\n')).toEqual(
          expect.arrayContaining([`MainPID=${pid}`, `InvocationID=${invocationId}`]),
        );
        expect(shown).not.toContain(password);
      }
      expect(await follow('Look at an install')).toMatch(
        /baton-prod-a-kube-apiserver-\w+\.service +loaded active running/,
      );
    });

    it('an upgrade, a roll through the connections that it handed over, and a rollback fail no request', async () => {
      copyFileSync(
        await pack(join(machines.hub.dir, 'next'), '9.0.0'),
        join(machines.north.home, 'baton.tgz'),
      );
      const relay = async () =>
        on(
          'north',
          `tr '\\0' ' ' </proc/${await userUnits("show --value -p MainPID 'baton-relay-*'")}/cmdline`,
        );
      const [{ members }, { release }] = [await operate('status prod'), await onNorth('host status')];
      await underLoad(async () => {
        await follow('Upgrade Baton');
        expect((await onNorth('host status')).release).toMatchObject({
          current: expect.stringMatching(/^9\.0\.0\+/),
          previous: release.current,
        });
        expect(await relay()).toContain('/releases/9.0.0+');
        expect((await operate('status prod')).members).toEqual(members);
        expect(await operate('roll prod')).toMatchObject({ outcome: 'succeeded', to: 'b' });
        await follow('Go back to the previous release');
        expect(await relay()).toContain(release.current);
      });
      expect(await userUnits("list-units --all --plain 'baton-prod-*'")).not.toMatch(
        /baton-prod-a-.* active /,
      );
    });

    it('systemd starts a killed service again, and the members stay', async () => {
      const { members } = await operate('status prod');
      const pidOf = async () =>
        (await operate('status')).services.find(({ name }) => name === 'slot-placer')?.pid;
      const killed = await pidOf();
      await on('north', `kill -KILL ${killed}`);
      await eventually(async () => expect((await pidOf()) ?? killed).not.toBe(killed));
      expect((await operate('status prod')).members).toEqual(members);
    });

    it('its watchdog replaces a service that hangs within 45 s, and no other', async () => {
      const { services } = await operate('status');
      const { pid } = services.find(({ name }) => name === 'tenant-watcher');
      const mainPid = async (name) => Number(await userUnits(`show --value -p MainPID baton-${name}`));
      await on('north', `kill -STOP ${pid}`);
      await expect
        .poll(async () => (await mainPid('tenant-watcher')) || pid, { timeout: 45_000, interval: 500 })
        .not.toBe(pid);
      const others = services.filter(({ name, host }) => host === 'north' && name !== 'tenant-watcher');
      expect(others).toHaveLength(3);
      for (const each of others) expect(await mainPid(each.name)).toBe(each.pid);
      await isReady();
    });

    it('after a power cut the recorded slot serves with NATS still down, and then the hub comes back too', async () => {
      await on('hub', 'systemctl stop nats');
      await machines.north.reboot();
      await eventually(() => underLoad(async () => {}));
      expect(await userUnits("list-units 'baton-prod-*'")).toContain('baton-prod-b-kube-apiserver');
      await machines.hub.reboot();
      await isReady();
    });

    it('uninstall refuses while a cluster remains, and then leaves no unit and all data', async () => {
      await expect(on('north', 'baton host uninstall')).rejects.toThrow('this host still has prod');
      await follow('Uninstall');
      expect(await userUnits("list-units --all --plain --no-legend 'baton-*'")).toBe('');
      expect(await userUnits("list-unit-files --no-legend 'baton-*' || true")).toBe('');
      expect((await onNorth('host status')).install.found).toBe(false);
      await on('north', 'test -d /var/lib/baton/clusters/prod/postgres/data');
    });

    it("with no install on record, root still runs nothing as root in the account's directory", async () => {
      await on('north', 'baton up --detach');
      const owners = await on(
        'north',
        'stat -c %U /var/lib/baton/run/*.json | sort -u; baton down >/dev/null',
      );
      expect(owners).toBe('baton');
      await expect(on('north', 'baton host install --account root')).rejects.toThrow('is in use by baton');
    });

    it("for root, one command puts NATS and all services under the system's own systemd, in a directory with an odd name", async () => {
      const baton = `BATON_STATE_DIR='/var/lib/50% "odd" $HOME' baton`;
      await on('north', `${baton} host install --account root`);
      await on(
        'north',
        `sed s/${documented.old}/${versions.old}/ /usr/local/lib/node_modules/baton/deploy/kubernetes.yaml | ${baton} apply -f -`,
      );
      const { members } = JSON.parse(await on('north', `${baton} status prod --json`));
      expect(await on('north', `systemctl show -p ProtectSystem -p SubState ${members[0].unit}`)).toBe(
        'ProtectSystem=full\nSubState=running',
      );
      await on('north', `${baton} down`);
      expect(await on('north', "systemctl list-units --plain --no-legend 'baton-*'")).toBe('');
    });
  },
);
