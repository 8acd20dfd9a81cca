import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { changesBetween } from '../../services/roll-scheduler/operations/changes.ts';
import { clusterFile } from '../../shared/contract/cluster-file.ts';
import { parseYaml } from '../../shared/contract/yaml.ts';
import { inlineSettings } from '../../shared/control-plane/distributions/inline-settings.ts';
import { minimalSpec, thrownBy } from '../support/basics.ts';

const read = (fields) =>
  parseYaml(clusterFile, Buffer.from(stringify({ ...minimalSpec, ...fields })), 'BadSpec');
const audit = (...rules) => ({ audit: { policy: { rules } } });
const scheduler = (config) => ({ scheduler: { config } });
const extender = (fields) => scheduler({ extenders: [{ urlPrefix: 'https://127.0.0.1', ...fields }] });
function authentication(issuer = {}, username = { claim: 'email', prefix: '' }) {
  const jwt = [
    {
      issuer: { url: 'https://login.example.com', audiences: ['k'], ...issuer },
      claimMappings: { username },
    },
  ];
  return { authentication: { config: { jwt } } };
}
const key =
  '-----BEGIN CERTIFICATE-----\nAA\n-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----';

test.each([
  [audit({ level: 'metadata' }), /^line 9: audit.policy.rules.0.level: .*did you mean "Metadata"/],
  [audit({ level: 'None', user: ['a'] }), /^line 10: unknown field "audit.policy.rules.0.user"/],
  [audit(), /a policy needs at least one rule/],
  [audit({ level: 'None', namespaces: ['a'], nonResourceURLs: ['/b'] }), /make it two rules/],
  [
    audit({ level: 'None', users: Array(4000).fill('some-body') }),
    /audit.policy: the configs .* 32768 bytes/,
  ],
  [{ audit: { logDir: '/logs' } }, /audit: it needs policy or policyFile/],
  [{ audit: { ...audit({ level: 'None' }).audit, policyFile: '/a' } }, /policyFile is set too/],
  [authentication({ url: 'http://login.example.com' }), /issuer.url: expected an https URL/],
  [authentication({ url: 'https://ada:hunter2@login.example.com' }), /without a user or a password/],
  [authentication({ certificateAuthority: key }), /and no private key/],
  [authentication({ certificateAuthority: '/etc/ca.pem' }), /expected certificates in PEM/],
  [authentication({}, { claim: 'email' }), /username: a claim needs a prefix/],
  [{ ...authentication(), args: { apiserver: ['--oidc-client-id=k'] } }, /args also has --oidc-client-id/],
  [{ authentication: { config: { apiVersion: 'apiserver.config.k8s.io/v1' } } }, /v1.33.4 does not know v1/],
  [extender({ tlsConfig: { keyData: 'hunter2' } }), /keyData: a key stays on the host/],
  [extender({ tlsConfig: { KeyFile: '/etc/shadow' } }), /unknown field .*KeyFile/],
  [extender({ tlsConfig: { keyFile: '../key' } }), /keyFile: expected an absolute path/],
  [scheduler({ clientConnection: { kubeconfig: '/etc/admin.conf' } }), /kubeconfig: leave it out/],
  [scheduler({ leaderElection: { leaderElect: false } }), /leaderElect: must be true/],
  [{ ...scheduler({}), args: { scheduler: ['--config=/a'] } }, /args also has --config/],
  [{ ...scheduler({}), stack: ['store', 'front', 'server'] }, /the stack has no scheduler/],
  [{ ...scheduler({}), distribution: 'custom', custom: 'kcp' }, /scheduler: a custom distribution's flags/],
])('bad config %# is refused with %s', (fields, words) => {
  const { message } = thrownBy(() => read(fields));
  expect(message).toMatch(words);
  expect(message).not.toContain('hunter2');
});

test('the programs get whole configs of a version that they know, which mean the same in YAML 1.1', () => {
  const fields = { ...audit({ level: 'None', users: ['no', '010'] }), ...authentication(), ...scheduler({}) };
  const configsOf = (version) =>
    Object.values(inlineSettings(read({ ...fields, version }))).map((text) =>
      parse(text, { version: '1.1' }),
    );
  expect(configsOf('v1.33.4')).toEqual([
    { apiVersion: 'audit.k8s.io/v1', kind: 'Policy', ...fields.audit.policy },
    {
      apiVersion: 'apiserver.config.k8s.io/v1beta1',
      kind: 'AuthenticationConfiguration',
      ...fields.authentication.config,
    },
    { apiVersion: 'kubescheduler.config.k8s.io/v1', kind: 'KubeSchedulerConfiguration' },
  ]);
  expect(configsOf('v1.34.3')[1].apiVersion).toBe('apiserver.config.k8s.io/v1');
});

const placed = { host: 'alpha', port: 6443, bindAddress: '127.0.0.1', advertiseAddress: '192.0.2.1' };
const changes = (from, to) => changesBetween(read(from), placed, read(to));

test('a change shows its innermost field, and a rule that is put in shows alone', () => {
  const [first, added, last] = [
    { level: 'None', users: ['a'] },
    { level: 'Request', verbs: ['get'] },
    { level: 'Metadata' },
  ];
  expect(changes(audit(first, last), audit(first, { level: 'Request' }))).toEqual([
    { field: 'audit.policy.rules.1.level', from: 'Metadata', to: 'Request' },
  ]);
  expect(changes(audit(first, last), audit(added, first, last))).toEqual([
    { field: 'audit.policy.rules.0', to: added },
  ]);
  expect(changes(scheduler({}), {})).toEqual([{ field: 'scheduler.config', from: {} }]);
});

test('the order of the keys is no change', () => {
  const [one, other] = [
    { a: 1, b: 2 },
    { b: 2, a: 1 },
  ].map((args) => scheduler({ profiles: [{ pluginConfig: [{ name: 'P', args }] }] }));
  expect(changes(one, other)).toEqual([]);
  expect(inlineSettings(read(one))).toEqual(inlineSettings(read(other)));
});
