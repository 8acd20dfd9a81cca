import { expect, test } from 'vitest';
import { inTurn, Run } from '../support.ts';

const before = { a: { 200: 5000, 500: 40 } };
const canary = (after, request) =>
  new Run({ canary: inTurn(before, after) }, { canary: '10%', canaryFor: '5s', ...request }).report();

test.each([
  ['no errors', { 200: 5900, 500: 40 }, { 200: 100 }, 'succeeded'],
  ['errors that the old slot has too', { 200: 5810, 500: 130 }, { 200: 88, 500: 12 }, 'succeeded'],
  ["clients' own mistakes", { 200: 5900, 500: 40 }, { 200: 50, 404: 25, 409: 25 }, 'succeeded'],
  ['errors of its own', { 200: 5900, 500: 40 }, { 200: 98, 503: 2 }, 'aborted'],
  ['refusals of its own', { 200: 5900, 500: 40 }, { 200: 90, 401: 10 }, 'aborted'],
  ['errors, and all the requests', before.a, { 200: 50, 500: 50 }, 'aborted'],
])('a canary with %s', (_, a, b, outcome) => {
  expect(canary({ a, b })).toMatchObject({ outcome, canary: { share: '10%', requests: { b } } });
});

test('a canary that got no request says so', () => {
  expect(canary(before)).toMatchObject({ outcome: 'succeeded', warnings: ['the canary got no request'] });
});

test.each([{ repair: true }, { rollback: true }, { canary: undefined }])('%j is refused', (request) => {
  expect(canary(before, request)).toMatchObject({ outcome: 'refused', errorCode: 'BadRequest' });
});

test('a canary that fails everything is caught although the old slot has had no request', () => {
  const run = new Run({ canary: inTurn({}, { b: { 500: 10 } }) }, { canary: '100%' });
  expect(run.report()).toMatchObject({ outcome: 'aborted', errorCode: 'CanaryFailed' });
});
