import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AnswerReader } from '../../../services/front-agent/terminator/wire/answer-reader.ts';
import { seeded } from '../../support/basics.ts';

/** Each piece is overwritten once it has been read, as a socket's buffer is. */
function read(text, cuts = [], method = 'GET') {
  const all = Buffer.from(text, 'latin1');
  const [heads, chunks] = [[], []];
  const reader = new AnswerReader(
    method,
    (head) => heads.push(head),
    (chunk) => chunks.push(Buffer.from(chunk)),
  );
  const edges = [0, ...cuts.map((cut) => cut % all.length).sort((a, b) => a - b), all.length];
  let used = 0;
  for (const [index, end] of edges.slice(1).entries()) {
    const piece = all.subarray(edges[index], end);
    used += reader.read(piece);
    piece.fill(0);
  }
  const [{ status, headers } = {}] = heads;
  const { isDone, keepsAlive } = reader;
  return {
    status,
    headers,
    body: Buffer.concat(chunks).toString('latin1'),
    rest: text.slice(used),
    isDone,
    keepsAlive,
  };
}

const ok = 'HTTP/1.1 200 OK\r\n';
const chunked = `${ok}Transfer-Encoding: chunked\r\n\r\n`;

test('any body is found whole and its end exactly, however it is framed and cut', () => {
  const piece = fc.oneof(
    fc.string({ minLength: 1, unit: fc.constantFrom('\r', '\n', '0', '\xff') }),
    fc.integer({ min: 1, max: 20_000 }).map((length) => 'x'.repeat(length)),
  );
  fc.assert(
    fc.property(fc.array(piece), fc.boolean(), fc.array(fc.nat()), (pieces, isChunked, cuts) => {
      const body = pieces.join('');
      const answer = isChunked
        ? `${chunked}${pieces.map((each) => `${each.length.toString(16)}\r\n${each}\r\n`).join('')}0\r\nA: b\r\n\r\n`
        : `${ok}Content-Length: ${body.length}\r\n\r\n${body}`;
      const found = read(`HTTP/1.1 100 Continue\r\n\r\n${answer}next`, cuts);
      expect(found).toMatchObject({ status: 200, body, rest: 'next', isDone: true, keepsAlive: true });
    }),
    seeded,
  );
});

test('headers are joined or kept apart as clients need them, and those of the connection are dropped', () => {
  const lines = ['Vary: a', 'VARY:b ', 'Warning: 1', 'Warning: 2', 'Connection: Close', 'Content-Length: 0'];
  const { headers, keepsAlive } = read(`${ok}${lines.join('\r\n')}\r\n\r\n`);
  expect([headers, keepsAlive]).toEqual([
    { vary: 'a, b', warning: ['1', '2'], 'content-length': '0' },
    false,
  ]);
});

test.each([
  ['HEAD', 200],
  ['GET', 204],
  ['GET', 304],
  ['GET', 101],
])('the answer to a %s with the status %i has no body', (method, status) => {
  const found = read(`HTTP/1.1 ${status} X\r\nContent-Length: 4\r\n\r\nnext`, [], method);
  expect(found).toMatchObject({ status, body: '', rest: 'next', isDone: true });
});

test('an answer without a length lasts until its connection closes', () => {
  expect(read(`${ok}\r\nall`)).toMatchObject({ body: 'all', isDone: false, keepsAlive: false });
});

test.each([
  'SSH-2.0\r\n\r\n',
  `${ok}no colon\r\nA: b\r\n\r\n`,
  `${ok}Content-Length: -1\r\n\r\n`,
  `${ok}Content-Length: 1\r\nContent-Length: 2\r\n\r\n`,
  `${ok}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n`,
  `${ok}Transfer-Encoding: gzip\r\n\r\n`,
  `${chunked}x\r\n`,
  `${chunked}1\r\nab\r\n`,
])('an answer whose end is in doubt is refused: %j', (text) => {
  expect(() => read(text)).toThrow('its answer');
});
