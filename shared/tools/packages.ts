import { join } from 'node:path';
import { installCrate } from './cargo.ts';
import { type GoBuild, type GoPackage, kubernetesModule, type Packaged } from './catalog.ts';
import { condaSpec, condaVersions, installConda } from './conda.ts';
import { findGo, type Go, newEnoughFor, versionsWithout } from './go.ts';
import { installGo } from './go-install.ts';
import { buildPrograms, prepareModule } from './go-module.ts';
import type { Job } from './job.ts';
import { prepareKubernetesModule } from './kubernetes-module.ts';
import { NoSuchVersion } from './missing.ts';
import { findMicromamba } from './paths.ts';
import { satisfies } from './wanted.ts';

async function build(
  job: Job,
  found: Go,
  version: string,
  { modules, mains, minutes }: GoBuild,
): Promise<void> {
  // This also refuses an unknown version, before any build is announced.
  const go = await newEnoughFor(job, found, `${modules[0]}@${version}`);
  job.onProgress?.(
    `building it from source with Go. A first build takes about ${minutes} minutes on two cores. It is quicker to download it, with BATON_TOOLS_SOURCE=releases`,
  );
  const module = await (modules[0] === kubernetesModule
    ? prepareKubernetesModule(go, version)
    : prepareModule(go, modules, version));
  await buildPrograms(module, mains, join(job.prefix, 'bin'));
}

async function fromGo(job: Job, how: GoBuild | GoPackage, onConda: string[] = []): Promise<void> {
  const { version } = job;
  if (!version) throw new Error('a build needs a version');
  const go = await findGo(job);
  try {
    await ('modules' in how ? build(job, go, version, how) : installGo(job, go, how));
  } catch (error) {
    const known = await versionsWithout(go, 'modules' in how ? how.modules[0] : how.module, version);
    if (!known) throw error;
    const where = onConda.length > 0 ? 'on conda-forge or as a Go module' : 'as a Go module';
    throw new NoSuchVersion(job, where, [...onConda, ...known]);
  }
}

/** Installs from the `packages` source: conda-forge, a Go module or a crate. */
export async function installPackaged(job: Job, packaged: Packaged): Promise<void> {
  if ('crate' in packaged) return installCrate(job, packaged.crate);
  if ('module' in packaged) return fromGo(job, packaged);
  if (!('conda' in packaged)) return fromGo(job, packaged.build);
  if (packaged.build && !findMicromamba(process.env)) return fromGo(job, packaged.build);

  job.onProgress?.('looking for it on conda-forge');
  const onConda = await condaVersions(job, packaged.conda);
  if (onConda.some((version) => satisfies(version, job.version)))
    return installConda(job, condaSpec(packaged.conda, job), job.prefix);
  if (packaged.build) return fromGo(job, packaged.build, onConda);
  throw new NoSuchVersion(job, 'on conda-forge', onConda);
}
