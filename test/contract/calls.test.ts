import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { addressOf } from '../../scripts/reference/calls.ts';
import { documents } from '../../scripts/reference/schemas.ts';
import { reachOf } from '../../shared/bus/roles.ts';
import { apiVerbs, withId } from '../../shared/contract/api.ts';

const spec = { name: 'prod', distribution: 'kubernetes', version: 'v1.33.4', store: { kind: 'etcd' } };
const names = Object.keys(apiVerbs);
const asyncApi = JSON.parse(documents['asyncapi.json']);

test('what a call leaves out does the least harm', () => {
  expect(apiVerbs.apply.input.parse({ spec })).toMatchObject({ allowDowngrade: false, repair: false });
  expect(apiVerbs.delete.input.parse({ cluster: 'prod' })).toEqual({ cluster: 'prod', purge: false });
});

test('a misspelt dry run is refused, and not carried out', () => {
  expect(apiVerbs.apply.input.safeParse({ spec, dryrun: true }).success).toBe(false);
});

test('the client names a new operation itself, but not the roll that an order is for', () => {
  expect(withId('move', { cluster: 'prod' })).toHaveProperty('id');
  expect(withId('move', { id: 'mine' })).toEqual({ id: 'mine' });
  expect(withId('abort', { cluster: 'prod' })).toEqual({ cluster: 'prod' });
});

test.each(names)('%s is open to an operator, takes no login, and is in the manual', (name) => {
  const subject = addressOf(name).replace('{cluster}', '*');
  expect(reachOf.orders({ kind: 'operator', name: 'admin' })).toContain(subject);
  expect(apiVerbs[name].input.shape).not.toHaveProperty('login');
  const manual = readFileSync(new URL('../../docs/reference/api.md', import.meta.url), 'utf8');
  expect(manual).toContain(`\`${subject.replace('baton.api.', '').replace('*', '<cluster>')}\``);
});

test('the AsyncAPI document has each call with its answer, and requires only what has no default', () => {
  const { channels, operations } = asyncApi;
  for (const name of names)
    expect(operations[`call-${name}`].reply.channel.$ref).toBe(`#/channels/answer-${name}`);
  const inputOf = (name) => channels[`call-${name}`].messages.input.payload;
  expect(['apply', 'get', 'delete', 'rotate', 'move'].map((name) => inputOf(name).required)).toEqual([
    ['spec'],
    undefined,
    undefined,
    ['of'],
    undefined,
  ]);
  expect(inputOf('apply').properties.spec).toEqual({ $ref: './cluster.json' });
});

test('each reference in the AsyncAPI document leads somewhere', () => {
  const references = [...documents['asyncapi.json'].matchAll(/"\$ref": "(.*?)"/g)].map(([, each]) => each);
  const known = [
    ...Object.keys(documents).map((file) => `./${file}`),
    ...Object.keys(asyncApi.channels).map((name) => `#/channels/${name}`),
  ];
  expect(references.filter((each) => !known.includes(each))).toEqual([]);
});
