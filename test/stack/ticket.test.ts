import { base32nopad } from '@scure/base';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseTicket, sameKey, ticketForPorts } from '../../shared/control-plane/addons/links/ticket.ts';
import { seeded } from '../support/basics.ts';

const ticketOf = (key, ...addresses) =>
  `endpoint${base32nopad.encode(Uint8Array.from([0, ...Array(32).fill(key), addresses.length, ...addresses.flat()])).toLowerCase()}`;
const relay = [0, 15, ...Buffer.from('https://r.test/')];
const v6 = [1, 1, ...Array(16).fill(9), 0x90, 0x3f];

test("a published ticket keeps the key and the relay, and has each IPv4 address at both slots' ports", () => {
  const printed = ticketOf(7, relay, [1, 0, 10, 0, 0, 5, 0x90, 0x3f], v6);
  const at = (...address) => [
    [1, 0, ...address, 0x90, 0x3f],
    [1, 0, ...address, 0xff, 0xff, 0x03],
  ];
  expect(ticketForPorts(printed, [8080, 65_535], ['10.0.0.5', '192.0.2.1'])).toBe(
    ticketOf(7, relay, ...at(10, 0, 0, 5), ...at(192, 0, 2, 1)),
  );
});

test('tickets are compared by their keys', () => {
  expect(sameKey(ticketOf(7, relay), ticketOf(7))).toBe(true);
  expect(sameKey(ticketOf(7, relay), ticketOf(8, relay))).toBe(false);
});

test.each([
  '',
  'endpoint',
  'endpoint!',
  ticketOf(7, relay).slice(0, -8),
  ticketOf(7, [2, 0]),
  ticketOf(7).replace('endpoint', 'nodeaddr'),
])('%j is not a ticket', (text) => expect(() => parseTicket(text)).toThrow());

test('publishing a published ticket changes nothing', () => {
  const ports = fc.uniqueArray(fc.integer({ min: 1, max: 65_535 }), { minLength: 2, maxLength: 2 });
  fc.assert(
    fc.property(ports, fc.uniqueArray(fc.ipV4(), { maxLength: 80, size: 'max' }), (both, addresses) => {
      const published = ticketForPorts(ticketOf(1, relay), both, addresses);
      expect(parseTicket(published).addresses).toHaveLength(1 + 2 * addresses.length);
      expect(ticketForPorts(published, both, [])).toBe(published);
    }),
    seeded,
  );
});
