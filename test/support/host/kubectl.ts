import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { acquireLock } from '../../../shared/system/lock.ts';
import { installConda } from '../../../shared/tools/conda.ts';
import { toolSettings } from '../../../shared/tools/index.ts';
import { findMicromamba } from '../../../shared/tools/paths.ts';
import { versions } from '../installation.ts';

const prefix = join(toolSettings().cacheDir, 'test', `kubectl-${versions.new}`);
const program = join(prefix, 'bin', 'kubectl');

export const missingForKubectl = () =>
  existsSync(program) || findMicromamba(process.env) ? [] : ['micromamba (to fetch kubectl)'];

export async function installKubectl() {
  mkdirSync(dirname(prefix), { recursive: true });
  const release = await acquireLock(`${prefix}.lock`, { wait: true });
  const scratch = mkdtempSync(`${prefix}.`);
  try {
    if (existsSync(program)) return;
    const draft = join(scratch, 'prefix');
    await installConda({ scratch }, `kubernetes-client==${versions.new.slice(1)}`, draft);
    renameSync(draft, prefix);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
    release();
  }
}

/** The real kubectl, as the admin of a hosted cluster. The function returns what it printed. */
export async function kubectlFor(baton, cluster) {
  const { host } = baton;
  const env = { HOME: host.dir, KUBECONFIG: join(host.dir, `${cluster}.kubeconfig`) };
  writeFileSync(env.KUBECONFIG, JSON.stringify(await baton.json('kubeconfig', cluster)), { mode: 0o600 });
  // No other variable, since a proxy's would send it elsewhere.
  const options = { env: { ...env, PATH: process.env.PATH }, extendEnv: false, stdin: 'ignore' };
  return async (...args) => (await host.run(program, args, options)).stdout;
}
