// @module-tag real
// @module-tag offline
// @module-tag root

import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { toolSettings } from '../../shared/tools/index.ts';
import { BootedHost, missingForBoot } from '../support/host/booted.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { batonPath } from '../support/installation.ts';
import { cannotRun } from '../support/skips.ts';

const obstacle = whyNoHost(missingForBoot());
const disk = '/var/lib/baton/nats';
const replaced = { timeout: 45_000, interval: 1000 };
let machine;

async function on(script) {
  const env = { BATON_CACHE_DIR: toolSettings().cacheDir, NATS_URL: undefined };
  const baton = `baton() { '${process.execPath}' '${batonPath}' "$@"; }`;
  return (await machine.run('bash', ['-ec', `${baton}; ${script}`], { env, stdin: 'ignore' })).stdout;
}

const serverPid = () => on('systemctl --user --machine baton@ show --value -p MainPID baton-nats-server');
const roll = async (flags = '') => JSON.parse(await on(`baton roll absent --json ${flags} || true`));

describe.skipIf(cannotRun(obstacle))("Baton's own NATS under systemd", () => {
  beforeAll(async () => {
    machine = await BootedHost.start('one');
    await on(`baton host install; baton down`);
    await on(`mv ${disk} ${disk}.was; mkdir ${disk}; mount -t tmpfs -o size=16m tmpfs ${disk}`);
    await on(`cp -a ${disk}.was/. ${disk}; baton up --detach`);
  });
  afterAll(() => machine?.destroy());

  it('is replaced when it hangs', async () => {
    const hung = await serverPid();
    await on(`kill -STOP ${hung}`);
    await expect.poll(serverPid, replaced).not.toBeOneOf([hung, '0']);
    await expect.poll(roll).toMatchObject({ errorCode: 'UnknownCluster' });
  });

  it('is replaced when its disk has been full and has room again', async () => {
    await on(`cat /dev/zero >${disk}/filler || true`);
    // Each request is small, and the stream's last page has room for some.
    const long = `--reason ${'x'.repeat(1000)}`;
    for (let count = 0; count < 5; count++)
      await on(`timeout 2 bash -c "$(declare -f baton); baton roll absent ${long}" || true`);
    expect(await on('baton doctor || true')).toMatch(/^problem +jetstream .*no space left on device/m);
    const failed = await serverPid();
    await on(`rm ${disk}/filler`);
    await expect.poll(serverPid, replaced).not.toBeOneOf([failed, '0']);
    await expect.poll(roll).toMatchObject({ errorCode: 'UnknownCluster' });
  });
});
