import { expect, test } from 'vitest';
import { conceal, redact, redactRefused } from '../../shared/system/redact.ts';

test.each([
  ['a DSN', 'dial postgres://kine:hunter2@db/kine?sslmode=disable failed', 'dial <dsn> failed'],
  ['two DSNs', 'POSTGRESQL://db/a?password=hunter2 postgres://db/b', '<dsn> <dsn>'],
  ['credentials in a URL', 'at nats://baton:hunter2@bus:4222', 'at nats://<credentials>@bus:4222'],
  ['a password setting', 'host=db password=hunter2 user=kine', 'host=db password=<hidden> user=kine'],
  ['a password with an @', 'nats://baton:hunter@2@bus', 'nats://<credentials>@bus'],
  ['a JSON field', '{"password":"hunter2","user":"kine"}', '{"password":"<hidden>","user":"kine"}'],
  ["a kubeconfig's key", 'client-key-data: aHVudGVyMg==\nuser: a', 'client-key-data: <hidden>\nuser: a'],
  ['a header', 'Authorization: Bearer hunter2 sent', 'Authorization: Bearer <hidden> sent'],
  ['a JSON web token', 'with eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln here', 'with <hidden> here'],
  ['a NATS seed', `seed SU${'A'.repeat(56)} read`, 'seed <hidden> read'],
  ['a token flag', '--token=hunter2 --v=2', '--token=<hidden> --v=2'],
  ['a key', 'a\n-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY-----\nb', 'a\n<key>\nb'],
  ['a key whose end is missing', 'a\n-----BEGIN PRIVATE KEY-----\nhunter2', 'a\n<key>'],
])('redaction hides %s, and keeps the other words', (_, text, shown) => {
  expect(redact(text)).toBe(shown);
});

test.each(['PGPASSWORD=hunter2', 'NATS_PASSWORD=hunter2', 'K3S_TOKEN=hunter2'])(
  'the value of the variable in %s is hidden',
  (text) => {
    expect(redact(text)).not.toContain('hunter2');
  },
);

test.each([
  'GET https://127.0.0.1:6443/readyz by ops@example.com: password authentication failed',
  'set automountServiceAccountToken=false, see https://ci.example.com?user=ops@example.com',
])('text without a secret is left as it is: %s', (text) => {
  expect(redact(text)).toBe(text);
});

test('a value that was concealed is hidden bare, in a URL, in JSON and anywhere in base64', () => {
  const secret = 'op"en/sesame 1';
  expect(redact(secret)).toBe(secret);
  conceal(secret);
  expect(redact(`a ${secret} ${encodeURIComponent(secret)} ${JSON.stringify(secret)}`)).toBe(
    'a <hidden> <hidden> "<hidden>"',
  );
  for (const before of ['', 'a', 'ab'])
    expect(redact(btoa(`${before}${secret}z`))).toMatch(/^.{0,3}<hidden>.{0,5}$/);
});

test('a password that is a word of the messages does not spoil them', () => {
  conceal('postgres');
  expect(redact('postgres exited')).toBe('postgres exited');
});

test.each([
  ['c2VjcmV0IGtleSBvZiAzMiBieXRlcyBleGFjdGx5ISE=', '<hidden>'],
  ['0123456789abcdef0123456789abcdef', '<hidden>'],
  ['v1.34.3+k3s1', 'v1.34.3+k3s1'],
  ['opt/kubernetes/bin/k3s/latest', 'opt/kubernetes/bin/k3s/latest'],
])('the refused value %s is shown as %s', (value, shown) => {
  expect(redactRefused(value)).toBe(shown);
});
