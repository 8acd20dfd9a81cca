// @module-tag real
// @module-tag offline
// @module-tag root

import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { BootedHost, missingForBoot } from '../support/host/booted.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { cannotRun } from '../support/skips.ts';

const obstacle = whyNoHost(missingForBoot());
const sourceOf = (path) => JSON.stringify(new URL(`../../shared/${path}`, import.meta.url).href);
let host;

/** Starts a member as a unit, and prints the unit's weight as systemd has it after each change. */
const script = `
import { systemdRunner } from ${sourceOf('system/runner/systemd.ts')};
import { raisePriority } from ${sourceOf('system/priority.ts')};
import { unitProperties } from ${sourceOf('system/systemd.ts')};
import { becomes } from ${sourceOf('system/time.ts')};

let member;
const standing = { name: ['member'], keeper: 'slot-placer', after: [] };
await systemdRunner('/var/lib/baton').start({ program: 'sleep', args: ['600'] }, '/var/log/member.log', (each) => { member = each; }, standing);
const weight = async () => (await unitProperties(member.unit, 'CPUWeight')).CPUWeight;
async function change(work) {
  const before = await weight();
  const result = work();
  await becomes(async () => (await weight()) !== before, 20_000);
  console.log(await weight());
  return result;
}
await change(await change(() => raisePriority([member])));
raisePriority([member])();
process.once('beforeExit', async () => console.log(await weight()));
`;

describe.skipIf(cannotRun(obstacle))('under systemd', () => {
  beforeAll(async () => {
    host = await BootedHost.start('weights');
  });
  afterAll(() => host?.destroy());

  it("a member's unit has a higher weight while it is raised, and none afterwards, however soon that is", async () => {
    const tsx = new URL('../../node_modules/tsx/dist/loader.mjs', import.meta.url).href;
    const { stdout } = await host.run(process.execPath, ['--import', tsx, '--input-type=module'], {
      input: script,
    });
    expect(stdout.split('\n')).toEqual(['931', '[not set]', '[not set]']);
  });
});
