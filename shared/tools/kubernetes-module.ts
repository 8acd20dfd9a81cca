import { parseVersion } from '../contract/version.ts';
import { kubernetesModule } from './catalog.ts';
import type { Go } from './go.ts';
import { type GoModule, prepareModule } from './go-module.ts';

/** What upstream's hack/lib/version.sh has the linker set. */
function stampsFor(version: string, commit = ''): Record<string, string> {
  const { major, minor, prerelease } = parseVersion(version);
  const values = {
    gitVersion: version,
    gitMajor: String(major),
    gitMinor: `${minor}${prerelease ? '+' : ''}`,
    gitCommit: commit,
    gitTreeState: 'archive',
    buildDate: new Date().toISOString().replace(/\.\d+Z$/, 'Z'),
  };
  return Object.fromEntries(
    ['k8s.io/client-go/pkg/version', 'k8s.io/component-base/version'].flatMap((holder) =>
      Object.entries(values).map(([name, value]) => [`${holder}.${name}`, value]),
    ),
  );
}

/** Kubernetes takes its libraries from its own staging directory. Those of v1.X.Y are published as v0.X.Y. */
function stagedLibraries(goMod: string, version: string): string[] {
  return [...goMod.matchAll(/(k8s\.io\/\S+) => \.\/staging\//g)].map(
    ([, library]) => `replace ${library} => ${library} ${version.replace(/^v1\./, 'v0.')}`,
  );
}

/** Prepares a module in which any package of that Kubernetes can be built: its servers, kubectl or its tests. */
export function prepareKubernetesModule(go: Go, version: string): Promise<GoModule> {
  return prepareModule(go, [kubernetesModule], version, (goMod, { Origin }) => ({
    lines: stagedLibraries(goMod, version),
    tags: 'grpcnotrace',
    stamps: stampsFor(version, Origin?.Hash),
  }));
}
