import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Target } from '../../../services/front-agent/terminator/target.ts';
import {
  anyMessage,
  encodingOf,
  Splitter,
} from '../../../services/front-agent/terminator/watch/encodings.ts';
import { Position } from '../../../services/front-agent/terminator/watch/position.ts';
import { seeded } from '../../support/basics.ts';

const [json, protobuf, cbor] = [
  'application/json',
  'application/vnd.kubernetes.protobuf',
  'application/cbor-seq',
].map(encodingOf);
const eventOf = (type, version) =>
  Buffer.from(`${JSON.stringify({ type, object: { metadata: { resourceVersion: String(version) } } })}\n`);

test.each([
  ['/api/v1/pods?watch=1', 'watch'],
  ['/apis/apps/v1/namespaces/x/deployments?watch', 'watch'],
  ['/api/v1/watch/namespaces/x/pods/y', 'watch'],
  ['/api/v1/pods?watch=False&watch=true', 'request'],
  ['/api/v1/pods?watch=true;x', 'request'],
  ['/api/v1/namespaces/x/pods/y?watch=true', 'request'],
  ['/api/v1/namespaces/x/pods/y/log?watch=true', 'stream'],
  ['/api/v1/nodes/n/proxy/pods', 'stream'],
])('%s is a %s', (url, kind) => {
  expect(new Target(url).kindFor('GET')).toBe(kind);
});

test('other parameters keep their spelling when one is replaced', () => {
  const target = new Target('/p?a=%7e+b&resource%56ersion=1&resourceVersion=2&c');
  expect(target.with({ resourceVersion: 3, c: undefined })).toBe('/p?a=%7e+b&resourceVersion=3');
});

test.each([
  ['resourceVersion=5', [], '5'],
  ['resourceVersion=5', [['ADDED', 7]], '7'],
  [
    'resourceVersion=0',
    [
      ['ADDED', 7],
      ['ADDED', 3],
    ],
    undefined,
  ],
  [
    '',
    [
      ['ADDED', 7],
      ['MODIFIED', 8],
      ['ADDED', 9],
    ],
    '9',
  ],
  [
    '',
    [
      ['ADDED', 7],
      ['BOOKMARK', 8],
    ],
    '8',
  ],
  [
    'resourceVersion=5&sendInitialEvents=true',
    [
      ['ADDED', 3],
      ['MODIFIED', 8],
    ],
    undefined,
  ],
  [
    'resourceVersion=5&sendInitialEvents=true',
    [
      ['ADDED', 3],
      ['BOOKMARK', 8],
    ],
    '8',
  ],
])('a watch with "%s" that has had %j goes on from %s', (query, events, version) => {
  const position = new Position(new Target(`/api/v1/pods?${query}`), json);
  for (const [type, at] of events) position.advance(type, eventOf(type, at));
  expect(position.resume()).toBe(version);
});

test('a move between Events that expired together skips and repeats none', () => {
  const position = new Position(new Target('/api/v1/events?resourceVersion=5'), json);
  const deleted = () => position.advance('DELETED', eventOf('DELETED', 9));
  expect([deleted(), deleted(), position.resume()]).toEqual([true, true, '8']);
  expect([deleted(), deleted(), deleted()]).toEqual([false, false, true]);
});

test('events are found whole, however the bytes are cut', () => {
  const events = [eventOf('ADDED', 1), eventOf('MODIFIED', 22), eventOf('DELETED', 333)];
  const all = Buffer.concat([...events, Buffer.from('{"type":"ADD')]);
  fc.assert(
    fc.property(fc.array(fc.nat(all.length)), (cuts) => {
      const edges = [0, ...cuts.sort((a, b) => a - b), all.length];
      const found = [];
      const splitter = new Splitter(json);
      for (const [index, end] of edges.slice(1).entries()) {
        splitter.add([all.subarray(edges[index], end)]);
        for (let event = splitter.next(); event; event = splitter.next()) found.push(event);
      }
      expect(found).toEqual(events);
    }),
    seeded,
  );
});

test('no bytes make an encoding throw', () => {
  fc.assert(
    fc.property(
      fc.uint8Array({ maxLength: 64 }),
      fc.constantFrom(json, protobuf, cbor, anyMessage),
      (bytes, encoding) => {
        for (const read of Object.values(encoding)) expect(() => read(Buffer.from(bytes))).not.toThrow();
      },
    ),
    seeded,
  );
});

test.each([
  ['/api/v1/pods?watch=1', 'WebSocket', 'watch'],
  ['/api/v1/pods?watch=1', 'SPDY/3.1', 'stream'],
  ['/api/v1/namespaces/x/pods/y/exec?watch=1', 'websocket', 'stream'],
])('%s over %s is a %s', (url, upgrade, kind) => {
  expect(new Target(url).kindFor('GET', upgrade)).toBe(kind);
});

test.each([
  ['/version', true],
  ['/api/v1/namespaces/x', true],
  ['/api/v1/namespaces/x/pods', true],
  ['/api/v1/namespaces/x/pods/y', true],
  ['/api/v1/watch/namespaces/x/pods/y', true],
  ['/api/v1/namespaces/x/pods/y/exec', false],
  ['/api/v1/nodes/n/proxy', false],
  ['/apis/vms.example.test/v1/namespaces/x/machines/y/console', false],
])('a GET of %s is known only to read: %s', (url, onlyReads) => {
  expect(new Target(url).onlyReads('GET')).toBe(onlyReads);
});

test("a CBOR event's end is found only when all of it has come, and its fields in any order", () => {
  const bytes = (text) => [0x40 + text.length, ...Buffer.from(text)];
  const selfDescribed = [0xd9, 0xd9, 0xf7];
  const event = Buffer.from([
    ...[...selfDescribed, 0xa2, ...bytes('object'), ...selfDescribed, 0xa2],
    // A list of a double, a negative number, null and 300 bytes.
    ...[
      ...bytes('spec'),
      0x84,
      0xfb,
      ...Buffer.alloc(8, 0x40),
      0x38,
      0x63,
      0xf6,
      0x59,
      1,
      44,
      ...Buffer.alloc(300, 0xa1),
    ],
    ...[...bytes('metadata'), 0xa1, ...bytes('resourceVersion'), ...bytes('42')],
    ...[...bytes('type'), ...bytes('ADDED')],
  ]);
  for (let length = 0; length < event.length; length++)
    expect(cbor.lengthOf(event.subarray(0, length))).toBeUndefined();
  expect(cbor.lengthOf(Buffer.concat([event, event]))).toBe(event.length);
  expect([anyMessage.typeOf(event), anyMessage.versionOf(event)]).toEqual(['ADDED', '42']);
});
