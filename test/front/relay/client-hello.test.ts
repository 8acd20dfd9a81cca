import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { offersHttp2 } from '../../../services/front-agent/relay/client-hello.ts';
import { seeded } from '../../support/basics.ts';
import { clientHello } from './support.ts';

function record(fragment) {
  const header = Buffer.from([22, 3, 1, 0, 0]);
  header.writeUInt16BE(fragment.length, 3);
  return Buffer.concat([header, fragment]);
}

const offsetsIn = (bytes) => [...bytes.keys()];

describe.each([
  [{ ALPNProtocols: ['h2', 'http/1.1'] }, true],
  [{ ALPNProtocols: ['http/1.1', 'h2'], maxVersion: 'TLSv1.2' }, true],
  [{ ALPNProtocols: ['http/1.1', 'h2c'], servername: 'h2' }, false],
  [{}, false],
])('a real hello made with %j', (options, offered) => {
  test(`is undecided until its last byte, and then offers HTTP/2: ${offered}`, async () => {
    const hello = await clientHello(options);
    expect(offsetsIn(hello).filter((at) => offersHttp2(hello.subarray(0, at)) !== undefined)).toEqual([]);
    expect(offersHttp2(hello)).toBe(offered);
  });

  test('reads the same when split into two records at any byte', async () => {
    const message = (await clientHello(options)).subarray(5);
    const splitAt = (at) => Buffer.concat([message.subarray(0, at), message.subarray(at)].map(record));
    expect(offsetsIn(message).filter((at) => offersHttp2(splitAt(at)) !== offered)).toEqual([]);
  });
});

test('what is not TLS offers nothing, from its first byte', () => {
  expect(offersHttp2(Buffer.from('G'))).toBe(false);
});

test('a hello that never ends is given up on', () => {
  const start = record(Buffer.from([1, 255, 255, 255]));
  expect(offersHttp2(start)).toBeUndefined();
  expect(offersHttp2(Buffer.concat([start, ...Array(3).fill(record(Buffer.alloc(16_000)))]))).toBe(false);
});

test('a whole message of garbage offers nothing', () => {
  const property = fc.property(fc.uint8Array({ maxLength: 255, size: 'max' }), (garbage) => {
    expect(offersHttp2(record(Buffer.from([1, 0, 0, garbage.length, ...garbage])))).toBe(false);
  });
  fc.assert(property, seeded);
});

test('no damage to a real hello makes the reader throw', async () => {
  const hello = await clientHello({ ALPNProtocols: ['h2'] });
  const damage = fc.array(fc.tuple(fc.nat(hello.length - 1), fc.nat(255)), { minLength: 1, maxLength: 20 });
  const property = fc.property(damage, (changes) => {
    const damaged = Buffer.from(hello);
    for (const [at, byte] of changes) damaged[at] = byte;
    expect(() => offersHttp2(damaged)).not.toThrow();
  });
  fc.assert(property, { ...seeded, numRuns: 1000 });
});
