import { expect, test } from 'vitest';
import { proxyVariables } from '../../shared/control-plane/members/proxy.ts';
import { concealProxy, proxyIn, proxyProblem } from '../../shared/host/proxy.ts';
import { redact } from '../../shared/system/redact.ts';
import { minimalSpec } from '../support/basics.ts';

const url = 'http://proxy.example.test:3128';
const server = { name: 'kube-apiserver', role: 'server' };

function variables(env, { member = server, spec = {}, own = {}, warnings = [] } = {}) {
  const slot = {
    host: { proxy: proxyIn(env), log: { warn: (_, words) => warnings.push(words) } },
    record: { name: 'prod' },
    front: { advertiseAddress: '192.0.2.1', bindAddress: '0.0.0.0', port: 6443 },
    spec: { ...minimalSpec, ...spec },
  };
  return proxyVariables(slot, member, { env: own });
}

test("a member gets both cases of either, with the cluster's own names added to NO_PROXY", () => {
  const spec = { sans: ['api.example.test'], args: { k3s: ['--cluster-domain=inner.test'] } };
  const given = variables({ HTTPS_PROXY: '', https_proxy: url, no_proxy: ' .corp.test, git.test' }, { spec });
  expect(given).toEqual({
    HTTPS_PROXY: url,
    https_proxy: url,
    NO_PROXY: given.no_proxy,
    no_proxy: given.NO_PROXY,
  });
  expect(given.NO_PROXY.split(',')).toEqual(
    expect.arrayContaining([
      ...['.corp.test', 'git.test', '127.0.0.1', '192.0.2.1', '0.0.0.0/0', '::/0'],
      ...['.svc', '.inner.test', 'api.example.test:6443'],
    ]),
  );
});

test.each([
  ['a host with no proxy', { NO_PROXY: 'x' }, {}],
  ['a store', { HTTPS_PROXY: url }, { member: { name: 'etcd', role: 'store' } }],
  ["the vault's Postgres", { HTTPS_PROXY: url }, { member: { name: 'postgres', role: 'vault' } }],
  ['a member with a proxy of its own', { HTTPS_PROXY: url }, { own: { https_proxy: 'http://other.test' } }],
])('%s gets none', (_, env, options) => {
  expect(variables(env, options)).toEqual({});
});

test('a server that dials kubelets by name gets none, and the log says how to change that', () => {
  const [warnings, types] = [
    [],
    (list) => ({ args: { apiserver: [`--kubelet-preferred-address-types=${list}`] } }),
  ];
  expect(variables({ HTTPS_PROXY: url }, { spec: types('Hostname,InternalIP'), warnings })).toEqual({});
  expect(warnings).toEqual([expect.stringContaining('put InternalIP first')]);
  expect(variables({ HTTPS_PROXY: url }, { spec: types('ExternalIP,Hostname') }).HTTPS_PROXY).toBe(url);
});

test('a value that is no URL is named and not shown', () => {
  for (const good of [url, 'proxy.test:3128', 'socks5://me:a%2Fb@[::1]:1080'])
    expect(proxyProblem({ HTTPS_PROXY: good })).toBeUndefined();
  for (const bad of ['http://me:hunter/2@proxy.test:3128', 'htp://hunter.test', 'hunter 2'])
    expect(proxyProblem({ HTTP_PROXY: bad })).toMatch(/^HTTP_PROXY is not a proxy's URL(?!.*hunter)/);
});

test('a password is hidden with no scheme before it, decoded, and in a header', () => {
  concealProxy({ HTTPS_PROXY: 'me:Open%2FSesame1@proxy.test:3128' });
  expect(redact('via me:Open%2FSesame1@proxy.test, or Open/Sesame1')).toBe(
    'via <hidden>@proxy.test, or <hidden>',
  );
  expect(redact(btoa('me:Open/Sesame1'))).toBe('<hidden>');
});
