// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone

// Each test begins with three replicas of the old version. It gets a new cluster if the test before has left another.

import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, it } from 'vitest';
import { frontEndpoint } from '../../shared/host/access.ts';
import { slotOf } from '../../shared/host/record.ts';
import { issued, refusedRotation } from '../keys/support.ts';
import { eventually, notes } from '../support/cluster.ts';
import { encryptionWith, keyNamed } from '../support/etcd.ts';
import { faultInjector } from '../support/faults.ts';
import { versions } from '../support/installation.ts';
import { programsOf } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';
import { addNote, loaded, notesAt, unnoticed } from './clients.ts';
import { obstacle, three, useRig } from './rig.ts';

const stack = ['store', 'front', 'server', 'controllerManager'];
const secrets = '/api/v1/namespaces/default/secrets';
const pods = '/api/v1/namespaces/default/pods';
const tokens = '/api/v1/namespaces/default/serviceaccounts/default/token';
const allAt = (version) => three.map(() => version);

describe.skipIf(cannotRun(obstacle))('three replicas on etcd', { timeout: 600_000 }, () => {
  const rig = useRig({ hosts: [...three, 'd'] });
  const baton = (verb, ...args) => rig.desk.json(verb, rig.cluster, ...args);
  const slots = () => three.map((host) => rig.recordOf(host).activeSlot);
  const policies = () => three.map((host) => slotOf(rig.recordOf(host)).spec.backup);
  const serversOn = (host) => rig.recordOf(host)?.members.filter(({ role }) => role === 'server') ?? [];
  const statusesFor = (credential) =>
    Promise.all(three.map(async (host) => (await rig.fetch(host, secrets, { credential })).status));

  function encryption() {
    const configFile = join(rig.fileDir, 'encryption.json');
    writeFileSync(configFile, encryptionWith(keyNamed('users')), { mode: 0o600 });
    return { configFile };
  }

  beforeEach(async () => {
    const isAsNew =
      rig.spec?.hosts?.join() === three.join() &&
      three.every((host) => serversOn(host).length === 1) &&
      rig.versionsOn(three).every((version) => version === versions.old);
    if (!isAsNew) await rig.create({ hosts: three, stack, encryption: encryption() });
    await rig.serving(three);
  });

  it('pause before any of them has switched, and all go on at one promote', async () => {
    const before = slots();
    const report = await unnoticed(rig, three, async () => {
      await baton('roll', '--pause');
      expect(slots()).toEqual(before);
      expect((await baton('status')).roll.phase).toBe('paused');
      return baton('promote');
    });
    expect(report.legs.map(({ host }) => host).sort()).toEqual(three);
    expect(slots()).toEqual(before.map((slot) => (slot === 'a' ? 'b' : 'a')));
  });

  it('go up a minor reversibly, with a soak, and back', async () => {
    await unnoticed(rig, three, async () => {
      await baton('roll', '--to', versions.new, '--reversible', '--soak', '5s');
      expect(rig.versionsOn(three)).toEqual(allAt(versions.new));
      await baton('rollback');
    });
    expect(rig.versionsOn(three)).toEqual(allAt(versions.old));
  });

  it('all return to the old version if a reversible upgrade fails on the second', async () => {
    const first = join(rig.fileDir, 'first-host');
    faultInjector(
      rig.programDir,
      await programsOf('kubernetes', versions.new),
    )({
      'kube-apiserver': `[ -e ${first} ] || uname -n >${first}
        [ "$(cat ${first})" = "$(uname -n)" ] || { echo "Error: out of luck" >&2; exit 3; }`,
    });
    const { stdout } = await unnoticed(rig, three, () =>
      rig.desk.run('roll', rig.cluster, '--to', versions.new, '--reversible', '--json'),
    );
    const report = JSON.parse(stdout);
    expect(report).toMatchObject({ outcome: 'rolledBack', error: expect.stringContaining('out of luck') });
    expect(report.legs.slice(0, 2).map(({ outcome }) => outcome)).toEqual(['succeeded', 'aborted']);
    expect(rig.versionsOn(three)).toEqual(allAt(versions.old));
  });

  it('rotate the CAs, and then all refuse a credential of the old ones', async () => {
    const [old, unlisted] = [rig.credential, frontEndpoint(rig.machines.a.baton.layout, rig.recordOf('a'))];
    await loaded(rig, three, () => baton('rotate', 'ca'));
    await rig.logIn();
    await baton(
      'revoke',
      ...(await baton('credentials')).filter(({ state }) => state === 'oldCa').map(({ id }) => id),
    );
    for (const host of three) {
      const writer = await rig.agent.call('startWriter', rig.endpoint(host, unlisted), notes, `old-${host}`);
      await eventually(() => rig.ask(host, `${notes}/old-${host}-0`));
      expect(await refusedRotation(rig.desk, rig.cluster, 'ca', '--finish')).toContain(
        'the connected clients baton-admin',
      );
      await rig.agent.call('finish', writer);
    }
    await loaded(rig, three, () => baton('rotate', 'ca', '--finish'));
    expect(await statusesFor(rig.credential)).toEqual([200, 200, 200]);
    for (const each of [old, unlisted])
      expect(await statusesFor({ ...each, ca: rig.credential.ca })).toEqual([401, 401, 401]);
  });

  it("rotate the service-account key, and all accept each other's tokens until the old key is dropped", async () => {
    const post = { method: 'POST', body: { spec: {} } };
    const tokenFrom = async (host) => (await rig.ask(host, tokens, post)).status.token;
    async function answersTo(token) {
      const credential = { ...rig.credential, identity: undefined };
      const options = { credential, headers: { authorization: `Bearer ${token}` } };
      return Promise.all(three.map(async (host) => (await rig.fetch(host, '/api', options)).status));
    }
    const old = await tokenFrom('a');
    const pod = await rig.ask('a', pods, {
      method: 'POST',
      body: {
        metadata: { name: 'job' },
        spec: { containers: [{ name: 'job', image: 'none' }] },
      },
    });
    await rig.ask('a', `${pods}/job/status`, {
      method: 'PUT',
      body: { ...pod, status: { phase: 'Pending', startTime: new Date() } },
    });
    const { legs } = await loaded(rig, three, () => baton('rotate', 'service-account'));
    // The pod's token is renewed within 50 minutes of the last replica's switch.
    const [, renewedBy] = /renewed their tokens by ([^)]+)/.exec(
      await refusedRotation(rig.desk, rig.cluster, 'service-account', '--finish'),
    );
    expect(Date.parse(renewedBy) - 50 * 60_000).toBeGreaterThan(Date.parse(legs.at(-1).flippedAt));
    await rig.ask('a', `${pods}/job?gracePeriodSeconds=0`, { method: 'DELETE' });
    const fresh = await Promise.all(three.map(tokenFrom));
    for (const token of [old, ...fresh]) expect(await answersTo(token)).toEqual([200, 200, 200]);
    await loaded(rig, three, () => baton('rotate', 'service-account', '--finish', '--force'));
    expect(await answersTo(old)).toEqual([401, 401, 401]);
    for (const token of fresh) expect(await answersTo(token)).toEqual([200, 200, 200]);
  });

  it('rotate the encryption key, and all read what each has written', async () => {
    const write = (host, name) =>
      rig.ask(host, secrets, { method: 'POST', body: { metadata: { name }, stringData: { word: name } } });
    await write('a', 'before');
    await loaded(rig, three, async () => {
      await baton('rotate', 'encryption');
      for (const host of three) await write(host, `from-${host}`);
      expect((await baton('rotate', 'encryption', '--finish')).reencrypted).toBeGreaterThan(0);
    });
    for (const host of three) {
      const { items } = await rig.ask(host, secrets);
      expect(items.map(({ data }) => atob(data.word))).toEqual(['before', 'from-a', 'from-b', 'from-c']);
    }
  });

  it('all refuse a credential as soon as it is revoked', async () => {
    const credential = await issued(rig.desk, rig.cluster);
    expect(await statusesFor(credential)).toEqual([200, 200, 200]);
    await baton('revoke', credential.id);
    expect(await statusesFor(credential)).toEqual([401, 401, 401]);
  });

  it('take no backup target that one of them lacks, and serve on', async () => {
    const { layout } = rig.machines.a.baton;
    appendFileSync(layout.path('config.yaml'), `backupTargets: { nas: { dir: ${rig.fileDir} } }\n`);
    const { epoch } = rig.recordOf('a').replica.lineup;
    expect(await rig.refusal({ backup: { copyTo: 'nas', unencrypted: true } })).toMatch(
      /on host b: .*no "nas"/,
    );
    expect(policies()).toEqual([undefined, undefined, undefined]);
    expect(rig.recordOf('a').replica.lineup.epoch).toBe(epoch);
  });

  it('all get a policy that had reached only one, when the file is applied again', async () => {
    const backup = { keep: 30 };
    for (const host of ['b', 'c']) await rig.kill(host);
    expect(await rig.refusal({ backup })).toContain('run this again');
    await Promise.all(['b', 'c'].map(rig.boot));
    await rig.serving(three);
    expect(policies()).toEqual([backup, undefined, undefined]);
    await rig.apply({ backup });
    expect(policies()).toEqual([backup, backup, backup]);
  });

  it('are not rebuilt from one that has missed a revocation', async () => {
    const credential = await issued(rig.desk, rig.cluster);
    await rig.kill('c');
    await baton('revoke', credential.id);
    for (const host of ['a', 'b']) await rig.kill(host);
    await rig.boot('c');
    expect(await rig.desk.refusal('rebuild', rig.cluster, '--from', 'c', '--yes')).toContain(
      'has missed a change',
    );
    await Promise.all(['a', 'b'].map(rig.boot));
    await rig.serving(three);
    expect(await statusesFor(credential)).toEqual([401, 401, 401]);
  });

  it('all have the data of a backup after its restore', async () => {
    await addNote(rig, 'b', 'kept');
    const { name } = await baton('backup');
    await addNote(rig, 'c', 'dropped');
    await baton('restore', '--from', name, '--yes');
    await rig.serving(three);
    for (const host of three) expect(await notesAt(rig, host)).toEqual(['kept']);
  });

  it('take a new storeQuota one by one, unnoticed', async () => {
    await unnoticed(rig, three, () => rig.apply({ storeQuota: '1Gi' }));
    for (const host of three)
      expect(rig.recordOf(host).members.find(({ role }) => role === 'store').args).toContain(
        `--quota-backend-bytes=${2 ** 30}`,
      );
  });

  it('all stop at a delete, and start again on their data', async () => {
    await addNote(rig, 'a', 'resting');
    await baton('delete');
    for (const host of three) expect(rig.recordOf(host)).toMatchObject({ state: 'stopped', members: [] });
    await rig.apply({});
    await rig.serving(three);
    for (const host of three) expect(await notesAt(rig, host)).toContain('resting');
  });

  it('go up a minor while one is down, which catches up before it serves', async () => {
    await rig.kill('c');
    await baton('roll', '--to', versions.new);
    expect(rig.lineupAt('a')).toEqual({ a: 'serving', b: 'serving', c: 'behind' });

    const seen = new Set();
    await loaded(rig, ['a', 'b'], async () => {
      const booted = rig.boot('c');
      const look = async () => {
        // The front does not listen until the host has booted.
        const answer = await rig.ask('c', '/version').catch(() => undefined);
        if (answer) seen.add(answer.gitVersion);
        return [rig.lineupAt('a').c, seen.size > 0];
      };
      await expect.poll(look, { timeout: 180_000 }).toEqual(['serving', true]);
      await booted;
      await rig.serving(three);
    });
    expect([...seen]).toEqual([versions.new]);
    expect(rig.versionsOn(three)).toEqual(allAt(versions.new));
  });

  it('replace a lost host, which stands down when it returns', async () => {
    const hosts = ['a', 'b', 'd'];
    await rig.kill('c');
    await rig.apply({ hosts });
    await rig.serving(hosts);
    await loaded(rig, hosts, async () => {
      await rig.boot('c');
      await expect.poll(() => rig.recordOf('c')).toMatchObject({ state: 'stopped', members: [] });
    });
    await rig.serving(hosts);
    expect(rig.recordOf('a').replica.membership.voters.toSorted()).toEqual(hosts);
  });

  it('are rebuilt from a survivor only once the quorum is lost, and the others then stand down', async () => {
    const rebuild = ['rebuild', rig.cluster, '--from', 'a'];
    await addNote(rig, 'a', 'survives');
    expect(await rig.desk.refusal(...rebuild, '--yes')).toContain('quorum');

    for (const host of ['b', 'c']) await rig.kill(host);
    await expect.poll(async () => (await rig.fetch('a', '/baton/healthz')).status).toBe(503);
    expect(await rig.desk.refusal(...rebuild)).toContain('--yes');
    // A member that starts without a quorum answers no call.
    await rig.kill('a');
    await rig.boot('a');
    const { exitCode, all } = await rig.desk.run(...rebuild, '--yes');
    expect({ exitCode, all }).toEqual({ exitCode: 0, all: expect.stringMatching(/revision \d+/) });
    await rig.serving(['a']);
    expect(await notesAt(rig, 'a')).toContain('survives');

    await Promise.all(['b', 'c'].map(rig.boot));
    for (const host of ['b', 'c'])
      await expect.poll(() => rig.recordOf(host)).toMatchObject({ state: 'stopped', members: [] });
    await rig.apply({ hosts: three });
    await rig.serving(three);
    expect(await notesAt(rig, 'c')).toContain('survives');
  });
});
