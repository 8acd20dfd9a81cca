import { expect, test } from 'vitest';
import { answersAnother, askedIn } from '../../shared/contract/request-identity.ts';

const asked = (fields) => askedIn(Buffer.from(JSON.stringify({ id: 'r1', kind: 'cluster', ...fields })));
const upgrade = { version: 'v1.34.3', now: true };

test.each([
  [{ now: true, version: '1.34.3' }, true],
  [{ ...upgrade, requestedBy: 'ci', reason: 'again', expiresAt: '2030-01-01T00:00:00Z' }, true],
  [{ ...upgrade, force: false, watch: null }, true],
  [{ ...upgrade, reversible: false }, false],
  [{ ...upgrade, version: 'v1.34.4' }, false],
  [{ ...upgrade, colour: 'blue' }, false],
])('whether %j repeats an upgrade', (fields, same) => {
  expect(asked(fields).digest === asked(upgrade).digest).toBe(same);
});

test.each([
  [upgrade, false],
  [{ version: 'v1.35.0' }, true],
  [{ rollback: true }, true],
  [{ kind: 'link' }, true],
])('whether a success without a digest answers another request than %j', (fields, other) => {
  expect(answersAnother({ kind: 'cluster', outcome: 'succeeded', toVersion: 'v1.34.3' }, asked(fields))).toBe(
    other,
  );
});
