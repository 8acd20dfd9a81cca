import { expect, test } from 'vitest';
import { nextEncryption } from '../../shared/control-plane/distributions/encryption.ts';
import { thrownBy } from '../support/basics.ts';

const identity = { identity: {} };
const aes = (...names) => ({ aescbc: { keys: names.map((name) => ({ name, secret: `planted-${name}` })) } });
const config = (...rules) =>
  JSON.stringify({
    resources: rules.map(([resource, ...providers]) => ({ resources: [resource], providers })),
  });
const secrets = (...providers) => config(['secrets', ...providers]);

test.each([
  ['nothing changes', secrets(aes('one')), secrets(aes('one'))],
  ['a key is added behind the one in use', secrets(aes('one')), secrets(aes('one', 'two'))],
  ['a key that both can read goes first', secrets(aes('one', 'two')), secrets(aes('two', 'one'))],
  ['a key that is no longer written is dropped', secrets(identity, aes('one')), undefined],
])('one roll is enough when %s', (_, serving, wanted) => {
  expect(nextEncryption(serving, wanted)).toEqual({ config: wanted, halfway: false });
});

test.each([
  ['encryption is turned on', undefined, secrets(aes('one'), identity), [identity, aes('one')]],
  ['a new key goes first', secrets(aes('one')), secrets(aes('two', 'one')), [aes('one'), aes('two', 'one')]],
  ['it is turned off', secrets(aes('one')), secrets(identity, aes('one')), [aes('one'), identity]],
])(
  'when %s, a first roll writes as before and reads both, and a second completes it',
  (_, serving, wanted, providers) => {
    const first = nextEncryption(serving, wanted);
    expect(first.halfway).toBe(true);
    expect(JSON.parse(first.config).resources).toEqual([{ resources: ['secrets'], providers }]);
    expect(nextEncryption(first.config, wanted)).toEqual({ config: wanted, halfway: false });
  },
);

test('a wildcard comes after the resources that it would hide', () => {
  const wanted = config(['*.*', aes('one'), identity]);
  const { config: bridge } = nextEncryption(secrets(aes('one')), wanted);
  expect(JSON.parse(bridge).resources).toEqual([
    { resources: ['secrets'], providers: [aes('one'), identity] },
    { resources: ['*.*'], providers: [identity, aes('one')] },
  ]);
  expect(nextEncryption(bridge, wanted).halfway).toBe(false);
});

test.each([
  ['the aescbc key "one"', config(['*.*', aes('one')]), config(['secrets', identity], ['*.*', aes('one')])],
  ['the identity provider', undefined, secrets(aes('one'))],
  ['the aescbc key "one"', secrets(aes('one')), secrets(aes('two'))],
  ['the aescbc key "one"', secrets(aes('one')), secrets(aes('one')).replace('planted', 'other')],
])('settings that could not read what %s wrote are refused', (writer, serving, wanted) => {
  const { code, message } = thrownBy(() => nextEncryption(serving, wanted));
  expect([code, message]).toEqual(['BadSpec', expect.stringContaining(`secrets are written with ${writer}`)]);
  expect(message).not.toContain('planted');
});

test('a file that is not a configuration is refused without being quoted', () => {
  expect(thrownBy(() => nextEncryption(undefined, 'resources:\n  - planted')).message).toBe(
    'encryption.configFile is not an EncryptionConfiguration: see line 2',
  );
});
