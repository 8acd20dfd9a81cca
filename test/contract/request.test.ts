import { expect, test } from 'vitest';
import { parseInput } from '../../shared/contract/parse.ts';
import { decodeRequest, rollRequest, salvageRequest } from '../../shared/contract/request.ts';
import { thrownBy } from '../support/basics.ts';

const restart = { id: 'r1', kind: 'cluster' };
const parse = (input) => parseInput(rollRequest, input, 'BadRequest');

test('an id and a kind are a whole request, and nothing is filled in', () => {
  expect(parse(restart)).toStrictEqual(restart);
});

test('every documented field is taken, and versions become tags', () => {
  const request = {
    ...{ id: `A_z-${'9'.repeat(60)}`, kind: 'link', service: 'openbao', version: '1.34.3-k3s1' },
    ...{ k3s: '/opt/k3s', kine: '/opt/kine', dumbpipe: '/opt/dumbpipe', idleBound: '1h30m', watch: '0s' },
    ...{ repair: true, expectVersion: '1.33.4', expiresAt: '2030-01-31T22:00:00.000Z' },
    ...{ requestedAt: '2030-01-31T19:00:00.123Z', requestedBy: 'ci', reason: 'patch day' },
  };
  expect(parse(request)).toEqual({ ...request, version: 'v1.34.3+k3s1', expectVersion: 'v1.33.4' });
});

test('a time with an offset is taken, and shown in UTC', () => {
  const { expiresAt } = parse({ ...restart, expiresAt: '2030-01-31T22:00:00+02:00' });
  expect(expiresAt).toBe('2030-01-31T20:00:00.000Z');
});

test.each([
  [{ verison: 'v1.34.3' }, 'unknown field "verison" (did you mean "version"?)'],
  [{ kind: 'node' }, 'kind: expected "cluster" or "link", got "node"'],
  [{ id: undefined }, 'id: expected 1 to 64 letters, digits, "_" or "-", got nothing'],
  [{ id: 'a.b' }, 'id: expected 1 to 64 letters, digits, "_" or "-", got "a.b"'],
  [{ kind: 'Cluster' }, 'kind: expected "cluster" or "link", got "Cluster" (did you mean "cluster"?)'],
  [{ idle_bound: '5m' }, 'unknown field "idle_bound" (did you mean "idleBound"?)'],
  [
    { expiresAt: '9999-12-31T23:00:00-05:00' },
    'expiresAt: expected an RFC 3339 time such as 2030-01-31T22:00:00Z, got "9999-12-31T23:00:00-05:00"',
  ],
  [{ watch: 60 }, 'watch: expected a duration such as 90s or 1h30m, up to 336h, got 60'],
  [{ watch: '337h' }, 'watch: expected a duration such as 90s or 1h30m, up to 336h, got "337h"'],
  [{ idleBound: '5 min' }, 'idleBound: expected a duration such as 90s or 1h30m, up to 336h, got "5 min"'],
  [
    { version: 'latest' },
    'version: expected a version such as v1.37.3, or a minor such as 1.37, got "latest"',
  ],
  [{ kine: 'bin/kine' }, 'kine: expected an absolute path, got "bin/kine"'],
  [{ repair: 'yes' }, 'repair: expected true or false, got "yes"'],
  [{ expiresAt: 'soon' }, 'expiresAt: expected an RFC 3339 time such as 2030-01-31T22:00:00Z, got "soon"'],
])('a request with %j is refused: %s', (fields, message) => {
  expect(thrownBy(() => parse({ ...restart, ...fields }))).toEqual({ code: 'BadRequest', message });
});

test.each([[null], [[]], ['r1']])('%j is refused as not being an object', (input) => {
  expect(thrownBy(() => parse(input)).message).toMatch(/^expected object/);
});

test('a refusal names several faults, and stays short however much is wrong', () => {
  const unknown = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`field${index}`, 1]));
  const { message } = thrownBy(() => parse({ id: 'x'.repeat(5000), kind: 'node', ...unknown }));
  expect(message).toMatch(/^id: .*; kind: .*; unknown field "field0"/);
  expect(message.length).toBeLessThan(400);
});

const typed = JSON.stringify(restart, null, 2);
const receive = (content) => parse(decodeRequest(Buffer.from(content)));

test.each([
  ['with a byte order mark and CRLF', `\ufeff${typed}\n`.replaceAll('\n', '\r\n')],
  ['in UTF-16', Buffer.from(`\ufeff${typed}`, 'utf16le')],
  ['in big-endian UTF-16 without a mark', Buffer.from(typed, 'utf16le').swap16()],
  ['with null for what changes nothing', JSON.stringify({ ...restart, reason: null, watch: null })],
  ['with a field repeated as it was', '{"id":"r1","kind":"cluster","id":"r1"}'],
])('a message is read %s', (_, content) => {
  expect(receive(content)).toStrictEqual(restart);
});

test.each([
  ['a last comma', '{"id":"r1",\n}', 'line 2: expected a field name in double quotes, got "}"'],
  ['a missing comma', '{"id":"r1"\n"kind":"link"}', 'line 2: expected "," or a closing bracket'],
  ['curly quotes', '{"id":"r1",\n"kind":“link”}', 'line 2: expected JSON, got curly quotes'],
  ['a fault before its id', '{"reason":hunter2,"id":"r1"}', 'got unquoted text'],
  ['another id within', '{"a":{"id":"r2"},"id":"r1",}', 'expected a field name'],
  ['two ids', '{"id":"r1","id":"r2"}', '"id" is given twice'],
  ['a comment', '{"id":"r1", // now\n}', 'got a comment'],
  ['a second request', '{"id":"r1"}\n{"id":"r2"}', 'line 2: expected nothing more'],
  ['a cut string', '{"id":"r1","reason":"hunter2', 'line 1: a string is not closed'],
  ['a bare secret', '{"id":"r1","reason":hunter2}', 'got unquoted text'],
  ['Latin-1', Buffer.from('{"id":"r1",\n"reason":"café"}', 'latin1'), 'line 2: these bytes are not UTF-8'],
  ['two versions', '{"id":"r1","version":"1.33.4",\n"version":"1.34.3"}', 'line 2: "version" is given twice'],
  ['a null guard', JSON.stringify({ ...restart, expectVersion: null }), 'expectVersion: it is empty'],
  ['deep nesting', `{"a":${'['.repeat(7000)}${']'.repeat(7000)},"id":"r1"}`, 'nested more than 32 deep'],
  ['too many bytes', `{"reason":"${'x\\n'.repeat(300_000)}","id":"r1"}`, 'a request may have 16384 bytes'],
])('a message with %s is refused, and its id is still found', (_, content, words) => {
  const { code, message } = thrownBy(() => receive(content));
  expect([code, message]).toEqual(['BadRequest', expect.stringContaining(words)]);
  expect(message).not.toContain('hunter2');
  expect(salvageRequest(Buffer.from(content)).id).toBe('r1');
});

test('an id that was cut short is not taken for a whole one', () => {
  expect(salvageRequest(Buffer.from('{"kind":"link","id":"r1'))).toEqual({ kind: 'link' });
});

test('a replacement character that was really sent is text like any other', () => {
  expect(receive(JSON.stringify({ ...restart, reason: 'caf\ufffd' })).reason).toBe('caf\ufffd');
});

test('a request that redaction has lengthened can be read back', () => {
  const request = rollRequest.parse({ id: 'r1', kind: 'link', service: `${'x'.repeat(52)} token=abc` });
  expect(rollRequest.safeParse(request).error).toBeUndefined();
});
