import { expect, test } from 'vitest';
import { emulatedVersion } from '../../shared/contract/flags.ts';
import { serviceAddress } from '../../shared/contract/network-rules.ts';
import { commandLine } from '../../shared/control-plane/distributions/command-line.ts';
import { checkFlags } from '../../shared/control-plane/distributions/kubernetes/flags.ts';
import { minimalSpec, thrownBy } from '../support/basics.ts';
import { hostWithDirs } from '../support/placer.ts';

const withFlags = (...apiserver) => ({ ...minimalSpec, args: { apiserver } });
const withRange = (range) => withFlags(`--service-cluster-ip-range=${range}`);

/** Checks one flag, in which `@` stands for the host's root. */
function check(flag, program = 'apiserver') {
  const { host, at } = hostWithDirs();
  checkFlags(host, { ...minimalSpec, args: { [program]: ['--v=2', flag.replaceAll('@', at(''))] } });
}

test.each([
  ['apiserver', 'secure-port'],
  ['apiserver', 'advertise-address'],
  ['apiserver', 'etcd-servers'],
  ['apiserver', 'client-ca-file'],
  ['apiserver', 'endpoint-reconciler-type'],
  ['apiserver', 'shutdown-watch-termination-grace-period'],
  ['controllerManager', 'leader-elect'],
  ['controllerManager', 'cluster-signing-key-file'],
  ['scheduler', 'leader-elect-resource-name'],
  ['scheduler', 'kubeconfig'],
  ['scheduler', 'write-config-to'],
  ['apiserver', 'config'],
])("the %s's --%s is Baton's to set", (program, name) => {
  for (const flag of [`--${name}`, `--${name}=@etc/value`]) {
    expect(thrownBy(() => check(flag, program))).toEqual({
      code: 'NotAllowed',
      message: `args.${program}: --${name} is Baton's to set`,
    });
  }
});

test.each([
  '--profiling',
  '--feature-gates=A=true,B=false',
  '--leader-elect-lease-duration=30s',
  '--oidc-issuer-url=https://id.example/realm',
  '--authorization-always-allow-paths=/healthz,/readyz',
  '--audit-policy-file=@etc/policy.yaml',
  '--audit-policy-file=',
  '--audit-log-path=-',
  '--tls-sni-cert-key=@etc/a.crt,@state/files/a.key:api.example',
])('%s is allowed', (flag) => {
  expect(() => check(flag)).not.toThrow();
});

test.each([
  '--token-auth-file=@outside/tokens.csv',
  '--audit-log-path=@etc/../state/records/prod.json',
  '--audit-log-path=relative.log',
  '--encryption-provider-config=relative.yaml',
  '--flex-volume-plugin-dir=@outside',
  '--tls-sni-cert-key=@etc/a.crt,@outside/a.key',
  '--flag-of-a-later-release=@outside/thing',
])('%s names a file outside the allowed directories', (flag) => {
  expect(thrownBy(() => check(flag))).toEqual({
    code: 'NotAllowed',
    message: expect.stringContaining('is outside'),
  });
});

test('a flag that names a file must carry its own value', () => {
  expect(thrownBy(() => check('--audit-log-path')).message).toContain('needs a value');
});

test("a user's flag replaces Baton's default for it", () => {
  expect(commandLine({ v: 1, profiling: false }, ['--v=4'])).toEqual(['--profiling=false', '--v=4']);
});

test.each([
  ['10.43.0.0/16', '10.43.0.1'],
  ['192.168.7.77/26', '192.168.7.65'],
  ['172.20.0.0/16,fd00::/108', '172.20.0.1'],
])('in the range %s the kubernetes Service is at %s', (range, address) => {
  expect(serviceAddress(withRange(range))).toBe(address);
});

test.each(['', '10.43.0.0', '10.43.0.0/31', '10.43.0/16', 'fd00::/108'])(
  'the range %j is refused',
  (range) => {
    expect(thrownBy(() => check(`--service-cluster-ip-range=${range}`)).code).toBe('BadSpec');
  },
);

test('a roll may spell out the service range, but not change it', () => {
  const { host } = hostWithDirs();
  expect(() => checkFlags(host, withRange('10.96.0.0/12'), minimalSpec)).not.toThrow();
  expect(thrownBy(() => checkFlags(host, withRange('10.43.0.0/16'), minimalSpec))).toEqual({
    code: 'BadSpec',
    message: "the service range is 10.96.0.0/12 for the cluster's life, and cannot become 10.43.0.0/16",
  });
});

test.each([
  [[], undefined],
  [['--emulated-version=1.33'], 'v1.33.0'],
  [['--emulated-version=wardle=1.2,kube=1.33'], 'v1.33.0'],
])('a server with the flags %j emulates %s', (flags, version) => {
  expect(emulatedVersion(withFlags(...flags))).toBe(version);
});
