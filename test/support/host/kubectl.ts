import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { versions } from '../installation.ts';
import { condaProgram } from './conda.ts';

export const kubectlProgram = condaProgram(
  'kubectl',
  `kubernetes-client==${versions.new.slice(1)}`,
  `kubectl-${versions.new}`,
);

/** The real kubectl, as the admin of a hosted cluster. The function returns what it printed. */
export async function kubectlFor(baton, cluster, { program } = kubectlProgram) {
  const { host } = baton;
  const env = { HOME: host.dir, KUBECONFIG: join(host.dir, `${cluster}.kubeconfig`) };
  writeFileSync(env.KUBECONFIG, JSON.stringify(await baton.json('kubeconfig', cluster)), { mode: 0o600 });
  // No other variable, since a proxy's would send it elsewhere.
  const options = { env: { ...env, PATH: process.env.PATH }, extendEnv: false, stdin: 'ignore' };
  const kubectl = async (...args) => (await host.run(program, args, options)).stdout;
  kubectl.apply = (...items) => {
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    return host.run(program, ['apply', '--filename=-'], { ...options, stdin: 'pipe', input });
  };
  kubectl.kubeconfig = env.KUBECONFIG;
  /** For a command that goes on. `output` is what it has printed so far. */
  kubectl.start = (args, more = {}) => {
    const pidFile = join(mkdtempSync(join(host.dir, 'kubectl-')), 'pid');
    const child = host.run('sh', ['-c', 'echo $$ >"$0"; exec "$@"', pidFile, program, ...args], {
      ...options,
      env: { ...options.env, ...more },
      stdin: 'pipe',
      all: true,
      reject: false,
    });
    const running = { child, output: '', stop: () => host.run('sh', ['-c', 'kill $(cat "$0")', pidFile]) };
    child.all.on('data', (chunk) => {
      running.output += chunk;
    });
    return running;
  };
  return kubectl;
}
