import { expect, test } from 'vitest';
import {
  isEncrypted,
  keysNamedIn,
  whyNoRotation,
  withSubstitutes,
} from '../../shared/control-plane/pki/encryption-keys.ts';
import { keyNamed } from '../support/etcd.ts';

const identity = { identity: {} };
const aes = (...names) => ({ aescbc: { keys: names.map(keyNamed) } });
const secrets = (...providers) => JSON.stringify({ resources: [{ resources: ['secrets'], providers }] });

const generation = (name, ...replaced) => ({
  type: 'aescbc',
  ...keyNamed(name),
  replaces: keysNamedIn(secrets(aes(...replaced))).map(({ id }) => id),
});
const [first, second] = [generation('first', 'one', 'two'), generation('second', 'one', 'two', 'three')];

test.each([
  ['the new key is only accepted', [aes('one'), identity], [undefined, first], 'one first identity'],
  ['it encrypts', [aes('one', 'two')], [first, undefined], 'first one two'],
  ['the old keys are dropped', [aes('one', 'two'), identity], [first], 'first identity'],
  ['the user has put a key in front since', [aes('three', 'one')], [first], 'three first'],
  ['that key is rotated too', [aes('three', 'one')], [second, first], 'second three first'],
  ['the user is turning encryption off', [identity, aes('one')], [first], 'identity first'],
  [
    'the user has renamed a retired key',
    [{ aesgcm: { keys: [{ ...keyNamed('one'), name: 'x' }] } }],
    [first],
    'first',
  ],
])('the server gets the right keys when %s', (_, providers, generations, expected) => {
  const [rule] = JSON.parse(withSubstitutes(secrets(...providers), generations)).resources;
  expect(rule.providers.map(({ aescbc }) => aescbc?.keys[0].name ?? 'identity').join(' ')).toBe(expected);
});

test.each([
  [undefined, 'it encrypts nothing'],
  [secrets(identity, aes('one')), 'it encrypts nothing'],
  [secrets({ kms: { name: 'vault' } }, aes('one')), 'rotate the key in your KMS'],
])('%s cannot be rotated', (config, why) => {
  expect(whyNoRotation(config)).toContain(why);
});

test('every resource that may be stored under a key is rewritten', () => {
  const config = JSON.stringify({
    resources: [
      { resources: ['events'], providers: [identity] },
      { resources: ['*.*'], providers: [identity, aes('one')] },
    ],
  });
  expect(['events', 'deployments.apps'].map((each) => isEncrypted(config, each))).toEqual([false, true]);
});
