// Runs a group in a test host with a real systemd, where Baton is installed as units. The clients have a unit of their
// own, and so has each program that is started by hand, so all share the CPU as they would on such a host.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { newestTested } from '../../shared/contract/support.ts';
import { unlessAborted } from '../../shared/system/time.ts';
import { toolSettings } from '../../shared/tools/index.ts';
import { BootedHost, missingForBoot } from '../support/host/booted.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { programsOf } from '../support/programs.ts';
import { interrupted } from './stage.ts';

const here = fileURLToPath(new URL('.', import.meta.url));

/** A test host has no route out. */
async function fetchPrograms() {
  await programsOf('kubernetes', newestTested);
  for (const tool of ['nats-server', 'etcd', 'kine', 'postgres']) await programsOf(tool);
}

export const underSystemd =
  (group) =>
  async (stage, { rounds }) => {
    const obstacle = whyNoHost(missingForBoot());
    if (obstacle) throw new Error(obstacle);
    await fetchPrograms();
    const host = await BootedHost.start('bench', { limits: true });
    stage.defer(() => host.destroy());
    const rowsFile = join(host.dir, 'rows.json');
    const env = { TMPDIR: host.dir, BATON_CACHE_DIR: toolSettings().cacheDir };
    const unit = ['--quiet', '--scope', '--unit=clients', 'env', `--chdir=${here}`];
    const program = [process.execPath, '--import', 'tsx', 'systemd-main.ts', group, String(rounds), rowsFile];
    const measuring = host.run('systemd-run', [...unit, ...program], {
      env,
      stderr: 'inherit',
      reject: false,
    });
    if ((await unlessAborted(measuring, interrupted)).failed)
      throw new Error('it failed in the test host, as shown above');
    return JSON.parse(readFileSync(rowsFile, 'utf8')).map((row) => ({
      ...row,
      what: `${row.what}, under systemd`,
    }));
  };
