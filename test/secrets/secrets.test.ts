// @module-tag real
// @module-tag offline
// @module-tag ci

import { randomBytes } from 'node:crypto';
import { chmodSync, statSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { readLocalNats } from '../../shared/bus/address.ts';
import { subjects } from '../../shared/contract/subjects.ts';
import { toolSettings } from '../../shared/tools/index.ts';
import { startProcess, writeFile } from '../support/basics.ts';
import { example } from '../support/examples.ts';
import { Installation, versions } from '../support/installation.ts';
import { filesIn, search, startRecording } from '../support/leaks.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf, standIns, whenRun } from '../support/programs.ts';

const random = () => randomBytes(8).toString('hex');
const planted = {
  password: `p@ss/${random()}`,
  wrongPassword: `wr+ng ${random()}`,
  encryptionKey: randomBytes(32).toString('base64'),
  customToken: random(),
  k3sToken: random(),
  /** These are given to the command line. */
  typedPassword: random(),
  typedKey: `aB3${randomBytes(30).toString('base64')}=`,
  /** This is published past it. */
  publishedPassword: random(),
};
const secrets = new Map(Object.entries(planted));
const dsnWith = (password) => `postgres://owner:${encodeURIComponent(password)}@127.0.0.1/prod`;

const outputs = [];
class Overheard extends Installation {
  async run(...args) {
    const result = await super.run(...args);
    outputs.push([`baton ${args[0]}`, result.all]);
    return result;
  }
}
const baton = new Overheard();
const { layout } = baton;
const stack = ['store', 'front', 'server'];
const spec = {
  name: 'prod',
  stack,
  store: { kind: 'kine', dsnFile: layout.path('dsn') },
  encryption: { configFile: layout.path('files', 'encryption.yaml') },
};
let postgres;
let recording;

const script = (path, text) => chmodSync(writeFile(path, `#!/bin/sh\n${text}\n`), 0o755);
const standIn = async (tool, faults) =>
  onTestFinished(standIns(layout.path('programs', tool), await programsOf(tool), faults));

/** A slot's keys are made anew at each start. The second line of one is secret in any kind. */
function noteKeys() {
  for (const [path, text] of filesIn(layout, 'clusters').filter(([path]) => /\.(pem|key)$/.test(path))) {
    const [, line] = /BEGIN [A-Z ]*PRIVATE KEY-----\n.*\n(.{64})/.exec(text) ?? [];
    if (line) secrets.set(`${path} (${line.slice(-4)})`, line);
  }
}

async function roll(cluster, ...flags) {
  const { stdout } = await baton.run('roll', cluster, '--watch', '0s', '--json', ...flags);
  noteKeys();
  await baton.run('logs', cluster, '--slot', 'b', '-n', '1000');
  return JSON.parse(stdout);
}

beforeAll(async () => {
  postgres = await startPostgres(await programsOf('postgres'), planted.password);
  writeFile(spec.store.dsnFile, postgres.dsn('prod'));
  const providers = [{ aescbc: { keys: [{ name: 'one', secret: planted.encryptionKey }] } }];
  writeFile(
    spec.encryption.configFile,
    stringify({
      apiVersion: 'apiserver.config.k8s.io/v1',
      kind: 'EncryptionConfiguration',
      resources: [{ resources: ['secrets'], providers }],
    }),
  );
  const bare = example('host-config').distributions['bare-apiserver'];
  const real = bare.command[0].replace('/opt', toolSettings().cacheDir).replace('{version}', versions.old);
  bare.command[0] = layout.path('talkative');
  const fault = `echo "signing in with $JOIN_TOKEN"; [ ! -e ${layout.path('die')} ] || exit 1`;
  script(bare.command[0], `${whenRun(fault)}\nexec ${real} "$@"`);
  baton.configure({
    programDirs: [layout.path('programs')],
    distributions: { talkative: { ...bare, env: { JOIN_TOKEN: planted.customToken } } },
  });
  await baton.up();
  for (const [user, password] of Object.entries(readLocalNats(layout).passwords))
    secrets.set(`NATS's ${user}`, password);
  recording = await startRecording(layout);
  await Promise.all([
    baton.apply(spec),
    baton.apply({ name: 'api', stack, distribution: 'custom', custom: 'talkative' }),
  ]);
  noteKeys();
});
afterAll(async () => {
  await recording?.stop();
  await baton.destroy();
  await postgres?.stop();
});

describe('with secrets planted', () => {
  it('a roll fails on a wrong password', async () => {
    onTestFinished(() => void writeFile(spec.store.dsnFile, postgres.dsn('prod')));
    const [right, wrong] = [planted.password, planted.wrongPassword].map(encodeURIComponent);
    writeFile(spec.store.dsnFile, postgres.dsn('prod').replace(right, wrong));
    // The real kine, ended at its first refusal: it would try again until the gate's bound.
    const log = layout.memberLog('prod', 'b', 'kine');
    const wait = `until grep -q 'authentication failed' ${log}; do sleep 0.1; done`;
    await standIn('kine', { kine: whenRun(`(${wait}; kill -9 $$) &`) });
    for (const flags of [
      ['--to', versions.new],
      ['--kine', layout.path('programs', 'kine', 'kine')],
    ])
      expect((await roll('prod', ...flags)).error).toContain('password authentication failed');
  });

  it('a roll fails on a pg_dump that prints its password', async () => {
    await standIn('postgres', { pg_dump: whenRun('sleep 0.5; echo "rejected: $PGPASSWORD" >&2; exit 1') });
    expect(await roll('prod', '--to', versions.new)).toMatchObject({
      errorCode: 'BackupFailed',
      error: expect.stringContaining('rejected: '),
    });
  });

  it('a roll fails on a kine that prints its DSN and every key that it can read', async () => {
    const files = `${layout.pki('prod', '*.key')} ${spec.encryption.configFile}`;
    const words = 'echo "cannot open $KINE_ENDPOINT, or $(printf %s "$KINE_ENDPOINT" | base64 -w0)"';
    await standIn('kine', { kine: whenRun(`cat ${files}; ${words}; exit 1`) });
    expect(await roll('prod', '--kine', layout.path('programs', 'kine', 'kine'))).toMatchObject({
      outcome: 'aborted',
      error: expect.stringContaining('cannot open '),
    });
  });

  it('a roll fails on a custom server that prints its token', async () => {
    writeFile(layout.path('die'));
    expect((await roll('api')).error).toContain('signing in with ');
  });

  it('a cluster is not made, on a k3s that prints its token', async () => {
    const tokenFile = writeFile(layout.path('k3s-token'), `K10${'0'.repeat(64)}::server:${planted.k3sToken}`);
    const version = `${versions.old}+k3s1`;
    const fault = whenRun(`echo "cannot join with ${planted.k3sToken}"; exit 1`);
    script(layout.path('programs', 'k3s', 'k3s'), `${fault}\necho 'k3s version ${version} (0)'`);
    const file = baton.file({ name: 'edge', distribution: 'k3s', version, k3s: { tokenFile } });
    expect((await baton.run('apply', '-f', file)).stderr).toContain('cannot join with ');
  });

  it('a roll to the next minor succeeds, with a backup', async () => {
    expect(await roll('prod', '--to', versions.new)).toMatchObject({
      outcome: 'succeeded',
      backup: expect.any(String),
    });
  });

  it('cluster files and requests with a secret in the wrong field are refused', async () => {
    const dsn = dsnWith(planted.typedPassword);
    for (const fields of [
      { store: { kind: 'kine', dsnFile: dsn } },
      { store: { kind: 'kine', dsn } },
      { encryption: { configFile: planted.typedKey } },
      { version: dsn },
    ])
      expect((await baton.run('apply', '-f', baton.file({ ...spec, ...fields }))).exitCode).toBe(2);

    const pasted = dsnWith(planted.publishedPassword);
    const bodies = [
      { kine: pasted },
      { version: pasted, reason: pasted, requestedBy: pasted },
      { kind: pasted },
      { [pasted]: true },
      { kind: 'link', service: pasted, reason: pasted, requestedBy: pasted },
    ];
    for (const body of bodies) expect((await baton.roll('prod', body)).outcome).toBe('refused');
    recording.bus.nats.publish(subjects.request('prod'), pasted);
    await expect.poll(async () => (await baton.json('reports', 'prod')).at(-1).id).toMatch(/^invalid-/);
  });

  it('a slot-placer that has just started shows the logs, and the other commands their findings', async () => {
    await baton.kill('slot-placer');
    await baton.up();
    expect((await baton.run('logs', 'api', '--slot', 'b')).stdout).toContain('signing in with ');
    for (const args of [
      ['logs', 'prod', '--slot', 'a'],
      ['status'],
      ['status', 'api'],
      ['get', 'api'],
      ['doctor'],
    ])
      await baton.run(...args, '--json');
  });
});

describe('no secret', () => {
  const found = (places) => search([...secrets], places);

  it('is in a message, but for the requests that were published with one', () => {
    expect(secrets.size).toBeGreaterThan(20);
    expect(recording.messages.map(([subject]) => subject)).toEqual(
      expect.arrayContaining(
        [/^\$KV\.BATON_ROLLS/, /^baton\.host\./, /^baton\.reply\./].map((each) =>
          expect.stringMatching(each),
        ),
      ),
    );
    expect(found(recording.messages)).toEqual([`publishedPassword in ${subjects.request('prod')}`]);
  });

  it('is in a stream or a bucket, but for those requests', () => {
    expect(found(filesIn(layout, 'nats/jetstream'))).toEqual([
      expect.stringMatching(/^publishedPassword in .*\/BATON_REQUESTS\//),
    ]);
  });

  it("is in Baton's logs, or in what a command printed", () => {
    expect(found([...filesIn(layout, 'logs'), ...outputs])).toEqual([]);
  });

  it("is in a record, but for a custom server's env, which the private record keeps for its restart", () => {
    const places = ['records', 'relay', 'run'].flatMap((dir) => filesIn(layout, dir));
    expect(found(places)).toEqual(['customToken in records/api.json']);
    expect(statSync(layout.record('api')).mode & 0o777).toBe(0o600);
  });

  it("is among a process's arguments", () => {
    const seen = recording.commandLines();
    for (const program of ['kine', 'kube-apiserver', 'pg_dump', 'nats-server'])
      expect(seen.some(([, text]) => text.includes(`/${program}\0`) && text.includes(layout.root))).toBe(
        true,
      );
    expect(found(seen)).toEqual([]);
  });
});

describe('the search finds', () => {
  it("what members wrote into their own logs, which are the host's private files", () => {
    const logs = filesIn(layout, 'clusters').filter(([path]) => path.includes('/logs/'));
    expect(search([...secrets], logs)).toEqual(
      expect.arrayContaining(
        [/^password in /, /^encryptionKey in /, /^customToken in /, /\.key \(.*\) in /].map((each) =>
          expect.stringMatching(each),
        ),
      ),
    );
    for (const [path] of logs) expect(statSync(layout.path(path)).mode & 0o777).toBe(0o600);
  });

  it('an argument in each spelling', async () => {
    const controls = ['plain', 'url', 'base64-0', 'base64-1', 'base64-2'].map((name) => [
      name,
      `a/${random()}`,
    ]);
    const [[, plain], [, url], ...rest] = controls;
    const encoded = rest.map(([, text], shift) => btoa(`${'x'.repeat(shift)}${text}y`));
    await startProcess('sh', ['-c', 'read -r line', plain, encodeURIComponent(url), ...encoded]);
    await expect
      .poll(() => search(controls, recording.commandLines()))
      .toEqual(controls.map(([name]) => `${name} in sh`).sort());
  });
});
