import { expect, test } from 'vitest';
import { belongingOf } from '../../shared/control-plane/stores/belonging.ts';

const pem = (body) => `-----BEGIN CERTIFICATE-----\n${body}\n-----END CERTIFICATE-----\n`;
const served = { id: 'ours', clientCa: pem('AAAA'), keepsNamespaces: true, isNew: false, wasMarked: true };
const earlier = { ...served, wasMarked: false };
const fresh = { ...earlier, clientCa: undefined, isNew: true };
const custom = { ...served, keepsNamespaces: false };
const nothing = { hasObjects: false };
const objects = { hasObjects: true };
const encrypted = { ...objects, authentication: 'k8s:enc:aescbc:v1:key' };
const others = { ...objects, mark: 'theirs prod north' };

test.each([
  ['its own mark', served, { ...objects, mark: 'ours prod north' }, 'marked'],
  ['its id alone, as a person writes it', served, { ...objects, mark: 'ours\n' }, 'marked'],
  ['its mark and no objects', served, { ...nothing, mark: 'ours' }, 'empty'],
  ['nothing', served, nothing, 'empty'],
  ["another's mark", served, others, 'foreign'],
  [
    'its CA and no mark, after a restore by hand',
    served,
    { ...objects, authentication: pem('AA\nAA') },
    'unmarked',
  ],
  ['no mark, and a CA that cannot be read', served, encrypted, 'foreign'],
  ['the same, before it was ever marked', earlier, encrypted, 'unmarked'],
  [
    "another's CA, before it was ever marked",
    earlier,
    { ...objects, authentication: pem('BBBB') },
    'foreign',
  ],
  ['nothing, before it was ever marked', earlier, nothing, 'empty'],
  ['nothing, for a new cluster', fresh, nothing, 'unmarked'],
  ['objects, for a new cluster', fresh, objects, 'foreign'],
  ['only the mark of a cluster that is being created', fresh, { ...nothing, mark: 'theirs' }, 'foreign'],
  ['what this host has left', { ...fresh, succeeds: 'theirs north' }, others, 'unmarked'],
  ['the same, since recovered on another host', { ...fresh, succeeds: 'theirs south' }, others, 'foreign'],
  ['other than what this host has left', { ...fresh, succeeds: 'third north' }, others, 'foreign'],
  ['the cluster that is being adopted', { ...fresh, succeeds: true }, objects, 'unmarked'],
  ["a custom server's mark alone", custom, { ...nothing, mark: 'ours' }, 'marked'],
  ['nothing, for a custom server', custom, nothing, 'empty'],
])('a store with %s', (_, claim, contents, is) => {
  expect(belongingOf(contents, claim).is).toBe(is);
});
