// @module-tag real

import { readFileSync } from 'node:fs';
import { describe, it } from 'vitest';
import { signalProcess } from '../../shared/system/signals.ts';
import { sleep } from '../../shared/system/time.ts';
import { Installation } from '../support/installation.ts';

const replacedWithinMs = 45_000;

async function supervised(onTestFinished) {
  const baton = Object.assign(new Installation(), { upFlags: [] });
  onTestFinished(() => baton.destroy());
  await baton.up();
  return { baton, server: baton.processes('nats-server')[0] };
}

describe.concurrent("Baton's own NATS", () => {
  it('is replaced when it hangs, and has lost nothing', async ({ expect, onTestFinished }) => {
    const { baton, server } = await supervised(onTestFinished);
    const before = await baton.roll('absent');
    signalProcess(server, 'SIGSTOP');
    await expect
      .poll(() => baton.processes('nats-server')[0]?.pid ?? server.pid, { timeout: replacedWithinMs })
      .not.toBe(server.pid);
    await expect.poll(() => baton.client.connected).toBe(true);
    expect(await baton.roll('absent')).toMatchObject({ errorCode: 'UnknownCluster' });
    expect(await baton.client.findReport('absent', before.id)).toEqual(before);
    expect(readFileSync(baton.layout.serviceLog('supervisor'), 'utf8')).toContain('NATS does not answer');
  });

  it('is left alone when it only gets a moment to run every few seconds', async ({
    expect,
    onTestFinished,
  }) => {
    const { baton, server } = await supervised(onTestFinished);
    for (const end = performance.now() + replacedWithinMs; performance.now() < end; await sleep(100)) {
      signalProcess(server, 'SIGSTOP');
      await sleep(3000);
      signalProcess(server, 'SIGCONT');
    }
    expect(baton.processes('nats-server')).toEqual([server]);
  });
});
