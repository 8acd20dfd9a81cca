import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { documents } from '../../scripts/reference/schemas.ts';
import { Run } from '../rolls/support.ts';
import { example } from '../support/examples.ts';

const dir = new URL('../../docs/schemas/', import.meta.url);
const accepts = (name, data) =>
  new Ajv({ validateFormats: false }).validate(JSON.parse(documents[`${name}.json`]), data);

test('docs/schemas is what `npm run schemas` writes', () => {
  const stored = readdirSync(dir).map((name) => [name, readFileSync(new URL(name, dir), 'utf8')]);
  expect(Object.fromEntries(stored)).toEqual(documents);
});

test.each(['kubernetes', 'k3s', 'custom', 'full-stack'])(
  'the schema takes deploy/%s.yaml, and not with a slip',
  (name) => {
    expect(accepts('cluster', example(name))).toBe(true);
    expect(accepts('cluster', { ...example(name), verison: 'v1.34.3' })).toBe(false);
    expect(accepts('cluster', { ...example(name), name: 'Prod' })).toBe(false);
  },
);

test('the schemas take a config, a request and a report', () => {
  expect(accepts('host-config', example('host-config'))).toBe(true);
  expect(accepts('request', { id: 'r1', kind: 'cluster', canary: '10%' })).toBe(true);
  expect(accepts('request', { id: 'r 1', kind: 'cluster' })).toBe(false);
  expect(accepts('report', { ...new Run().report(), ofALaterRelease: 1 })).toBe(true);
  expect(accepts('report', { ...new Run().report(), outcome: 'fine' })).toBe(false);
});

test('each payload of the AsyncAPI document is one of the schemas', () => {
  const payloads = [...documents['asyncapi.json'].matchAll(/"\$ref": "\.\/(.*)"/g)].map(([, name]) => name);
  expect(new Set(payloads)).toEqual(
    new Set(
      ['request', 'event', 'report', 'fleet-report', 'cluster', 'status', 'host-status'].map(
        (name) => `${name}.json`,
      ),
    ),
  );
  expect(Object.keys(documents)).toEqual(expect.arrayContaining(payloads));
});
