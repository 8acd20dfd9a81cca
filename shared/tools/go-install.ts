import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { GoPackage } from './catalog.ts';
import type { Go } from './go.ts';
import { downloadModule } from './go-module.ts';
import type { Job } from './job.ts';
import { makePublicDir } from './tree.ts';

/** Builds a program that is the main package of its own module. */
export async function installGo(
  job: Job,
  go: Go,
  { module, versionVariable, files }: GoPackage,
): Promise<void> {
  const bin = join(job.prefix, 'bin');
  await makePublicDir(bin);
  const target = `${module}@${job.version}`;
  const env = { GOBIN: bin };
  job.onProgress?.(`building ${target} with Go; a first build takes minutes`);
  if (!files) {
    const stamp = versionVariable ? ['-ldflags', `-X ${versionVariable}=${job.version}`] : [];
    await go.run(['install', '-v', ...stamp, target], { env });
    return;
  }
  // `go install` refuses a module that replaces another, but builds it from within its own directory.
  const { Dir: cwd } = await downloadModule(go, target);
  await go.run(['install', '-v', '-ldflags', '-s -w', '.'], { env, cwd });
  for (const [name, path] of Object.entries(files)) await copyFile(join(cwd, path), join(bin, name));
}
