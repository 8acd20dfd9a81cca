import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isProgram } from '../../../shared/tools/paths.ts';
import { programsOf } from '../programs.ts';

/** What a kubelet needs because its host is not a whole machine. Nothing here is about joining. */
const allowances = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  featureGates: { KubeletInUserNamespace: true },
  failSwapOn: false,
  // The first would load modules into the machine's kernel, and the second's default is under /usr.
  makeIPTablesUtilChains: false,
  volumePluginDir: '/var/lib/kubelet/volume-plugins',
};

/** conda-forge's package has a kubelet beside the servers. The makers' releases do not. */
const dirOf = async (version) => dirname((await programsOf('kubernetes', version))['kube-apiserver']);

export const missingForKubelet = async (version) =>
  isProgram(join(await dirOf(version), 'kubelet')) ? [] : [`kubelet ${version} (beside kube-apiserver)`];

/** Runs a script that starts `kubelet` and passes its own arguments on. */
export async function startKubelet(host, version, script) {
  const dropIns = join(host.dir, 'kubelet.conf.d');
  mkdirSync(dropIns, { recursive: true });
  writeFileSync(join(dropIns, 'test-host.conf'), JSON.stringify(allowances));
  const env = { PATH: `${await dirOf(version)}:${process.env.PATH}` };
  const args = ['-c', 'echo $$ >/run/kubelet.pid; exec "$@"', 'sh', script, `--config-dir=${dropIns}`];
  host.daemon('kubelet', 'sh', args, { env, extendEnv: false });
}

export async function stopKubelet(host) {
  const stop =
    'read pid </run/kubelet.pid; kill "$pid"; while kill -0 "$pid" 2>/dev/null; do sleep 0.1; done';
  await host.run('sh', ['-c', stop]);
}
