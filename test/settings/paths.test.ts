import { symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { slotConfigFor } from '../../services/slot-placer/lifecycle/slot-config.ts';
import { rollLink } from '../../services/slot-placer/roll/link.ts';
import { plan } from '../../services/slot-placer/roll/plan.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { slotChangeFor } from '../../shared/contract/operation.ts';
import { minimalSpec, refusal, thrownBy, writeFile } from '../support/basics.ts';
import { hostWithDirs } from '../support/placer.ts';

/** The host's check of a spec that names `path`. Files may be in `etc`, and never in `state/clusters`. */
function check(fields, path) {
  const { host, at } = hostWithDirs();
  for (const dir of ['etc', 'etc/a/b', 'state/clusters/other'])
    writeFile(at(`${dir}/file`), 'postgres://db/kine');
  symlinkSync(at('etc/file'), at('outside/back'));
  symlinkSync(at('state/clusters/other/file'), at('etc/link'));
  symlinkSync(at('state/clusters/other'), at('etc/dir'));
  symlinkSync(at('state/clusters/other/missing'), at('etc/dangling'));
  symlinkSync(at('etc/a/b'), at('etc/deep'));
  slotConfigFor(host, clusterSpec.parse({ ...minimalSpec, ...fields(at(path), at('etc/file')) }));
}

const k3s = { distribution: 'k3s', version: 'v1.33.4+k3s1' };
const flag = (program, more) => (path) => ({ ...more, args: { [program]: [`--log-file=${path}`] } });
const external = (field) => (path) => ({
  store: { kind: 'etcd', external: { endpoint: 'https://127.0.0.1:2379', [field]: path } },
});
const keyPair = (path, good) => ({ args: { apiserver: [`--tls-sni-cert-key=${good},${path}:a.test`] } });

const inFileDirs = Object.entries({
  'args.apiserver': flag('apiserver'),
  'args.controllerManager': flag('controllerManager'),
  'args.scheduler': flag('scheduler'),
  "k3s's args.apiserver": flag('apiserver', k3s),
  '--tls-sni-cert-key': keyPair,
  'audit.policyFile': (policyFile) => ({ audit: { policyFile } }),
  'audit.logDir': (logDir, policyFile) => ({ audit: { policyFile, logDir } }),
  "k3s's audit.policyFile": (policyFile) => ({ ...k3s, audit: { policyFile } }),
  'encryption.configFile': (configFile) => ({ encryption: { configFile } }),
  'store.external.caFile': external('caFile'),
  'store.external.certFile': external('certFile'),
  'store.external.keyFile': external('keyFile'),
});
const outsideClusters = Object.entries({
  'store.dsnFile': (dsnFile) => ({ store: { kind: 'kine', dsnFile } }),
  'k3s.tokenFile': (tokenFile) => ({ ...k3s, k3s: { tokenFile } }),
});

const codeOf = (fields, path) => thrownBy(() => check(fields, path)).code;

describe('a path is judged by where it leads', () => {
  test.each([...inFileDirs, ...outsideClusters])('in %s', (_, fields) => {
    check(fields, 'outside/back');
    for (const path of [
      'etc/../state/clusters/other/file',
      'etc/link',
      'etc/dir/file',
      'etc/dir/../other/file',
      'etc/dangling',
      'etc/dangling/',
    ])
      expect([path, codeOf(fields, path)]).toEqual([path, 'NotAllowed']);
  });

  test.each(inFileDirs)(
    'in %s, also by a program that takes out ".." before it follows links',
    (_, fields) => {
      expect(codeOf(fields, 'etc/deep/../../file')).toBe('NotAllowed');
    },
  );

  test('in --tls-sni-cert-key, without the spaces that the server trims', () => {
    expect(codeOf(keyPair, 'etc/link ')).toBe('NotAllowed');
  });
});

test.each([
  ['k3s', (cluster, request) => plan(cluster, { operation: slotChangeFor({ id: 'r1', ...request }) }, {})],
  ['kine', (cluster, request) => plan(cluster, { operation: slotChangeFor({ id: 'r1', ...request }) }, {})],
  ['dumbpipe', (cluster, request) => rollLink(cluster, request, {})],
])("a request's %s is judged by where it leads", async (field, run) => {
  const { host, at } = hostWithDirs();
  symlinkSync(writeFile(at('outside/program')), at('bin/link'));
  symlinkSync(at('outside'), at('bin/dir'));
  const slot = {
    spec: { ...minimalSpec, links: ['apiserver'] },
    programs: { k3s: {}, kine: {}, 'link-apiserver-a': {} },
  };
  const record = {
    activeSlot: 'a',
    slots: { a: slot },
    members: [],
    front: { advertiseAddress: '192.0.2.1' },
  };
  const cluster = { host, roll: { stage: 'claimed' }, record };
  for (const path of ['bin/link', 'bin/dir/program', 'bin/../outside/program']) {
    expect(await refusal(run(cluster, { [field]: at(path) }))).toMatchObject({
      code: 'NotAllowed',
      message: expect.stringContaining(`the program ${at(path)} is outside`),
    });
  }
});
