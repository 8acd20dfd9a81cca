// @module-tag real

import { afterAll, beforeAll, expect, it } from 'vitest';
import { allAtOnce, namesOf, Rig, specOf } from './rig.ts';

let rig;
beforeAll(async () => {
  rig = await Rig.start();
});
afterAll(() => rig?.destroy());

/** Together, 200 files with this policy are larger than a NATS message may be. */
const audit = { policy: { rules: [{ level: 'Metadata', users: namesOf('x'.repeat(1100), 5) }] } };

/** The first apply rolls every tenth cluster, and changes a label of each other. */
async function costOfSecondApply(size) {
  const names = namesOf(`of-${size}`, size);
  rig.own(names.map((name) => specOf(name, { audit })));
  const actions = names.map((_, at) => (at % 10 === 0 ? 'roll' : 'update'));
  const changes = { roll: { version: 'v1.33.5' }, update: { labels: { env: 'prod' } } };
  const specs = names.map((name, at) => specOf(name, { audit, ...changes[actions[at]] }));
  const dir = rig.write(`${size}`, specs);
  const first = await rig.apply(dir, ...allAtOnce);
  expect(first.exitCode, first.stderr.slice(-1000)).toBe(0);
  expect(first.results.map(({ action }) => action)).toEqual(actions);
  expect(names.map((name) => rig.records.get(name).spec)).toMatchObject(specs);

  const before = structuredClone(rig.records);
  const costs = [];
  // The scheduler's own upkeep makes requests now and then. It can only add to a count, so the lowest is the apply's own.
  for (let round = 0; round < 3; round++) {
    const requests = await rig.requestsDuring(async () => {
      const { exitCode, results, stderr } = await rig.apply(dir);
      expect(exitCode, stderr).toBe(0);
      expect(results.map(({ action }) => action)).toEqual(specs.map(() => 'none'));
    });
    const reads =
      /^(\$JS\.API\.|baton\.api\.(planFiles|apply\.|status\.)|baton\.host\..*\.(describe|observe|room|\w+IndexCopy)$)/;
    expect(requests.filter((subject) => !reads.test(subject))).toEqual([]);
    costs.push(requests.length);
  }
  expect(rig.records).toEqual(before);
  return Math.min(...costs);
}

it('a second apply of 200 files changes nothing, and makes at most ten times the requests of 20', async () => {
  expect(200 * JSON.stringify(audit).length).toBeGreaterThan(rig.bus.nats.info.max_payload);
  const [few, many] = [await costOfSecondApply(20), await costOfSecondApply(200)];
  console.log(`requests: ${few} for 20 files, and ${many} for 200`);
  expect(few).toBeGreaterThan(20);
  expect(many).toBeLessThanOrEqual(10 * few);
});
