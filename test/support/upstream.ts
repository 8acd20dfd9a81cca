import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { newestTested, testedReleases } from '../../shared/contract/support.ts';
import { acquireLock } from '../../shared/system/lock.ts';
import { findGo, prepareKubernetesModule, toolSettings } from '../../shared/tools/index.ts';
import { removeTree } from '../../shared/tools/tree.ts';

/** Upstream supports three minors at a time. The oldest is first. */
export const supportedVersions = testedReleases.slice(-3).map(({ version }) => version);

/**
 * A program that only the tests run, built from the newest Kubernetes's Go module. It is compiled as Baton
 * compiles the servers, so Go's cache has most of it, and a build that was interrupted goes on where it stopped.
 */
function upstreamProgram(name, command, main) {
  const dir = join(toolSettings().cacheDir, 'test', `kubernetes-${newestTested}`);
  const program = join(dir, name);
  return {
    program,
    async install() {
      if (existsSync(program)) return;
      mkdirSync(dir, { recursive: true });
      const release = await acquireLock(`${program}.lock`, { wait: true });
      const scratch = `${program}.scratch`;
      try {
        if (existsSync(program)) return;
        const onProgress = (line) => console.log(`${name} ${newestTested}: ${line}`);
        onProgress('building it with Go, which takes minutes once');
        await removeTree(scratch);
        mkdirSync(scratch);
        const module = await prepareKubernetesModule(await findGo({ scratch, onProgress }), newestTested);
        await module.run([
          ...command,
          ...module.flags,
          '-o',
          join(scratch, name),
          `k8s.io/kubernetes/${main}`,
        ]);
        renameSync(join(scratch, name), program);
      } finally {
        await removeTree(scratch);
        release();
      }
    },
  };
}

export const newestKubectl = upstreamProgram('kubectl', ['build'], 'cmd/kubectl');
export const e2eProgram = upstreamProgram('e2e.test', ['test', '-c', '-vet=off'], 'test/e2e');
