// @module-tag real
// @module-tag offline
// @module-tag upstream

import { afterAll, beforeAll, expect, it } from 'vitest';
import { newestTested } from '../../shared/contract/support.ts';
import { Installation } from '../support/installation.ts';
import { runConformance } from './e2e.ts';

const cluster = 'prod';
let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  await baton.apply({ name: cluster, version: newestTested });
});
afterAll(() => baton?.destroy());

/** Most of a test's time is spent waiting, so several programs share the tests out. Some tests must run alone. */
const [serial, quota, custom] = [String.raw`\[Serial\]`, 'ResourceQuota', 'CustomResource|FieldValidation'];
const stages = [
  [{ focus: quota }, { focus: custom }, { skip: [serial, quota, custom] }],
  [{ focus: serial }],
];

it("upstream's conformance tests that need no node pass through the default front, while it rolls again and again", async ({
  signal,
}) => {
  const kubeconfig = baton.layout.pki(cluster, 'admin.kubeconfig');
  const [results, reports] = [[], []];
  let testing = true;

  async function runTests() {
    for (const stage of stages) {
      const place = { kubeconfig, dir: baton.layout.root, signal };
      results.push(...(await Promise.all(stage.map((choice) => runConformance(choice, place)))));
    }
  }
  async function keepRolling() {
    // The tests' pods never run, and no roll should wait for them.
    while (testing) reports.push({ ...(await baton.roll(cluster, { idleBound: '0s' })), meanwhile: testing });
  }
  await Promise.all([
    runTests().finally(() => {
      testing = false;
    }),
    keepRolling(),
  ]);

  const passed = results.flatMap((each) => each.passed);
  const rolls = reports.filter(({ meanwhile }) => meanwhile).length;
  console.log(`${passed.sort().join('\n')}\n${passed.length} tests passed during ${rolls} rolls`);
  expect(results.flatMap((each) => each.notPassed)).toEqual([]);
  for (const each of results) {
    expect(each.exitCode).toBe(0);
    expect(each.passed).not.toEqual([]);
  }
  expect(reports.filter(({ outcome }) => outcome !== 'succeeded')).toEqual([]);
  expect(rolls).toBeGreaterThan(0);
});
