import { expect, test } from 'vitest';
import { isUrgent, operation, operationFor, restoreInPlace } from '../../shared/contract/operation.ts';
import { rollRequest } from '../../shared/contract/request.ts';

const parse = (fields) => operationFor({ id: 'r1', kind: 'cluster', ...fields });

test.each([
  [{}, { kind: 'upgrade', target: {}, options: {} }],
  [
    { version: 'v1.34.3', soak: '1m', reason: 'patch day' },
    { kind: 'upgrade', target: { version: 'v1.34.3' }, options: { soak: '1m' }, reason: 'patch day' },
  ],
  [
    { rollback: true, finalize: false },
    { kind: 'rollback', options: {} },
  ],
  [
    { finalize: true, now: true },
    { kind: 'finalize', options: { now: true } },
  ],
  [
    { kind: 'link', service: 'openbao' },
    { kind: 'link', service: 'openbao', options: {} },
  ],
])('the request %j is the operation %j', (fields, expected) => {
  expect(operation.parse(parse(fields))).toEqual({ id: 'r1', ...expected });
});

test('every field of a request has its place in an operation, so that none is dropped in silence', () => {
  const placed = operation.options.flatMap(({ shape }) => [
    shape.kind.value,
    ...[shape, shape.options?.shape, shape.target?.shape].flatMap((each) => Object.keys(each ?? {})),
  ]);
  expect(Object.keys(rollRequest.shape).filter((field) => !placed.includes(field))).toEqual([]);
});

test.each([
  [{ kind: 'link', version: 'v1.34.3' }, 'version is for a roll of kind "cluster"'],
  [{ kind: 'link', rollback: true }, 'rollback is for a roll of kind "cluster"'],
  [{ service: 'openbao' }, 'needs kind "link"'],
  [{ dumbpipe: '/opt/dumbpipe' }, 'only a roll of kind "link"'],
  [{ rollback: true, version: 'v1.34.3' }, 'rollback chooses its own target, so it takes no version'],
  [{ rollback: true, finalize: true }, 'takes no finalize'],
  [{ rollback: true, soak: '1m' }, 'takes no soak'],
  [{ acrossMinors: true }, 'needs a version'],
  [{ canary: '10%', repair: true }, 'takes no canary'],
  [{ canary: '10%', rollback: true }, 'takes no canary'],
  [{ canaryFor: '5s' }, 'canaryFor needs canary'],
  [{ pauseBound: '5s' }, 'pauseBound needs pause'],
])('the request %j is refused', (fields, words) => {
  expect(() => parse(fields)).toThrow(
    expect.objectContaining({ code: 'BadRequest', message: expect.stringContaining(words) }),
  );
});

test('a repair, a rollback and a restore go ahead of the queue, and an upgrade does not', () => {
  const restore = restoreInPlace({ id: 'r1' }, 'prod', { backup: '/backups/1' });
  const operations = [parse({ repair: true }), parse({ rollback: true }), restore, parse({ now: true })];
  expect(operations.map(isUrgent)).toEqual([true, true, true, false]);
});
